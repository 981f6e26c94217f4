"""Add namesakes, diagnoses, excuses, and what is known of logs and artifacts"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column(
        "repositories", sa.Column("namesakes", sa.Text(), nullable=False, server_default="")
    )
    op.add_column(
        "repositories",
        sa.Column("files_listed", sa.Boolean(), nullable=False, server_default=sa.false()),
    )

    op.add_column("trials", sa.Column("fault", sa.Text(), nullable=False, server_default=""))

    op.add_column("tests", sa.Column("diagnosed", sa.Text(), nullable=True))

    op.create_table(
        "excuses",
        sa.Column("repository_id", ID, nullable=False),
        sa.Column("run", sa.Text(), nullable=False),
        sa.Column("job", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("seconds", sa.Float(), nullable=False),
        sa.Column("tests", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(
            ["repository_id"],
            ["repositories.id"],
            name=op.f("fk_excuses_repository_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("repository_id", "run", "job", name=op.f("pk_excuses")),
    )
    op.create_index("ix_excuses_repository_id_at", "excuses", ["repository_id", "at"])

    op.create_table(
        "pull_edits",
        sa.Column("repository_id", ID, nullable=False),
        sa.Column("number", ID, autoincrement=False, nullable=False),
        sa.Column("head", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("paths", sa.JSON(), nullable=False),
        sa.Column("untouched", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(
            ["repository_id"],
            ["repositories.id"],
            name=op.f("fk_pull_edits_repository_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("repository_id", "number", name=op.f("pk_pull_edits")),
    )
    op.create_table(
        "sent_checks",
        sa.Column("repository_id", ID, nullable=False),
        sa.Column("head", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("conclusion", sa.Text(), nullable=False),
        sa.Column("summary", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["repository_id"],
            ["repositories.id"],
            name=op.f("fk_sent_checks_repository_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("repository_id", "head", name=op.f("pk_sent_checks")),
    )

    op.add_column(
        "readings", sa.Column("left_out", sa.Integer(), nullable=False, server_default="0")
    )
    op.create_table(
        "sources_seen",
        sa.Column("repository_id", ID, nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("had_tests", sa.Boolean(), nullable=False),
        sa.Column("looks", sa.Integer(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(
            ["repository_id"],
            ["repositories.id"],
            name=op.f("fk_sources_seen_repository_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("repository_id", "source", name=op.f("pk_sources_seen")),
    )

    op.add_column(
        "askings", sa.Column("locked", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column(
        "repositories",
        sa.Column("secrets_cleaned", sa.Boolean(), nullable=False, server_default=sa.false()),
    )
