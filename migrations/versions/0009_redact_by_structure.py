"""Take secrets out of stored results and posts by today's rules"""

from alembic import op

from migrations.redaction import redact_stored

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.drop_column("repositories", "secrets_cleaned")
    redact_stored(op.get_bind())
