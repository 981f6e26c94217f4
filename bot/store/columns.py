"""Column types that behave alike on SQLite and PostgreSQL."""

import json
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

import sqlalchemy as sa
from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python
from sqlmodel import Field

# SQLite numbers rows only in a column that is called INTEGER, which is 64 bits wide there.
Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


class Moment(sa.TypeDecorator[datetime]):
    """A time that is stored in UTC and always read with its zone."""

    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class Words(sa.TypeDecorator[str]):
    """A text column that drops NULs and replaces lone surrogates, which databases refuse."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and value.replace("\0", "").encode(errors="replace").decode()


class Value(sa.TypeDecorator[Any]):
    """A column that holds a dataclass as JSON text. A field added later needs a default.

    If the values are `immutable` all the way down, those read lately are not parsed again.
    """

    impl = sa.Text
    cache_ok = True

    def __init__(self, shape: Any, immutable: bool = False) -> None:
        super().__init__()
        self.shape = shape
        self._adapter: TypeAdapter[Any] = TypeAdapter(shape)
        self._parse = lru_cache(maxsize=1024 if immutable else 0)(self._adapter.validate_json)

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str | None:
        if value is None:
            return None
        try:
            return self._adapter.dump_json(value).decode()
        except ValueError:  # a lone surrogate, which a JSON report can hold
            plain = self._adapter.dump_python(value)
            text = json.dumps(plain, ensure_ascii=False, default=to_jsonable_python)
            return text.encode(errors="replace").decode()

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> Any:
        return None if value is None else self._parse(value)


def column(kind: Any, default: Any = ..., **options: Any) -> Any:
    """Declare a column. It is nullable only if its default is None."""
    stored = sa.Column(kind, nullable=default is None, **options)
    return Field(sa_column=stored) if default is ... else Field(default=default, sa_column=stored)


def row_id() -> Any:
    """Declare a primary key that the database assigns at the first flush."""
    return Field(default=None, sa_column=sa.Column(Id, primary_key=True))


def refers_to(table: str, default: Any = ..., **options: Any) -> Any:
    """Declare a foreign key. Deleting the parent deletes the row, or clears an optional key."""
    target = sa.ForeignKey(f"{table}.id", ondelete="SET NULL" if default is None else "CASCADE")
    options.setdefault("nullable", default is None)
    stored = sa.Column(Id, target, **options)
    return Field(sa_column=stored) if default is ... else Field(default=default, sa_column=stored)


def within(moment: Any, period: timedelta, now: datetime) -> sa.ColumnElement[bool]:
    """Test whether a column's time is recent. One that a wrong clock put far ahead is not."""
    return sa.and_(moment > now - period, moment < now + timedelta(hours=1))
