"""Add the namesakes of repositories, and the faults of trials"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column(
        "repositories", sa.Column("namesakes", sa.Text(), nullable=False, server_default="")
    )
    op.add_column(
        "repositories",
        sa.Column("files_listed", sa.Boolean(), nullable=False, server_default=sa.false()),
    )

    op.add_column("trials", sa.Column("fault", sa.Text(), nullable=False, server_default=""))
