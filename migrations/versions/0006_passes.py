"""Store what the passes go by, give each trial one kind, and rename the table of commands"""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _add_flag("repositories", "has_issues", sa.true())
    _add_flag("repositories", "changed", sa.true())
    op.create_index("ix_repositories_changed", "repositories", ["changed"])
    op.add_column("repositories", sa.Column("head", sa.Text(), nullable=False, server_default=""))
    _add_flag("writes", "is_hold", sa.true())
    _add_flag("backfills", "paused", sa.false())
    _add_flag("tests", "unjudged", sa.false())
    op.drop_column("surveys", "probing")

    _create_table(
        "step_runs",
        ["step"],
        sa.Column("step", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("failed", sa.Boolean(), nullable=False),
        sa.Column("again_at", sa.DateTime(), nullable=False),
    )
    op.create_index("ix_step_runs_again_at", "step_runs", ["again_at"])
    _rename_commands()
    _give_trials_a_kind()
    _judge_tests_again()


def _add_flag(table: str, name: str, default: sa.ColumnElement[bool]) -> None:
    op.add_column(table, sa.Column(name, sa.Boolean(), nullable=False, server_default=default))


def _create_table(name: str, key: list[str], *columns: sa.Column[Any]) -> sa.Table:
    return op.create_table(
        name,
        sa.Column("repository_id", ID, nullable=False),
        *columns,
        sa.ForeignKeyConstraint(
            ["repository_id"],
            ["repositories.id"],
            name=op.f(f"fk_{name}_repository_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("repository_id", *key, name=op.f(f"pk_{name}")),
    )


def _rename_commands() -> None:
    """By copying, since SQLite cannot rename a table's constraints."""
    commands = _create_table(
        "commands",
        ["comment_id"],
        sa.Column("comment_id", ID, autoincrement=False, nullable=False),
        sa.Column("number", ID, nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("may_write", sa.Boolean(), nullable=False),
        sa.Column("locked", sa.Boolean(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("parts", sa.Text(), nullable=False),
    )
    op.create_index("ix_commands_repository_id_at", "commands", ["repository_id", "at"])
    names = commands.c.keys()
    op.execute(
        commands.insert().from_select(names, sa.table("askings", *map(sa.column, names)).select())
    )
    op.drop_table("askings")


def _give_trials_a_kind() -> None:
    op.add_column("trials", sa.Column("kind", sa.Text(), nullable=False, server_default=""))
    trials = sa.table(
        "trials", *map(sa.column, ("id", "key", "purpose", "kind")), sa.column("context", sa.JSON)
    )
    for row in op.get_bind().execute(trials.select()).all():
        kind = json.dumps(_kind_of(row.key, row.purpose, row.context))
        op.execute(trials.update().where(trials.c.id == row.id).values(kind=kind))
    op.drop_index("ix_trials_repository_id_told", "trials")
    op.create_index(
        "ix_trials_repository_id_finished_at", "trials", ["repository_id", "finished_at"]
    )
    for name in ("then", "watched", "context", "told"):
        op.drop_column("trials", name)


def _kind_of(key: str, purpose: str, context: dict[str, Any]) -> dict[str, Any]:
    if key.startswith("verify:"):
        return {"name": "verification", **context}
    if key.startswith("fix:"):
        return {"name": "fix", "pull": int(key.split(":")[1])}
    return {"name": purpose, **context}


def _judge_tests_again() -> None:
    """Mark the tests that schema 0001 counted wrongly, and those that may have relapsed unseen."""
    tests = sa.table("tests", *map(sa.column, ("id", "state", "record", "unjudged")))
    for row in op.get_bind().execute(tests.select().where(tests.c.state != "healthy")).all():
        if row.state == "fixed" or not json.loads(row.record).get("counted_at"):
            op.execute(tests.update().where(tests.c.id == row.id).values(unjudged=sa.true()))
