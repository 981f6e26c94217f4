"""Let a trial belong to no single test, as the verification of a pull request does"""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    with op.batch_alter_table("trials") as trials:
        trials.alter_column("test_id", existing_type=ID, nullable=True)
