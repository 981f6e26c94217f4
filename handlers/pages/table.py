"""Build the table of a repository's tests: its rows, search, tabs and sorting."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from functools import cache, lru_cache, partial
from typing import Any, Self

from sqlmodel import Session

from bot.errors import BadInput
from bot.github.codeowners import owners_of
from bot.lifecycle.machine import OPEN, UNFIXED
from bot.model.labels import LABELS, label_of
from bot.model.names import key_of, without_case
from bot.model.standing import State
from bot.store.digest import states_of
from bot.store.excuses import saved_between
from bot.store.health import HARM_DAYS, Harm, harm_by_test, last_days, worst_first
from bot.store.pages import count_states, deleted_issues, numbers_by_issue
from bot.store.skips import live_probing, open_pulls, progress_of
from bot.store.tables.repositories import Repository
from bot.store.tables.tests import Test
from bot.store.tests import tests_in
from handlers.pages.evidence import Json, of_weakness
from handlers.pages.paging import Page, Paging, choice
from handlers.pages.visits import Visit

LONGEST_SEARCH = 500
STATES = [state for states in LABELS.values() for state in states]  # a healthy test is not shown
# By the value of `?state=` that each stands for.
TABS = {
    "open": "open",
    **{",".join(states): label for label, states in LABELS.items()},
    "all": "all",
}


def states_in(choice: str) -> Collection[State]:
    if choice in ("open", "all"):
        return OPEN if choice == "open" else STATES
    if not set(choice.split(",")) <= set(STATES):
        raise BadInput(f"state must be one of open, {', '.join(STATES)}, all")
    return {State(name) for name in choice.split(",")}


def excused(
    session: Session, repository: Repository, now: datetime, days: int, test: str | None = None
) -> Json:
    start, end = last_days(repository, now, days).moments(repository.config.digest)
    saved = saved_between(session, repository.id, start, end, test)
    return {"days": days, "runs": saved.runs, "seconds_saved": saved.seconds}


class Rows:
    """Builds the rows of one repository's test table, reading shared data once."""

    def __init__(
        self, visit: Visit, session: Session, repository: Repository, only: int | None = None
    ) -> None:
        self._session, self._repository, self._config = session, repository, repository.config
        self._url = f"{visit.site}/r/{repository.full_name}/tests"
        days = last_days(repository, visit.bot.now(), HARM_DAYS)
        self._harms = harm_by_test(session, repository.id, days, only)
        self._owners_of = cache(partial(owners_of, repository.codeowners))
        self._pulls = {
            test_id: {"number": pull.number, "kind": pull.kind, "opened_at": pull.opened_at}
            for pull in open_pulls(session, repository.id)
            for test_id in pull.test_ids
        }
        self._issues = numbers_by_issue(session, repository.id)
        self._deleted = deleted_issues(session, repository.id)

    def to_fix_first(self, most: int) -> list[Test]:
        states = states_of(self._session, self._repository.id, UNFIXED)
        ids = worst_first(self._harms.keys() & states.keys(), self._harms)
        return [self._session.get_one(Test, id) for id in ids[:most]]

    def harm(self, test: Test) -> Harm:
        return self._harms.get(test.id, Harm())

    def issue(self, test: Test) -> int | None:
        return self._issues.get(test.issue_id or 0)

    def owners(self, test: Test) -> Sequence[str]:
        return self._owners_of(test.path) if test.path else ()

    def matches(self, test: Test, search: str) -> bool:
        """Return whether the test matches the search text.

        `search` may be an id as any runner spells it, whose parameters can hold spaces.
        """
        if (key := _as_key(search)) and key in test.key.casefold():
            return True
        return all(self._has(test, word) for word in search.split())

    def _has(self, test: Test, word: str) -> bool:
        if word.startswith("#") and word[1:] == str(self.issue(test)):
            return True
        texts = [test.name, test.key, test.path or "", *(self.owners(test) if "@" in word else ())]
        spellings = filter(None, (word.casefold(), _as_key(word)))
        return any(one in text.casefold() for one in spellings for text in texts)

    def of(self, test: Test) -> Json:
        record, harm = test.record, self.harm(test)
        probing = live_probing(self._session, test) if test.standing.marked else None
        return {
            "id": test.id,
            "name": test.name,
            "url": f"{self._url}/{test.id}",
            "state": test.state,
            "label": label_of(test.state),
            "held": test.standing.held,
            "since": test.standing.since,
            "path": test.path,
            "line": test.line,
            "package": record.package or None,
            "owners": self.owners(test),
            "issue": self.issue(test),
            "issue_deleted": test.issue_id in self._deleted,
            "pull_request": self._pulls.get(test.id),
            "failures": record.failures,
            "runs": record.runs,
            "rate": record.rate,
            "counted_at": record.counted_at,
            "last_flake_at": record.last_failure,
            "harm": {
                "days": HARM_DAYS,
                "flakes": harm.failures,
                "red_runs": harm.runs,
                "pull_requests": harm.pulls,
                "seconds": harm.seconds,
            },
            "cause": of_weakness(test.weakness),
            "probes": asdict(progress_of(test, probing, self._config)) if probing else None,
        }


