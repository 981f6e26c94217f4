"""The table of a repository's tests: what each row says, and how rows are searched and sorted."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, dataclass
from functools import cache, partial
from typing import Any, Self

from sqlmodel import Session

from bot.errors import BadInput
from bot.github.codeowners import owners_of
from bot.lifecycle.machine import OPEN
from bot.model.standing import State
from bot.store.health import Harm, harm_by_test, last_days
from bot.store.pages import count_states, numbers_by_issue
from bot.store.skips import live_probing, open_pulls, progress_of
from bot.store.tables.repositories import Repository
from bot.store.tables.tests import Test
from bot.store.tests import tests_in
from handlers.pages.evidence import Json
from handlers.pages.paging import Page, Paging, choice
from handlers.pages.visits import Visit

HARM_DAYS = 28
LONGEST_SEARCH = 500
STATES = (  # the most pressing first; a healthy test has nothing to show
    State.BROKEN,
    State.FLAKY,
    State.DISABLING,
    State.DISABLED,
    State.ENABLING,
    State.WATCHING,
    State.SUSPECT,
    State.FIXED,
    State.IGNORED,
    State.GONE,
)
SELECTIONS: dict[str, Collection[State]] = {
    "open": OPEN,
    **{str(state): [state] for state in STATES},
    "all": STATES,
}


class Rows:
    """What the rows of one repository have in common is read once."""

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

    def harm(self, test: Test) -> Harm:
        return self._harms.get(test.id, Harm())

    def issue(self, test: Test) -> int | None:
        return self._issues.get(test.issue_id or 0)

    def owners(self, test: Test) -> Sequence[str]:
        return self._owners_of(test.path) if test.path else ()

    def matches(self, test: Test, word: str) -> bool:
        if word.startswith("#") and word[1:] == str(self.issue(test)):
            return True
        texts = [test.name, test.key, test.path or "", *(self.owners(test) if "@" in word else ())]
        return any(word in text.casefold() for text in texts)

    def of(self, test: Test) -> Json:
        record, harm = test.record, self.harm(test)
        probing = live_probing(self._session, test) if test.standing.marked else None
        return {
            "id": test.id,
            "name": test.name,
            "url": f"{self._url}/{test.id}",
            "state": test.state,
            "since": test.standing.since,
            "path": test.path,
            "line": test.line,
            "owners": self.owners(test),
            "issue": self.issue(test),
            "pull_request": self._pulls.get(test.id),
            "failures": record.failures,
            "runs": record.runs,
            "rate": _rate(test),
            "last_flake_at": record.last_failure,
            "harm": {
                "days": HARM_DAYS,
                "flakes": harm.failures,
                "red_runs": harm.runs,
                "pull_requests": harm.pulls,
                "seconds": harm.seconds,
            },
            "probes": asdict(progress_of(test, probing, self._config)) if probing else None,
        }


def _rate(test: Test) -> float | None:
    return test.record.failures / test.record.runs if test.record.runs else None


def _urgency(rows: Rows, test: Test) -> tuple[int, ...]:
    """Until its skip is merged, a test does as much harm as any other flaky one."""
    state = State.FLAKY if test.state == State.DISABLING else State(test.state)
    return STATES.index(state), *(-number for number in rows.harm(test).rank)


# Each with the order that it starts in. A test whose key is None comes last either way.
SORTS: dict[str, tuple[Callable[[Rows, Test], Any], str]] = {
    "harm": (lambda rows, test: rows.harm(test).rank, "desc"),
    "time": (lambda rows, test: rows.harm(test).seconds, "desc"),
    "rate": (lambda _, test: _rate(test), "desc"),
    "last": (lambda _, test: test.record.last_failure, "desc"),
    "name": (lambda _, test: test.name.casefold(), "asc"),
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
            choice(visit, "state", SELECTIONS, "all" if search else "open"),
            sort,
            choice(visit, "order", ("asc", "desc"), SORTS[sort][1]),
        )


@dataclass(frozen=True, slots=True)
class Table:
    choices: Choices
    page: Page[Json]
    counts: dict[str, int]  # of the tests that the search finds, for each selection


def table_of(visit: Visit, session: Session, repository: Repository) -> Table:
    choices, rows = Choices.of(visit), Rows(visit, session, repository)
    wanted, words = SELECTIONS[choices.state], set(choices.search.casefold().split())
    tests = tests_in(session, repository.id, STATES if words else wanted)
    if words:
        tests = [test for test in tests if all(rows.matches(test, word) for word in words)]
        states = Counter(test.state for test in tests)
    else:
        states = count_states(session, [repository.id])[repository.id]
    page = Paging.of(visit).of_all(_sorted(rows, [t for t in tests if t.state in wanted], choices))
    counts = {name: sum(states[state] for state in some) for name, some in SELECTIONS.items()}
    return Table(choices, page.mapped(rows.of), counts)


def _sorted(rows: Rows, tests: Sequence[Test], choices: Choices) -> list[Test]:
    key = partial(SORTS[choices.sort][0], rows)
    known = [test for test in tests if key(test) is not None]
    known.sort(key=key, reverse=choices.order == "desc")
    return known + [test for test in tests if key(test) is None]
