"""Copy one repository's rows into another database, which may hold other repositories."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from bot.store.database import Database
from bot.store.tables import metadata

BATCH = 1000
ROOM = 100_000  # ids left free for what a running server stores during the copy

# Columns that hold a row's id and are no foreign key.
LOOSE_IDS = {
    "ran_id",
    "env_id",
    "order_id",
    "lead_id",
    "earlier_id",
    "trial_id",
    "trial",
    "live_for",
}
# Values that hold ids inside, and how to add an offset to those.
INNER_IDS: dict[str, Callable[[Any, int], Any]] = {
    "commands.parts": lambda parts, offset: tuple(
        replace(part, trial=part.trial and part.trial + offset) for part in parts
    ),
    "posts.key": lambda key, offset: re.sub(
        r"(?<=^issue:)\d+", lambda number: str(int(number[0]) + offset), key
    ),
    "proposals.tests": lambda tests, offset: [test_id + offset for test_id in tests],
    "repeats.facts": lambda facts, offset: replace(facts, id=facts.id + offset),
}


def copy_repository(source: Database, target: Database, **changes: Any) -> None:
    """Copy the only repository of `source`, in one transaction, over any rows that it has there.

    Every id is raised by one offset, past those in use. `changes` are to the repository's own row.
    """
    repositories, *tables = _tables_of_a_repository()
    with source.engine.connect() as reader, target.write() as session:
        writer = session.connection()
        offset = _reserve_ids(reader, writer, [table for table in tables if "id" in table.c])
        repository = dict(reader.execute(repositories.select()).mappings().one())
        writer.execute(repositories.delete().where(repositories.c.id == repository["id"]))
        writer.execute(repositories.insert(), repository | changes)
        for table in tables:
            rows = reader.execute(table.select().order_by(*table.primary_key)).mappings()
            for batch in rows.partitions(BATCH):
                writer.execute(table.insert(), [_shifted(table, row, offset) for row in batch])


def _tables_of_a_repository() -> list[sa.Table]:
    """Return `repositories` and the tables that hang on it, each after those that it refers to."""
    tables = metadata().sorted_tables
    return [metadata().tables["repositories"], *(table for table in tables if table.foreign_keys)]


def _reserve_ids(reader: sa.Connection, writer: sa.Connection, tables: list[sa.Table]) -> int:
    def highest(connection: sa.Connection) -> int:
        return max(connection.scalar(sa.select(sa.func.max(table.c.id))) or 0 for table in tables)

    in_use = highest(writer)
    offset = in_use and in_use + ROOM
    if writer.dialect.name == "postgresql":  # SQLite goes on from the highest id by itself
        last = offset + highest(reader) + 1
        for table in tables:
            sequence = sa.func.pg_get_serial_sequence(table.name, "id")
            writer.execute(sa.select(sa.func.setval(sequence, last)))
    return offset


def _shifted(table: sa.Table, row: sa.RowMapping, offset: int) -> dict[str, Any]:
    values = dict(row)
    for column in table.columns:
        if (value := values[column.name]) is None:
            continue
        if shift := INNER_IDS.get(f"{table.name}.{column.name}"):
            values[column.name] = shift(value, offset)
        elif holds_an_id(column):
            values[column.name] = value + offset
    return values


def holds_an_id(column: sa.ColumnElement[Any]) -> bool:
    """Return whether a column holds an id that the database gave out. GitHub's never change."""
    is_a_key = column.name == "id" or bool(column.foreign_keys) or column.name in LOOSE_IDS
    return is_a_key and column.name != "repository_id"