@lru_cache(maxsize=256)
def _as_key(text: str) -> str:
    """Normalise part of an id or a path to a test key's form: dotted, without parameters."""
    container, mark, name = text.partition("::")
    if mark:
        return key_of(text).casefold() if container else without_case(name).casefold()
    return key_of(f"{without_case(text)}::x").removesuffix(".x").casefold()


def _urgency(rows: Rows, test: Test) -> tuple[int, ...]:
    place = list(LABELS).index(label_of(test.state))
    return place, *(-number for number in rows.harm(test).rank)


# Each with the order that it starts in. A test whose key is None comes last either way.
SORTS: dict[str, tuple[Callable[[Rows, Test], Any], str]] = {
    "harm": (lambda rows, test: rows.harm(test).rank, "desc"),
    "time": (lambda rows, test: rows.harm(test).seconds, "desc"),
    "rate": (lambda _, test: test.record.rate, "desc"),
    "last": (lambda _, test: test.record.last_failure, "desc"),
    "name": (lambda _, test: test.key.casefold(), "asc"),  # names come in two spellings
    "state": (_urgency, "asc"),
    "issue": (lambda rows, test: rows.issue(test), "desc"),
}


@dataclass(frozen=True, slots=True)
class Choices:
    search: str
    state: str
    sort: str
    order: str

    @classmethod
    def of(cls, visit: Visit) -> Self:
        search = visit.request.query.get("q", "").strip()
        if len(search) > LONGEST_SEARCH:
            raise BadInput(f"q may have {LONGEST_SEARCH} characters at most")
        sort = choice(visit, "sort", SORTS, "state")
        return cls(
            search,
            visit.request.query.get("state") or ("all" if search else "open"),
            sort,
            choice(visit, "order", ("asc", "desc"), SORTS[sort][1]),
        )


@dataclass(frozen=True, slots=True)
class Table:
    choices: Choices
    page: Page[Json]
    tabs: list[tuple[str, str, int]]  # `?state=`, its name, and how many of it the search finds


def table_of(visit: Visit, session: Session, repository: Repository, rows: Rows) -> Table:
    choices = Choices.of(visit)
    wanted = states_in(choices.state)
    tests = tests_in(session, repository.id, STATES if choices.search else wanted)
    if choices.search:
        tests = [test for test in tests if rows.matches(test, choices.search)]
        states = Counter(test.state for test in tests)
    else:
        states = count_states(session, [repository.id])[repository.id]
    page = Paging.of(visit).of_all(_sorted(rows, [t for t in tests if t.state in wanted], choices))
    names = TABS | {choices.state: TABS.get(choices.state, f"state={choices.state}")}
    tabs = [(one, name, sum(states[s] for s in states_in(one))) for one, name in names.items()]
    return Table(choices, page.mapped(rows.of), tabs)


def _sorted(rows: Rows, tests: Sequence[Test], choices: Choices) -> list[Test]:
    key = partial(SORTS[choices.sort][0], rows)
    known = [test for test in tests if key(test) is not None]
    known.sort(key=key, reverse=choices.order == "desc")
    return known + [test for test in tests if key(test) is None]
