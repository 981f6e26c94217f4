"""Redact what is stored by today's rules, for a migration that follows a change to them.

Columns and JSON fields are treated by their names, so this works on any version of the tables.
"""

import json
import logging
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from hashlib import sha256
from typing import Any

import sqlalchemy as sa

from bot.model.redaction import (
    MARK,
    may_hold_secrets,
    redact,
    redact_command,
    redact_failure,
    redact_id,
)
from bot.model.redaction.masks import mask_values
from bot.triage.signatures import signature
from migrations.signatures import Renamed, sign_again

log = logging.getLogger(__name__)

BATCH = 500
NO_TEST = 0  # no row has this id

_OUTPUT = {"message", "excerpt", "trouble", "detail", "notes", "state", "tolerance", "title"}
_OUTPUT |= {"problems", "warnings", "doubt", "refusal", "other_error"}
_IDS = {"test", "tests", "case", "cases", "gtest_case", "died_in", "untouched"}
_IDS |= {"polluters", "earlier", "candidates"}
_COMMANDS = {"reproduce", "command"}
_MARKDOWN = {"body", "evidence", "section", "text", "summary", "for_slack"}
_ID_COLUMNS = {("tests", "key"), ("tests", "name"), ("aliases", "key")}
# These hold what people wrote in the repository, or what GitHub shows until the next edit.
_KEPT_COLUMNS = {("repositories", "settings"), ("surveys", "survey"), ("old_issues", "facts")}
_KEPT_COLUMNS |= {("posts", "sent")}

_CODE = re.compile(
    r"^(?P<fence>`{3,}+)(?P<language>\w*+)\n(?P<block>.{0,9000}?)\n(?P=fence)$"
    r"|(?<!`)(?P<ticks>`++)(?P<line>[^\n]{1,1100}?)(?<!`)(?P=ticks)(?!`)",
    re.DOTALL | re.MULTILINE,
)

_redact_failure = lru_cache(maxsize=1024)(redact_failure)


class _Redactor:
    """Redacts one repository's values, and remembers the secrets that its failures gave away."""

    def __init__(self) -> None:
        self.secrets: set[str] = set()
        self.ids: dict[str, str] = {}
        self.troubles: Renamed = {}  # the signatures of red runs in which no test failed

    def value(self, value: Any, name: str) -> Any:
        """`name` is that of the column or field that holds the value."""
        if isinstance(value, list):
            return [self.value(item, name) for item in value]
        if isinstance(value, dict):
            if name == "episode":  # it holds cut-off copies of errors, and is counted again
                return None
            if name == "mended":
                return {self.id(test): item for test, item in value.items()}
            done = self._failure(value)
            rest = (field for field in value if field not in done)
            fields = value | done | {field: self.value(value[field], field) for field in rest}
            if name == "failing" and any(MARK in case for case in fields.get("cases", ())):
                fields["cases"] = []  # no probe could tell that case again
            return fields
        if not value or not isinstance(value, str):
            return value
        if name in _OUTPUT:
            return self._output(value)
        if name in _IDS:
            return self.id(value)
        if name in _COMMANDS:
            return redact_command(value, self._secrets_in(value))
        return _CODE.sub(self._code, value) if name in _MARKDOWN else value

    def id(self, test: str) -> str:
        return self.ids.get(test) or redact_id(test)

    def _failure(self, fields: dict[str, Any]) -> dict[str, Any]:
        """Return the fields that have a signature, exactly as a new report of them would read."""
        if trouble := fields.get("trouble"):
            done = {"trouble": _redact_failure("", trouble).output}
            if done["trouble"] != trouble:
                self.troubles[signature(trouble)] = {signature(done["trouble"]): None}
            return done
        if "message" not in fields or "excerpt" not in fields:
            return {}
        redacted = _redact_failure(fields["message"], fields["excerpt"])
        done = {"message": redacted.message, "excerpt": redacted.output}
        self.secrets |= {secret for secret in redacted.secrets if secret in redact(secret)}
        if test := fields.get("case") or fields.get("test"):
            if any(secret in test for secret in redacted.secrets):
                self.ids[test] = redact_id(test, redacted.secrets)
            if redacted.left_out:
                done["left_out"] = redacted.left_out
        return done

    def _secrets_in(self, text: str) -> list[str]:
        return [secret for secret in self.secrets if secret in text]

    def _output(self, text: str) -> str:
        return mask_values(_redact_failure("", text).output, self._secrets_in(text))

    def _code(self, code: re.Match[str]) -> str:
        """Only a block of `text` is output; the others are commands."""
        if line := code["line"]:
            is_seed = re.match(r"@[\w-]+=", line)
            return code[0] if is_seed else f"{code['ticks']}{self._output(line)}{code['ticks']}"
        block = self.value(code["block"], "excerpt" if code["language"] == "text" else "command")
        return f"{code['fence']}{code['language']}\n{block}\n{code['fence']}"


