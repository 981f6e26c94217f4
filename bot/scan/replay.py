"""Replay runs through the server's own triage and lifecycle, in memory, and collect the issues."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from bot.config.repository import Config
from bot.errors import RetryLater
from bot.github.errors import GitHubError
from bot.jobs.issues import text
from bot.jobs.issues.text import IssueLinks, Subject
from bot.lifecycle.decide import (
    Judgement,
    as_waiting,
    issue_to_reopen,
    judge,
)
from bot.lifecycle.issue_limits import next_issues
from bot.lifecycle.machine import step, wants_open_issue
from bot.model.names import without_case
from bot.model.results import Report
from bot.model.runs import Origin, Run
from bot.model.standing import Event, FailureRecord, Standing, State
from bot.reports.paths import relative
from bot.triage.facts import to_run
from bot.triage.history import History
from bot.triage.packages import Packages, with_namesakes

if TYPE_CHECKING:  # a scan of files loads no GitHub client
    from bot.ci.changes import Changes


@dataclass
class ScannedIssue:
    """An issue that the bot would open."""

    kind: str  # flaky, broken or incident
    tests: list[str]  # the accused, by id
    title: str = ""
    body: str = ""
    open: bool = True
    keys: list[str] = field(default_factory=list)
    signatures: tuple[str, ...] = ()
    evidence: str = ""


class Scan:
    """A replay of runs. It shows every issue, since the limits on new issues only delay them."""

    def __init__(
        self, config: Config, links: IssueLinks | None = None, changes: "Changes | None" = None
    ) -> None:
        self._changes = changes  # None offline
        self._files: set[str] = set()
        self._packages = Packages(())
        self.config = config
        self.links = links or IssueLinks()
        self.history = History(config.triage)
        self.runs = 0
        self._tests: dict[str, Subject] = {}
        self._issues: list[tuple[datetime, ScannedIssue]] = []
        self._issue_of: dict[str, ScannedIssue] = {}

    def add_report(self, origin: Origin, report: Report) -> None:
        """Offline, only the folders that logs name can show that two tests are namesakes."""
        if new := set(_files_in(report)) - self._files:
            self._files |= new
            self._packages = Packages(with_namesakes(self._files))
        self.add(to_run(origin, self._packages.qualify(report, origin.job)))

    def add(self, run: Run) -> None:
        self.history.add(run)
        affected = sorted(self.history.affected_by(run))
        self._look_for_mends(affected)
        self.runs += 1
        now = run.origin.finished_at
        judged = {key: self._reconsider(key, now) for key in affected}
        waiting = [
            as_waiting(self.history, key, self._tests[key].standing)
            for key in judged
            if key in self._tests
            and key not in self._issue_of
            and wants_open_issue(self._tests[key].standing)
        ]
        unlimited = self.config.issues.model_copy(
            update=dict.fromkeys(("per_run", "per_day"), len(waiting))
        )
        for group in next_issues(waiting, 0, 0, unlimited):
            shared = (self._issue_of.get(key) for key in group[0].companions)
            issue = next((one for one in shared if one and one.kind == group[0].kind), None)
            if issue is None:
                self._issues.append((now, issue := ScannedIssue(group[0].kind, [])))
            for one in group:
                issue.keys.append(one.test)
                self._issue_of[one.test] = issue
        for key in judged.keys() & self._issue_of.keys():
            issue = self._issue_of[key]
            signatures = issue.signatures + judged[key].signatures_for(issue.kind)
            issue.signatures = tuple(dict.fromkeys(signatures))
            if issue.kind == "broken":
                self._write(issue)  # now, since its evidence is gone once the test is mended

    def _look_for_mends(self, keys: list[str]) -> None:
        for key in keys:
            for episode in self.history.unasked_mends(key) if self._changes else ():
                run = episode.records[0].run
                with suppress(GitHubError, RetryLater):
                    mended = bool(self._changes and self._changes.mended(key, episode))
                    self.history.add(replace(run, mended={**run.mended, key: mended}))

    def _reconsider(self, key: str, now: datetime) -> Judgement:
        test = self._tests.get(key) or Subject(
            key=key, name=key, standing=Standing(), record=FailureRecord()
        )
        # Offline nobody closes an issue or merges a skip, so no failure can predate a fix.
        found = judge(
            self.history, key, test.standing, test.record, self.config, now, lambda *_: True
        )
        if found.latest is None or (key not in self._tests and found.events == [Event.CLEARED]):
            return found
        standing = test.standing
        for event in found.events:
            before, standing = standing, step(standing, event, now)
            if before.state == State.FIXED != standing.state:
                self._issue_of.pop(key, None)
                past = (issue for _, issue in reversed(self._issues) if key in issue.keys)
                if earlier := issue_to_reopen(past, found):
                    self._issue_of[key] = earlier
        name = without_case(found.latest.case)
        test = replace(test, name=name, framework=found.latest.framework)
        self._tests[key] = replace(test, standing=standing, record=found.record)
        return found

    def _write(self, issue: ScannedIssue) -> None:
        tests = [self._tests[key] for key in issue.keys]
        issue.evidence = text.evidence_of(self.history, tests, self.links) or issue.evidence

    def issues(self) -> list[ScannedIssue]:
        """Every issue that would have been opened, in order, each as it would read now."""
        names: Counter[str] = Counter()
        for _, issue in self._issues:
            tests = [self._tests[key] for key in issue.keys]
            held = [test for test in tests if self._issue_of.get(test.key) is issue]
            if self._issue_of.get(tests[0].key) is issue:
                self._write(issue)
            issue.tests = [test.name for test in tests]
            issue.open = any(wants_open_issue(test.standing) for test in held)
            issue.title = text.title_of(issue.kind, tests)
            names[issue.title] += 1
            if names[issue.title] > 1:
                issue.title = text.title_of(issue.kind, tests, ambiguous=True)
            over = [replace(tests[0], standing=Standing(state=State.FIXED))]
            outlooks = [text.outlook_of(self.history, t, self.config) for t in held or over]
            issue.body = text.body_of(issue.evidence, outlooks[:10], self.config, self.links)
        incidents = [
            (
                incident.runs[0].finished_at + timedelta.resolution,
                ScannedIssue(
                    "incident",
                    [],
                    *text.incident_text(incident, self.links),
                    open=incident.over_at is None,
                ),
            )
            for incident in self.history.incidents()
        ]
        return [issue for _, issue in sorted(self._issues + incidents, key=lambda pair: pair[0])]

    def suspects(self) -> list[str]:
        return [test.name for test in self._tests.values() if test.standing.state == State.SUSPECT]


def _files_in(report: Report) -> Iterator[str]:
    """Its test files, from the repository's root."""
    first = next(iter(report.invocations), "")
    for name, invocation in report.invocations.items():
        folder = relative(f"{invocation.folder}/")
        if invocation.folder and not re.match(r"/|\w:", folder):
            named = {one.file for one in report.results if (one.invocation or first) == name}
            yield from (folder + file for file in {*invocation.dots, *named} if file)
