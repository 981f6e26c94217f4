"""Tell apart the errors whose first line only announces them"""

from alembic import op

from migrations.signatures import sign_again

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    sign_again(op.get_bind())
