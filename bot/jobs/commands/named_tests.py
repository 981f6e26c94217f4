"""Resolve a test name typed in a command: search tracked tests, CI's tests, then the source."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlmodel import Session, select

from bot.grammar import Verb
from bot.jobs.commands.comment import CommandComment, Refusal
from bot.jobs.source import CommitSource
from bot.lifecycle.machine import OPEN
from bot.markers.editing import inspect
from bot.markers.files import Files
from bot.markers.languages import locate
from bot.markers.values import CannotMark, Presence, Reason, Target
from bot.model.names import key_of, without_case
from bot.model.standing import State
from bot.model.trials import Problem
from bot.runner import typed_names
from bot.store.tables.skips import Proposal
from bot.store.tables.tests import Test
from bot.store.tests import find_test, issue_numbered, tests_in, tests_of
from bot.store.trials import keys_that_run

UNTRACKED = (State.HEALTHY, State.GONE)


@dataclass(frozen=True)
class NamedTest:
    """A test, which may have no row yet."""

    key: str
    name: str
    path: str | None = None
    line: int | None = None

    def row(self, session: Session, repository_id: int) -> Test:
        test = find_test(session, repository_id, self.key)
        if test is None:
            test = Test(repository_id=repository_id, **vars(self))
            session.add(test)
            session.flush()
        return test


def _named(test: Test) -> NamedTest:
    return NamedTest(test.key, test.name, test.path, test.line)


def tests_of_issue(asked: CommandComment) -> list[NamedTest]:
    """Return the tests of the issue, or of the bot's proposal, that the comment is on."""
    with asked.bot.db.read() as session:
        issue = issue_numbered(session, asked.repository.id, asked.number)
        if issue:
            return [_named(test) for test in tests_of(session, issue)]
        query = select(Proposal).filter_by(repository_id=asked.repository.id, number=asked.number)
        proposal = session.exec(query).first()
        tests = (session.get(Test, test_id) for test_id in (proposal.tests if proposal else ()))
        return [_named(test) for test in tests if test]


def tests_meant(
    asked: CommandComment, verb: str, name: str, commit: str | None = None
) -> list[NamedTest]:
    """Return the named test, or else the issue's tests.

    `commit` replaces the default branch in the search.
    """
    if name:
        return [find(asked, name, commit)]
    tests = tests_of_issue(asked)
    if not tests:
        raise Refusal("which_test", verb=verb)
    if verb == Verb.TRACK:
        return tests
    with asked.bot.db.read() as session:
        troubled = {test.key for test in tests_in(session, asked.repository.id, OPEN)}
    # Leave out fixed, ignored and deleted tests while others keep the issue open.
    return [test for test in tests if test.key in troubled] or tests


def find(asked: CommandComment, typed: str, commit: str | None = None) -> NamedTest:
    name = without_case(typed_names.tidy(typed))
    with asked.bot.db.read() as session:
        rows = {test.key: test for test in tests_in(session, asked.repository.id, list(State))}
        tracked = [key for key, test in rows.items() if test.state not in UNTRACKED]
        here = [test.key for test in tests_of_issue(asked)]
        if key := _only(name, here) or _only(name, tracked, rows):
            return _named(rows[key])
        ran = keys_that_run(session, asked.repository.id)
        key = _only(name, ran, rows)
        if known := key and find_test(session, asked.repository.id, key):
            return _named(known)
    # Reading the source can take a hundred requests, which strangers do not get to spend.
    source = CommitSource(asked.repo, commit or asked.default_head) if asked.may_write else None
    if key:
        return _spelt_as_in(source, key)
    if found := source and _in_source(source, name):
        return found
    doubt = typed_names.unknown(name, sorted({*ran, *tracked}))
    macro = "ambiguous_test" if doubt.problem is Problem.AMBIGUOUS else "unknown_test"
    raise Refusal(macro, name=typed, candidates=_shown(doubt.candidates, rows))


def _only(name: str, keys: Collection[str], rows: dict[str, Test] | None = None) -> str | None:
    found = sorted(typed_names.NameIndex(keys).matches(name))
    if len(found) > 1 and rows is not None:
        raise Refusal("ambiguous_test", name=name, candidates=_shown(found, rows))
    return found[0] if len(found) == 1 else None


def _shown(keys: Collection[str], rows: dict[str, Test]) -> list[str]:
    return [rows[key].name if key in rows else key for key in keys]


def _spelt_as_in(source: CommitSource | None, key: str) -> NamedTest:
    """Look up a key's full id in the source: a key does not show where the file's name ends."""
    container, _, last = key.rpartition(".")
    name = f"{container}::{last}" if container else key
    if source:
        try:
            found = locate(Files(source), Target(name))
        except CannotMark:
            pass
        else:
            return NamedTest(key, found.test, found.path, found.line)
    return NamedTest(key, name)


def _in_source(source: CommitSource, name: str) -> NamedTest | None:
    try:
        found = locate(Files(source), Target(name))
    except CannotMark as error:
        if error.reason is Reason.AMBIGUOUS and error.candidates:
            raise Refusal("ambiguous_test", name=name, candidates=error.candidates) from None
        if error.reason is Reason.UNSUPPORTED_LANGUAGE:
            other = inspect(source, Target(name))
            is_there = other.presence is Presence.PRESENT
            return NamedTest(key_of(name), name, other.path, other.line) if is_there else None
        if error.reason is not Reason.NOT_FOUND:
            raise Refusal("unfindable_test", name=name, why=str(error)) from None
        return None
    return NamedTest(key_of(found.test), without_case(found.test), found.path, found.line)
