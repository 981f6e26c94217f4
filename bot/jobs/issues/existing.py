"""Find an existing GitHub issue about a test. This only reads, so `flakybot scan` shares it."""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from functools import cached_property

from bot.config.repository import Config
from bot.errors import BadInput
from bot.github.errors import REFUSALS, Forbidden
from bot.github.repo import Repo
from bot.github.values import Issue, RepoInfo
from bot.jobs.issues import titles
from bot.jobs.issues.maintainers import is_maintainer
from bot.jobs.source import CommitSource
from bot.markers.editing import inspect
from bot.markers.files import Files
from bot.markers.languages import locate
from bot.markers.values import CannotMark, Reason, Skip, Target
from bot.model.hidden_text import section_of
from bot.model.names import short_name
from bot.model.survey import OldIssue
from bot.triage.history import History

MOST_OPEN = 5000
MOST_CLOSED = 1000  # of each flaky label, and of the rest
MOST_LABELS = 3
MOST_EXAMINED = 5  # for one test
MOST_OTHER_NAMES = 10


class Use(StrEnum):
    ADOPT = "adopt"
    RESPECT = "respect"  # a maintainer closed it as not planned
    LINK = "link"


@dataclass(frozen=True, slots=True)
class Match:
    use: Use
    issue: Issue


@dataclass
class RepoView:
    """A repository as one job sees it."""

    repo: Repo
    info: RepoInfo
    config: Config
    web_url: str
    named: Callable[[str], Repo]  # any repository, with the same credentials
    own_login: str = ""  # whose issues bot/jobs/restore/ takes back, so that none is adopted
    _is_us: dict[str, bool] = field(default_factory=dict)

    @property
    def url(self) -> str:
        return f"{self.web_url}/{self.info.full_name}"

    @cached_property
    def source(self) -> CommitSource | None:
        """Return the default branch's files, or None while it has no commit."""
        head = self.repo.git.head(self.info.default_branch)
        return CommitSource(self.repo, head) if head else None

    def issue_named_by(self, skip: Skip) -> int | None:
        """Return the number of our issue that `skip` names, even under an old repository name."""
        if not skip.issue_url:
            return skip.issue_number
        host = re.escape(self.web_url.partition("://")[2])
        address = rf"https?://(?:www\.)?{host}/([^/]+/[^/]+)/issues/\d+"
        found = re.fullmatch(address, skip.issue_url, re.IGNORECASE)
        return skip.issue_number if found and self._is_called(found[1].lower()) else None

    def _is_called(self, name: str) -> bool:
        if name == self.info.full_name.lower():
            return True
        if name not in self._is_us and len(self._is_us) < MOST_OTHER_NAMES:
            self._is_us[name] = False
            with suppress(BadInput, *REFUSALS):
                self._is_us[name] = self.named(name).info().id == self.info.id
        return self._is_us.get(name, False)


def list_issues(project: RepoView, since: datetime | None) -> dict[int, OldIssue | None]:
    """List the issues changed `since`, by number.

    The value is None for one that is about no test.
    """
    issues, config = project.repo.issues, project.config
    if since:
        found = issues.list("all", since=since, limit=MOST_OPEN)
    else:
        found = issues.list("all", limit=MOST_CLOSED)
        # Numbers are given out in order, so a small newest one means that this was all.
        if not found or found[0].number > MOST_CLOSED:
            found += issues.list("open", limit=MOST_OPEN)
            for label in titles.flaky_labels(issues.labels(), config)[:MOST_LABELS]:
                found += issues.list("closed", [label], limit=MOST_CLOSED)
    return {
        issue.number: OldIssue(number=issue.number, title=issue.title, open=issue.state == "open")
        if titles.is_about_a_test(issue.title, issue.labels, config)
        else None
        for issue in found
    }


def known_tests(history: History) -> frozenset[str]:
    return frozenset[str]().union(*{suite.ran for suite in history.index.suite.lists})


