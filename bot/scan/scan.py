"""Feed past runs to the server's own steps, and collect the issues that they would open."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import groupby
from operator import itemgetter

from sqlalchemy import ColumnElement, bindparam
from sqlmodel import Session, col, func, select
from sqlmodel.sql.expression import SelectOfScalar

from bot.config.repository import Config
from bot.github.values import RepoInfo
from bot.jobs.issues.closed_when_quiet import close_quiet_issues
from bot.jobs.issues.incidents import report_incidents
from bot.jobs.issues.new_issues import open_issues
from bot.jobs.issues.updates import write_issue
from bot.jobs.verdicts import reconsider
from bot.lifecycle.rates import counted
from bot.model.runs import Run
from bot.model.standing import Event, FailureRecord, State
from bot.scan.offline import OfflineBot
from bot.store.histories import TIDY_EVERY
from bot.store.tables.posts import Post
from bot.store.tables.tests import Change, IssueRow, Test
from bot.store.tests import tests_in
from bot.triage.episodes import Episode
from bot.triage.history import WINDOW

# Whether a revert or an edit ended a test's failure. None if GitHub would not say.
WasFixed = Callable[[str, Episode], bool | None]

_NO_LIMIT = 1_000_000
_FAILS_OFTEN = 6  # runs in the history
_MOST_NAMED = 500  # tests in one query
_SAVE_EVERY = timedelta(days=10)
_LAST_MOVE = select(func.max(Change.id)).where(col(Change.event).in_([Event.FLAKED, Event.BROKE]))
_OUTDATED = select(IssueRow).filter_by(stale=True)


def _outdated_with(*test: ColumnElement[bool]) -> SelectOfScalar[IssueRow]:
    return _OUTDATED.where(col(IssueRow.id).in_(select(Test.issue_id).where(*test)))


_UNWRITTEN = select(IssueRow.id).filter_by(post_id=None)
_STILL_BROKEN = select(Test.issue_id).where(
    Test.state == State.BROKEN,
    col(Test.key).in_(bindparam("failing")),
    col(Test.issue_id).is_not(None),
)
# The issues that have closed, or are about a breakage that may be ending.
_ENDING = _outdated_with(
    col(Test.state).not_in([State.FLAKY, State.DISABLING]),
    col(Test.issue_id).in_(_UNWRITTEN) | col(Test.issue_id).not_in(_STILL_BROKEN),
)


@dataclass(frozen=True, slots=True)
class ScannedIssue:
    """An issue that the bot would open."""

    kind: str  # flaky, broken or incident
    tests: list[str]  # the accused, by id
    title: str
    body: str
    open: bool


class Scan:
    """It lifts the limits on new issues a run and a day, since those only delay an issue."""

    def __init__(
        self,
        config: Config,
        info: RepoInfo | None = None,
        web_url: str = "",
        was_fixed: WasFixed | None = None,
    ) -> None:
        limits = config.issues.model_copy(update={"per_run": _NO_LIMIT, "per_day": _NO_LIMIT})
        config = config.model_copy(update={"issues": limits})
        self._bot = OfflineBot(config, info, web_url)
        self._was_fixed = was_fixed
        self.history = self._bot.runs
        self.runs = 0
        self._tidied_at = self._saved_at = self._bot.clock
        self._delays: dict[str, timedelta] = {}  # by test: how long its judging may wait
        self._postponed: dict[str, datetime] = {}  # by test: until when
        self._last_move: int | None = None
        self._incidents: dict[str, datetime | None] = {}  # by key: when it ended
        self._reported_at: dict[str, datetime] = {}  # by the key of an incident's post

    def read(self, runs: Iterable[Run]) -> None:
        """Add runs, oldest first. As on the server, the jobs of one attempt are judged together."""
        for _, attempt in groupby(runs, key=lambda run: run.origin.identity[:3]):
            self._read_attempt(list(attempt))
        self._run_steps(set(self._postponed), is_new_day=False)
        self._postponed.clear()
        self._report_incidents(refresh=True)

    def issues(self) -> list[ScannedIssue]:
        """Return every issue that would have been opened, in order, each as it would read now."""
        self._write_issues(_OUTDATED)
        with self._bot.db.read() as session:
            query = select(Post, IssueRow).outerjoin(IssueRow).where(Post.kind == "issue")
            posts = session.exec(query).all()
            opened = [
                (row.opened_at, row.id) if row else (self._reported_at[post.key], 0)
                for post, row in posts
            ]
            in_order = sorted(zip(opened, posts, strict=True), key=itemgetter(0))
            return [_scanned(session, *post) for _, post in in_order]

    def tests(self) -> list[Test]:
        """The tests that are not healthy."""
        with self._bot.db.read() as session:
            return tests_in(session, self._bot.repository.id, set(State) - {State.HEALTHY})

    def records(self) -> dict[str, FailureRecord]:
        """Return the records of those tests by key, with every run counted."""
        now = self._bot.clock
        return {
            t.key: counted(self.history, t.key, t.standing, t.record, now) for t in self.tests()
        }

    def _read_attempt(self, jobs: list[Run]) -> None:
        bot, history = self._bot, self.history
        finished = max(run.origin.finished_at for run in jobs)
        if not self.runs:
            bot.clock = self._tidied_at = self._saved_at = finished
        bot.clock = max(bot.clock, finished)
        is_new_day = bot.clock - self._tidied_at >= TIDY_EVERY
        keys = self._forget() if is_new_day else set()
        for run in jobs:
            history.add(run)
        self.runs += len(jobs)
        keys = keys.union(*map(history.affected_by, jobs))
        self._note_fixes(keys)
        self._run_steps(self._due_now(keys, is_new_day), is_new_day, jobs)

    def _due_now(self, keys: set[str], is_new_day: bool) -> set[str]:
        """Postpone the tests that fail all the time and have their issue, as a busy server would.

        Another failure only changes their counts, and judging them is most of a scan's work.
        """
        now, repository = self._bot.clock, self._bot.repository
        if is_new_day:
            before_it_could_close = timedelta(days=repository.config.fixed.days) / 2
            delays = {State.FLAKY: TIDY_EVERY, State.DISABLING: before_it_could_close}
            query = select(Test.key, Test.state).where(col(Test.issue_id).is_not(None))
            with self._bot.db.read() as session:
                self._delays = {
                    key: min(delays[State(state)], before_it_could_close)
                    for key, state in session.exec(query.where(col(Test.state).in_(delays)))
                    if len(self.history.index.accused[key]) >= _FAILS_OFTEN
                }
        for key in keys:
            self._postponed.setdefault(key, now + self._delays.get(key, timedelta()))
        due = {key for key, until in self._postponed.items() if until <= now}
        for key in due:
            del self._postponed[key]
        return due

    def _run_steps(self, keys: set[str], is_new_day: bool, jobs: Sequence[Run] = ()) -> None:
        """Run the steps of the server's repository pass that need no GitHub."""
        bot, repository = self._bot, self._bot.repository
        reconsider(bot, repository, self.history, keys)
        self._report_incidents(refresh=is_new_day)
        if is_new_day:
            close_quiet_issues(bot, repository)
        if keys and self._has_a_test_moved():
            open_issues(bot, repository)
        if keys or is_new_day:
            failing = {failure.test for run in jobs for failure in run.failures}
            self._write_issues(_ENDING, failing=list(failing)[:_MOST_NAMED])

    def _has_a_test_moved(self) -> bool:
        """Return whether a test has become flaky or broken since this was last asked."""
        with self._bot.db.read() as session:
            last, self._last_move = self._last_move, session.exec(_LAST_MOVE).one()
        return last != self._last_move

    def _forget(self) -> set[str]:
        """Drop the runs that the server would. Return the tests that must be judged again."""
        now = self._tidied_at = self._bot.clock
        if now - self._saved_at >= _SAVE_EVERY:
            self._saved_at, soon_gone = now, now - WINDOW + 2 * _SAVE_EVERY
            quiet = [t.id for t in self.tests() if (t.record.last_failure or now) < soon_gone]
            self._write_issues(_outdated_with(col(Test.id).in_(quiet)))
        return self.history.forget_before(now - WINDOW)

    def _report_incidents(self, refresh: bool) -> None:
        """Report the incidents if one has begun or ended. Only `refresh` adds their latest runs."""
        incidents = {incident.key: incident.over_at for incident in self.history.incidents()}
        if incidents == self._incidents and not (incidents and refresh):
            return
        self._incidents = incidents
        report_incidents(self._bot, self._bot.repository)
        with self._bot.db.read() as session:
            for key in session.exec(select(Post.key).where(col(Post.key).startswith("incident:"))):
                self._reported_at.setdefault(key, self._bot.clock)

    def _note_fixes(self, keys: set[str]) -> None:
        if self._was_fixed is None:
            return
        for key in sorted(keys):
            for episode in self.history.unchecked_for_fix(key):
                run = episode.records[0].run
                if (was_fixed := self._was_fixed(key, episode)) is not None:
                    self.history.add(replace(run, mended={**run.mended, key: was_fixed}))

    def _write_issues(self, query: SelectOfScalar[IssueRow], **values: object) -> None:
        """Write the outdated issues that the query selects.

        The server writes an issue at every change. Only its last text is read here, so it is
        written when it closes, while it is broken, and before its failures are forgotten.
        """
        bot = self._bot
        with bot.db.read() as session:
            for issue in session.exec(query, params=values).all():
                write_issue(bot, session, bot.repository, self.history, issue)


def _scanned(session: Session, post: Post, issue: IssueRow | None) -> ScannedIssue:
    names = []
    if issue:
        filed = select(Test.name).join(Change).where(Change.issue_id == issue.id)
        names = list(dict.fromkeys(session.exec(filed.order_by(col(Change.id)))))
    text = post.wanted
    return ScannedIssue(
        issue.kind if issue else "incident", names, text.title, text.body, text.open
    )
