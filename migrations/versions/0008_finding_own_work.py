"""Give posts, proposals and trials the same record of their last try, and note a post's closing"""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.alter_column("posts", "claimed_at", new_column_name="sent_at")
    op.alter_column("proposals", "tried_at", new_column_name="sent_at")
    op.add_column(
        "posts", sa.Column("closing", sa.Boolean(), nullable=False, server_default=sa.false())
    )
