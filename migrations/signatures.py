"""Bring stored signatures up to date, for a migration that changes them or the text they hash."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from hashlib import sha256
from typing import Any

import sqlalchemy as sa

from bot.model.trials import MAX_CAUSES
from bot.triage.signatures import BLANK, first_line_of, signature

BATCH = 1000

Renamed = dict[str, dict[str, None]]  # for each old signature, the new ones in order

_FAILURES = """
    SELECT failures.id, failures.facts, failures.repository_id, failures.test, runs.pull_request,
        EXISTS (SELECT 1 FROM runs AS retry WHERE retry.repository_id = runs.repository_id
            AND retry.provider = runs.provider AND retry.run = runs.run
            AND retry.attempt > runs.attempt AND retry.job = runs.job AND NOT retry.red)
    FROM failures JOIN runs ON runs.id = failures.run_id"""
_TEST_KEYS = """SELECT repository_id, key, id FROM tests
    UNION SELECT repository_id, key, test_id FROM aliases"""
_ISSUE_TESTS = """SELECT id, lead_id FROM issues
    UNION SELECT issue_id, id FROM tests UNION SELECT issue_id, test_id FROM changes"""


def sign_again(connection: sa.Connection, troubles: dict[int, Renamed] | None = None) -> None:
    """Compute each stored failure's signature from its text, and update all that refers to it.

    A signature whose failures have been pruned is left as it is. `troubles` has, for each
    repository, the signatures of runs' troubles whose text the caller has changed.
    """
    test_ids = {(row[0], row[1]): row[2] for row in connection.execute(sa.text(_TEST_KEYS))}
    by_test: dict[int | None, Renamed] = defaultdict(dict)
    by_repository: dict[int, Renamed] = defaultdict(dict, troubles or {})
    unconfirmed: dict[int | None, Renamed] = defaultdict(dict)
    for id, text, repository, key, pull, passed_on_retry in _rows(
        connection, "failures", _FAILURES
    ):
        failure = json.loads(text)
        old, new = failure["signature"], _signature_of(failure)
        # A pull request's own error must not become known for having shared a flake's signature.
        is_confirmed = not pull or passed_on_retry or failure.get("recovered")
        renamed = (by_test if is_confirmed else unconfirmed)[test_ids.get((repository, key))]
        renamed.setdefault(old, {})[new] = None
        if new != old:
            by_repository[repository].setdefault(old, {})[new] = None
            _store(connection, "failures", "facts", id, failure | {"signature": new})
    for test, renamed in unconfirmed.items():
        by_test[test] = renamed | by_test[test]
    by_test[None] = {}

    for table, column, owner in (
        ("trials", "answer", "test_id"),  # first, since its failures add to the renaming
        ("trials", "request", "test_id"),
        ("repeats", "facts", "NULL"),
        ("tests", "record", "id"),
        ("tests", "diagnosed", "id"),
    ):
        for id, text, test in _rows(
            connection, table, f"SELECT id, {column}, {owner} FROM {table}"
        ):
            stored = json.loads(text or "null")
            if (value := _signed(stored, by_test[test] if test else {})) != stored:
                _store(connection, table, column, id, value)
    _rename_in_issues(connection, by_test)
    _rename_outages(connection, by_repository)


def _signature_of(failure: dict[str, Any]) -> str:
    new = signature(failure.get("message", ""), failure.get("excerpt", ""))
    return str(failure["signature"]) if new == BLANK else new  # its text may not have been kept


def _signed(value: Any, renamed: Renamed) -> Any:
    """Return a JSON value with new signatures. One that stands beside its text joins `renamed`."""
    if isinstance(value, list):
        return [_signed(item, renamed) for item in value]
    if not isinstance(value, dict):
        return value
    value = {name: _signed(item, renamed) for name, item in value.items()}
    if "signatures" in value:
        value["signatures"] = _renamed(value["signatures"], renamed)
        if "nonce" in value:  # a trial's request has a limit
            del value["signatures"][MAX_CAUSES:]
    if (old := value.get("signature")) and "message" in value:
        value["signature"] = _signature_of(value)
        renamed.setdefault(old, {value["signature"]: None})
    elif old:
        value["signature"] = _renamed([old], renamed)[0]
    return value


def _renamed(signatures: list[str], renamed: Renamed) -> list[str]:
    return list(dict.fromkeys(new for old in signatures for new in renamed.get(old, (old,))))


def _rename_in_issues(connection: sa.Connection, by_test: dict[int | None, Renamed]) -> None:
    by_issue: dict[int, Renamed] = defaultdict(dict)
    for issue, test in connection.execute(sa.text(_ISSUE_TESTS)).all():
        for old, new in by_test[test].items():
            by_issue[issue].setdefault(old, {}).update(new)
    for id, text in _rows(connection, "issues", "SELECT id, signatures FROM issues"):
        if (signatures := _renamed(json.loads(text), by_issue[id])) != json.loads(text):
            _store(connection, "issues", "signatures", id, signatures)


def _rename_outages(connection: sa.Connection, by_repository: dict[int, Renamed]) -> None:
    """An outage's issue is found by a hash of its signature, and would otherwise be doubled."""
    troubled = """SELECT id, facts, repository_id
        FROM (SELECT * FROM runs WHERE facts NOT LIKE '%"trouble":""%') AS runs"""
    for _, text, repository in _rows(connection, "runs", troubled):
        if (new := signature(json.loads(text).get("trouble", ""))) != first_line_of(new):
            by_repository[repository].setdefault(first_line_of(new), {})[new] = None
    for repository, renamed in by_repository.items():
        for old, signatures in renamed.items():
            for table, prefix in (("posts", "incident:"), ("incidents_seen", "")):
                keys = {
                    name: f"{prefix}outage-{sha256(cause.encode()).hexdigest()[:12]}"
                    for name, cause in (("old", old), ("new", list(signatures)[-1]))
                }
                own = "repository_id = :repository AND key"
                rename = f"""UPDATE {table} SET key = :new WHERE {own} = :old
                    AND NOT EXISTS (SELECT 1 FROM {table} WHERE {own} = :new)"""
                connection.execute(sa.text(rename), keys | {"repository": repository})


def _rows(connection: sa.Connection, table: str, query: str) -> Iterator[Sequence[Any]]:
    """Yield a query's rows, whose first column is the table's id, a batch at a time."""
    page = sa.text(f"{query} WHERE {table}.id > :last ORDER BY {table}.id LIMIT {BATCH}")
    last = 0
    while rows := connection.execute(page, {"last": last}).all():
        yield from rows
        last = rows[-1][0]


def _store(connection: sa.Connection, table: str, column: str, id: int, value: Any) -> None:
    update = sa.text(f"UPDATE {table} SET {column} = :value WHERE id = :id")
    connection.execute(update, {"value": json.dumps(value), "id": id})
