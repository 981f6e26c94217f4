"""Store which tests a pull request adds and removes"""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("pull_edits", sa.Column("tests", sa.Text(), nullable=True))