class Matcher:
    def __init__(
        self, project: RepoView, issues: Sequence[OldIssue], known: Collection[str]
    ) -> None:
        """Prepare to match tests to `issues`, which come newest first.

        `known` are the keys of the tests that CI runs.
        """
        self._project, self._issues, self._known = project, issues, known

    def match(self, target: Target, kind: str, taken: Collection[int] = ()) -> Match | None:
        """Return the best of the issues about this test, apart from those `taken`."""
        by_skip = self._named_by_its_skip(target)
        by_title = [issue for issue in self._titled(target) if issue.number != by_skip]
        numbers = [
            *filter(None, [by_skip]),
            *[issue.number for issue in reversed(by_title) if issue.open],
            *[issue.number for issue in by_title if not issue.open],
        ]
        wanted = [number for number in numbers if number not in taken][:MOST_EXAMINED]
        issues = list(filter(None, map(self._fetch, wanted)))
        for issue in issues:
            if issue.state == "open" and not issue.locked and self._is_vouched_for(issue, by_skip):
                return Match(Use.ADOPT, issue)
        closed = [issue for issue in issues if issue.state == "closed"]
        last = max(closed, key=lambda issue: issue.closed_at or issue.updated_at, default=None)
        if last and self._was_dismissed(last, kind, by_skip):
            return Match(Use.RESPECT, last)
        return Match(Use.LINK, issues[0]) if issues else None

    def _named_by_its_skip(self, target: Target) -> int | None:
        try:
            source = self._project.source
            finding = inspect(source, target) if source else None
        except REFUSALS:
            return None
        if not finding or not finding.skip or finding.moved_to:
            return None
        number = self._project.issue_named_by(finding.skip)
        # A skip for a missing feature names an issue too, which is not about this failure.
        is_topical = finding.skip.flaky or any(issue.number == number for issue in self._issues)
        return number if is_topical else None

    def _titled(self, target: Target) -> list[OldIssue]:
        mentions = [
            (issue, mention)
            for issue in self._issues
            if (mention := titles.mention_of(target.test, issue.title))
            and titles.singles_out(mention, target.test, self._known)
        ]
        in_doubt = any(mention.is_bare for _, mention in mentions) and self._has_namesake(target)
        return [issue for issue, mention in mentions if not (mention.is_bare and in_doubt)]

    def _has_namesake(self, target: Target) -> bool:
        """Return whether two tests in the source share its name.

        CI omits skipped and dot-only tests.
        """
        try:
            if source := self._project.source:
                locate(Files(source), Target(short_name(target.test), target.framework))
        except CannotMark as refusal:
            return refusal.reason is Reason.AMBIGUOUS
        except (BadInput, *REFUSALS):
            pass
        return False

    def _fetch(self, number: int) -> Issue | None:
        try:
            issue = self._project.repo.issues.get(number)
        except REFUSALS:
            return None
        is_own = issue.author == self._project.own_login and section_of(issue.body)
        return None if issue.is_pull or is_own else issue

    def _is_vouched_for(self, issue: Issue, by_skip: int | None) -> bool:
        """Return whether the project backs `issue`.

        If its author closes it, see `closed_by_stranger`.
        """
        labelled = titles.flaky_labels(issue.labels, self._project.config)
        if issue.number == by_skip or labelled or issue.assignees:
            return True
        return issue.author.endswith("[bot]") or self._is_maintainer(issue.author)

    def _was_dismissed(self, issue: Issue, kind: str, by_skip: int | None) -> bool:
        if issue.state_reason != "not_planned" or not self._is_maintainer(issue.closed_by):
            return False
        if kind == "broken" and titles.calls_it_flaky(issue.title):
            return False
        if issue.number == by_skip or self._is_maintainer(issue.author):
            return True
        # Its author can give any rejected issue the title of a test that they want ignored.
        return not self._project.repo.issues.renamed_since_closing(issue.number)

    def _is_maintainer(self, login: str) -> bool:
        try:
            return is_maintainer(self._project.repo, login)
        except Forbidden:  # a personal token may ask only where it can push
            return False
