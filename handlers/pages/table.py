"""Build the table of a repository's tests: its rows, search, tabs and sorting."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from functools import cache, cached_property, lru_cache, partial
from typing import Any, Self

from sqlmodel import Session

from bot.errors import BadInput
from bot.github.codeowners import owners_of
from bot.jobs.issues.updates import subject_of
from bot.lifecycle.machine import OPEN, UNFIXED
from bot.model.labels import LABELS, label_of
from bot.model.names import key_of, without_case
from bot.model.standing import State
from bot.store.excuses import saved_between
from bot.store.health import HARM_DAYS, Harm, harm_by_test, last_days, worst_first
from bot.store.pages import count_states, deleted_issues, numbers_by_issue
from bot.store.skips import live_probing, open_pulls, progress_of
from bot.store.tables.repositories import Repository
from bot.store.tables.tests import Test
from bot.store.tests import tests_in
from handlers.pages.evidence import Json, of_episode, of_weakness
from handlers.pages.paging import Page, Paging, choice
from handlers.pages.visits import Visit

LONGEST_SEARCH = 500
UNRESOLVED = OPEN | {State.SUSPECT}
# As in `FAILED ID - error`, `--- FAIL: ID (0.1s)`, `[ERROR] ID:12 error` and `ID FAILED [ 50%]`.
_FAILURE_LINE = re.compile(
    r"(?:.*?\b(?:FAILED|FAIL|ERROR)\b[ :\]]+(?=[\w./]))?(.+?)(?: - | FAILED\b| \(|:\d| -- |\Z)",
    re.S,
)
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
        raise BadInput(f"state must be one of open, {', '.join(STATES)}, skipped, all")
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
        self._now = visit.bot.now()
        days = last_days(repository, self._now, HARM_DAYS)
        self._harms = harm_by_test(session, repository.id, days, only)
        self._owners_of = cache(partial(owners_of, repository.codeowners))
        self._pulls = {
            test_id: {"number": pull.number, "kind": pull.kind, "opened_at": pull.opened_at}
            for pull in open_pulls(session, repository.id)
            for test_id in pull.test_ids
        }
        self._issues = numbers_by_issue(session, repository.id)
        self._deleted = deleted_issues(session, repository.id)

    @cached_property
    def unresolved(self) -> list[Test]:
        return tests_in(self._session, self._repository.id, UNRESOLVED)

    def to_fix_first(self, most: int) -> list[Test]:
        tests = {test.id: test for test in self.unresolved if test.state in UNFIXED}
        return [tests[id] for id in worst_first(self._harms.keys() & tests, self._harms)[:most]]

    def harm(self, test: Test) -> Harm:
        return self._harms.get(test.id, Harm())

    def issue(self, test: Test) -> int | None:
        return self._issues.get(test.issue_id or 0)

    def owners(self, test: Test) -> Sequence[str]:
        return self._owners_of(test.path) if test.path else ()

    def matches(self, test: Test, search: str) -> bool:
        """Return whether the test's id, path, owners, errors and failing jobs hold every word.

        `search` may be an id as any runner spells it, whose parameters can hold spaces, or the
        line in which a runner said that it failed.
        """
        if (key := _as_key(_named_in(search))) and key in test.key.casefold():
            return True
        errors = test.record.episode.errors if test.record.episode else ()
        texts = [test.name, test.key, test.path or "", *self.owners(test)]
        texts += [text for error in errors for text in (error.line, *error.jobs)]
        everything = "\n".join(texts).casefold()
        return all(
            word == f"#{self.issue(test)}"
            or word.casefold() in everything
            or (_as_key(word) or word) in test.key.casefold()
            for word in search.split()
        )

    def of(self, test: Test) -> Json:
        record, harm = test.record, self.harm(test)
        diagnosed = subject_of(test).diagnosed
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
            "last_flake_at": _last_flake(test),
            "error": record.error or None,
            "episode": of_episode(record.episode, self._now),
            "harm": {
                "days": HARM_DAYS,
                "flakes": harm.failures,
                "red_runs": harm.runs,
                "pull_requests": harm.pulls,
                "blocked": harm.blocked,
                "seconds": harm.seconds,
            },
            "cause": of_weakness(diagnosed.explanation.found if diagnosed else None),
            "probes": asdict(progress_of(test, probing, self._config)) if probing else None,
        }


def _last_failure(test: Test) -> datetime | None:
    return test.record.episode.last_at if test.record.episode else test.record.last_failure


def _last_flake(test: Test) -> datetime | None:
    return test.record.last_failure if test.record.is_breakage else _last_failure(test)


@lru_cache(maxsize=16)
def _named_in(search: str) -> str:
    """Return the id in a pasted line about a failure. Any other search is returned whole."""
    found = _FAILURE_LINE.match(search) if re.search(r"\b(?:FAILED|FAIL|ERROR)\b", search) else None
    return found[1] if found else search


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
    "last": (lambda _, test: _last_failure(test), "desc"),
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
        state = visit.request.query.get("state") or ("all" if search else "open")
        return cls(
            search,
            state.replace("skipped", ",".join(LABELS["skipped"])),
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
    needed = STATES if choices.search else wanted
    tests = (
        rows.unresolved
        if UNRESOLVED.issuperset(needed)
        else tests_in(session, repository.id, needed)
    )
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
