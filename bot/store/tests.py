"""Queries on tests, their aliases and their issues."""

from collections.abc import Collection

from sqlalchemy import bindparam
from sqlmodel import Session, col, func, or_, select

from bot.lifecycle.holding import Backlog
from bot.lifecycle.machine import OPEN
from bot.model.names import key_of, same_test, without_case, without_classes
from bot.model.standing import Event, State
from bot.store.tables.posts import DELETED, Post
from bot.store.tables.repositories import Repository
from bot.store.tables.tests import Alias, Change, IssueRow, Test

# These run after every CI run, and take longer to build than to execute.
_IN_REPOSITORY = Test.repository_id == bindparam("repository")
_WITH_KEYS = select(Test).where(_IN_REPOSITORY, col(Test.key).in_(bindparam("keys")))
_IN_STATES = (
    select(Test)
    .where(_IN_REPOSITORY, col(Test.state).in_(bindparam("states")))
    .order_by(col(Test.id))
)
_BACKLOG = select(func.count(), func.count(col(Test.issue_id).distinct())).where(
    _IN_REPOSITORY, col(Test.state).in_(sorted(OPEN))
)


def find_test(session: Session, repository_id: int, key: str) -> Test | None:
    if alias := session.get(Alias, (repository_id, key)):
        return session.get(Test, alias.test_id)
    return session.exec(select(Test).filter_by(repository_id=repository_id, key=key)).first()


def ensure_test(session: Session, repository_id: int, name: str, framework: str = "") -> Test:
    """Return the row for a test id, creating it if needed."""
    test = find_test(session, repository_id, key_of(name))
    if test is None:
        test = Test(
            repository_id=repository_id,
            key=key_of(name),
            name=without_case(name),
            framework=framework,
        )
        session.add(test)
        session.flush()
    return test


def tests_by_key(session: Session, repository_id: int, keys: Collection[str]) -> dict[str, Test]:
    wanted, found = list(keys), {}
    for start in range(0, len(wanted), 500):
        values = {"repository": repository_id, "keys": wanted[start : start + 500]}
        for test in session.exec(_WITH_KEYS, params=values):
            found[test.key] = test
    return found


def tests_in(session: Session, repository_id: int, states: Collection[State]) -> list[Test]:
    values = {"repository": repository_id, "states": sorted(states)}
    return list(session.exec(_IN_STATES, params=values))


def backlog_of(session: Session, repository_id: int) -> Backlog:
    return Backlog(*session.exec(_BACKLOG, params={"repository": repository_id}).one())


def ignored_by_config(session: Session, repository_id: int) -> list[Test]:
    """Return the tests that are ignored because of the config, and not by a person's command."""
    dismissals = select(Change).filter_by(event=Event.DISMISSED).order_by(col(Change.id).desc())
    return [
        test
        for test in tests_in(session, repository_id, {State.IGNORED})
        if (last := session.exec(dismissals.filter_by(test_id=test.id).limit(1)).first())
        and last.details.get("by") == "config"
    ]


def tests_of(session: Session, issue: IssueRow) -> list[Test]:
    """Return an issue's tests: unresolved ones first, and among equals the one in its title."""
    tests = session.exec(select(Test).filter_by(issue_id=issue.id).order_by(col(Test.key)))
    ended = {State.FIXED: 1, State.IGNORED: 2, State.GONE: 3}
    return sorted(
        tests, key=lambda test: (ended.get(test.standing.state, 0), test.id != issue.lead_id)
    )


def past_issues(session: Session, test: Test) -> list[IssueRow]:
    """Return every issue that a test has had, the latest first."""
    had = select(Change.issue_id).filter_by(test_id=test.id)
    query = select(IssueRow).where(col(IssueRow.id).in_(had)).order_by(col(IssueRow.id).desc())
    return list(session.exec(query))


def change_by_comment(session: Session, test: Test, event: str, comment: int) -> Change | None:
    changes = session.exec(select(Change).filter_by(test_id=test.id, event=event))
    return next((change for change in changes if change.details.get("comment") == comment), None)


def issue_numbered(session: Session, repository_id: int, number: int) -> IssueRow | None:
    query = select(IssueRow).join(Post).where(Post.repository_id == repository_id)
    return session.exec(query.where(Post.number == number)).first()


def post_of(session: Session, test: Test, even_deleted: bool = False) -> Post | None:
    """Return the post of a test's latest issue. Its `number` is None until it is sent."""
    query = select(Post).join(IssueRow).where(IssueRow.id == test.issue_id)
    return session.exec(query if even_deleted else query.where(Post.lost != DELETED)).first()


def twins_of(session: Session, repository_id: int, key: str) -> list[Test]:
    """Return the known tests that could have this key when run from another folder."""
    parts = key.split(".")
    endings = [".".join(parts[start:]) for start in range(1, len(parts))]
    near = or_(col(Test.key).in_(endings), col(Test.key).endswith(f".{key}", autoescape=True))
    query = select(Test).filter_by(repository_id=repository_id).where(near)
    return [test for test in session.exec(query) if same_test(test.key, key)]


def methods_like(session: Session, repository_id: int, key: str) -> list[Test]:
    """Return the known tests that have this key in a crash dump, which shows no class."""
    near = col(Test.key).endswith("." + key.rpartition(".")[2], autoescape=True)
    query = select(Test).filter_by(repository_id=repository_id).where(near)
    return [test for test in session.exec(query) if without_classes(test.key) == key]


def add_alias(session: Session, repository: Repository, test: Test, key: str) -> None:
    if find_test(session, repository.id, key) is None:
        session.add(Alias(repository_id=repository.id, key=key, test_id=test.id))
        repository.renames += 1


def keys_of(session: Session, test: Test) -> list[str]:
    return [test.key, *session.exec(select(Alias.key).filter_by(test_id=test.id))]


def stale_issues(session: Session, repository_id: int) -> list[IssueRow]:
    """Return the issues whose text is out of date because one of their tests has changed."""
    return list(session.exec(select(IssueRow).filter_by(repository_id=repository_id, stale=True)))