def redact_stored(connection: sa.Connection) -> None:
    """Redact every table, and make each post that changed due, so that `publish` edits it."""
    if connection.dialect.name == "sqlite":  # or the old text would stay in the file's free space
        connection.exec_driver_sql("PRAGMA secure_delete=ON")
    (metadata := sa.MetaData()).reflect(connection)
    redactors: dict[int, _Redactor] = defaultdict(_Redactor)
    repositories = connection.execute(sa.text("SELECT id, full_name FROM repositories"))
    names = {row.id: row.full_name for row in repositories}
    # Failures come first, since the other rows repeat parts of them.
    for table in sorted(metadata.tables.values(), key=lambda table: table.name != "failures"):
        if table.name == "alembic_version":
            continue
        for row in _rows(connection, table):
            redactor = redactors[row.get("repository_id", 0)]
            if table.name == "shared_values":
                changes = _shared_value(row, redactor)
            elif table.name == "waiting_uploads":
                changes = _upload(row)
            else:
                changes = _columns(table.name, row, redactor)
            if changes and table.name in ("posts", "proposals"):
                changes = _published(connection, table, row, changes, names[row["repository_id"]])
            if changes:
                _update(connection, table, row, changes)
    connection.execute(sa.text("UPDATE repositories SET renames = renames + 1"))  # drops caches
    sign_again(connection, {id: redactor.troubles for id, redactor in redactors.items()})


def _columns(table: str, row: sa.RowMapping, redactor: _Redactor) -> dict[str, Any]:
    """Return the columns that redaction changes, with their new values."""
    changes = {}
    for name, stored in row.items():
        if (table, name) in _KEPT_COLUMNS and not row.get("lost"):
            continue
        field = "test" if (table, name) in _ID_COLUMNS else name
        value = _parsed(stored) if field not in _OUTPUT | _IDS | _MARKDOWN else stored
        if (redacted := redactor.value(value, field)) != value:
            changes[name] = redacted if value is stored else json.dumps(redacted)
    return changes


def _parsed(stored: Any) -> Any:
    """A column of text may hold JSON."""
    if isinstance(stored, str) and stored.startswith(("{", "[")):
        with suppress(ValueError):
            return json.loads(stored)
    return stored


def _shared_value(row: sa.RowMapping, redactor: _Redactor) -> dict[str, Any]:
    """A list of tests, or a job's settings."""
    value = redacted = json.loads(zlib.decompress(row["data"]))
    if isinstance(value, dict):
        pairs = (redact(f"{name}={setting}").partition("=") for name, setting in value.items())
        redacted = {name: setting for name, _, setting in pairs}
    elif may_hold_secrets(value) or not redactor.ids.keys().isdisjoint(value):
        redacted = list(map(redactor.id, value))
    if redacted == value:
        return {}
    data = json.dumps(redacted, separators=(",", ":"), sort_keys=True).encode()
    return {"data": zlib.compress(data, 3), "digest": sha256(data).hexdigest()}


def _upload(row: sa.RowMapping) -> dict[str, Any]:
    upload, redactor = json.loads(zlib.decompress(row["data"])), _Redactor()
    redactor.value(upload, "")  # a test may pass before the failure that gives its secret away
    redacted = redactor.value(upload, "")
    return {} if redacted == upload else {"data": zlib.compress(json.dumps(redacted).encode(), 3)}


def _published(
    connection: sa.Connection,
    table: sa.Table,
    row: sa.RowMapping,
    changes: dict[str, Any],
    repository: str,
) -> dict[str, Any]:
    """Return the changes to a row whose text may be on GitHub, and say where that is."""
    number = row["number"]
    if row.get("parent_id"):
        number = connection.scalar(sa.select(table.c.number).where(table.c.id == row["parent_id"]))
    is_post = table.name == "posts"
    if number and (not is_post or row["sent"]):
        log.warning(
            "%s#%s has shown a value that may be a secret. If it is one, replace it, and delete "
            "the old text from the edit history",
            repository,
            number,
        )
    if is_post:
        return changes | ({"due": True} if row["sent"] and not row["lost"] else {})
    # An open pull request is drafted anew when its tests differ, and is reworded only while it
    # reads as the row does. That replaces the row's text too.
    return {"tests": [*row["tests"], NO_TEST]} if number and not row["outcome"] else changes


def _update(
    connection: sa.Connection, table: sa.Table, row: sa.RowMapping, changes: dict[str, Any]
) -> None:
    update = table.update().where(*(key == row[key.name] for key in table.primary_key))
    try:
        with connection.begin_nested():
            connection.execute(update.values(changes))
    except sa.exc.IntegrityError:  # two unique values have come to read alike
        suffix = sha256(repr(tuple(row.values())).encode()).hexdigest()[:8]
        unique = changes.keys() & {"key", "test", "digest"}
        connection.execute(
            update.values(changes | {name: changes[name] + suffix for name in unique})
        )


def _rows(connection: sa.Connection, table: sa.Table) -> Iterator[sa.RowMapping]:
    """Yield a table's rows a batch at a time, in the order of its key."""
    keys = list(table.primary_key)
    page = first = table.select().order_by(*keys).limit(BATCH)
    while rows := connection.execute(page).mappings().all():
        yield from rows
        page = first.where(sa.tuple_(*keys) > tuple(rows[-1][key.name] for key in keys))
