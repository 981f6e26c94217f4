"""`flakybot scan OWNER/REPO`: the backfill's work, in memory, with a person's token."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from itertools import groupby

from bot.ci.actions.attempts import collect
from bot.ci.changes import Changes
from bot.ci.namesakes import namesakes_in
from bot.config.reading import MAX_BYTES, PATHS, read_config
from bot.config.repository import Config
from bot.errors import BadInput, RetryLater
from bot.github.budget import Need
from bot.github.errors import GitHubError, NotFound, RateLimited, TooLarge, Unauthorized
from bot.github.repo import with_token
from bot.jobs.issues.existing import Matcher, RepoView, known_tests, list_issues
from bot.jobs.repositories import first_of
from bot.jobs.survey import gaps
from bot.jobs.survey.findings import Findings, tests_found, with_issues
from bot.jobs.survey.old_skips import survey_skips
from bot.jobs.survey.past_runs import past_attempts
from bot.model.runs import Run
from bot.model.survey import Gap, Survey
from bot.scan.scan import Scan
from bot.triage.episodes import Episode
from bot.triage.facts import to_run
from bot.triage.packages import Packages

RESERVE = Need.AWAITED  # calls: for the issues and skips, and for the token's other uses
AT_ONCE = 4
TRIES = 2

Progress = Callable[[int, int], None]  # runs done, of how many


@dataclass
class _Read:
    attempts: int = 0
    runs: list[Run] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def open_repository(
    api_url: str, web_url: str, token: str, name: str, warn: Callable[[str], None]
) -> RepoView:
    named = partial(with_token, api_url, token)
    repo, config = named(name), Config()
    try:
        info = repo.info()
        try:
            config = read_config(first_of(repo, PATHS, MAX_BYTES))
        except (BadInput, TooLarge) as error:
            warn(f"{PATHS[0]} is not valid, so the defaults are used: {error}")
    except Unauthorized:
        raise BadInput(f"GitHub at {api_url} does not accept the token") from None
    except NotFound:
        raise BadInput(f"{name} is neither a path nor a repository that the token sees") from None
    except (GitHubError, RetryLater) as error:
        raise BadInput(str(error)) from None
    return RepoView(repo, info, config, web_url, named)


class Preview:
    """A scan of a repository on GitHub. What cannot be read is a warning; the rest is shown."""

    def __init__(self, project: RepoView, warn: Callable[[str], None]) -> None:
        self._project, self._warn = project, warn
        self._stopped = False
        self._problems: list[str] = []
        self._gaps: list[Gap] = []
        self._changes = Changes(project.repo.git)
        self.scan = Scan(project.config, project.info, project.web_url, self._was_fixed)
        self._packages = Packages(())
        self.read = self.left = 0

    def read_runs(self, now: datetime, days: int, most: int, progress: Progress) -> None:
        project = self._project
        try:
            attempts = past_attempts(project.repo, project.config, now, days, most)
        except RetryLater as error:
            raise BadInput(str(error)) from None
        except GitHubError as error:
            self._gaps.append(Gap("runs_unreadable", (str(error),)))
            return
        with self._at_best("the list of test files"):
            self._packages = Packages(namesakes_in(project.repo.git, project.info.default_branch))
        by_run = [list(group) for _, group in groupby(attempts, key=lambda attempt: attempt[0])]
        runs: list[Run] = []
        pool = ThreadPoolExecutor(AT_ONCE)
        try:
            for done, read in enumerate(pool.map(self._read_run, by_run), 1):
                runs += read.runs
                self._problems += read.problems
                self.read += read.attempts
                progress(done, len(by_run))
        finally:
            pool.shutdown(cancel_futures=True)
        self.left = len(attempts) - self.read
        if self._stopped and not self.read:
            raise BadInput("the token's rate limit is nearly used up, so no run could be read")
        if self._stopped:
            self._warn("the token's rate limit is near, so the oldest runs were not read")
        self.scan.read(sorted(runs, key=lambda run: run.origin.finished_at))

    def _was_fixed(self, key: str, episode: Episode) -> bool | None:
        try:
            return self._changes.mended(key, episode)
        except (GitHubError, RetryLater):
            return None

    def _read_run(self, attempts: Sequence[tuple[int, int]]) -> _Read:
        for _ in range(TRIES):
            self._stopped |= not self._project.repo.has_calls_for(RESERVE)
            if self._stopped:
                return _Read()
            try:
                return self._collect(attempts)
            except RateLimited:
                self._stopped = True
                return _Read()
            except (RetryLater, GitHubError) as error:
                trouble = error
        self._warn(f"run {attempts[0][0]} was left out: {trouble}")
        return _Read()

    def _collect(self, attempts: Sequence[tuple[int, int]]) -> _Read:
        project, read, seen = self._project, _Read(len(attempts)), set[int]()
        for run, attempt in attempts:
            found = collect(
                project.repo,
                project.info,
                run,
                attempt,
                seed_patterns=project.config.seeds,
                seen_artifacts=seen,
            )
            seen.update(found.artifact_ids)
            read.runs += [
                to_run(origin, self._packages.qualify(report, origin.job))
                for origin, report in found.runs
            ]
            read.problems += found.problems
        return read

    def findings(self, days: int) -> Findings:
        project, history = self._project, self.scan.history
        tests = tests_found(history, project.config, self.scan.records())
        missing = self._gaps or gaps.result_gaps(history, self._problems)
        if self.left:  # the runs that were not read may have results
            missing = [gap for gap in missing if gap.kind != "no_results"]
        survey = Survey()
        with self._at_best("the rerun workflow"):
            missing += gaps.workflow_gaps(project.repo, project.config)
        with self._at_best("the skips"):
            survey = survey_skips(project)
        findings = Findings(
            read=self.read,
            left=self.left,
            days=days,
            tests=tests,
            incidents=history.incidents(),
            survey=survey,
            gaps=missing,
        )
        with self._at_best("the issues"):
            if findings.accused:
                listed = sorted(list_issues(project, None).items(), reverse=True)
                matcher = Matcher(project, [one for _, one in listed if one], known_tests(history))
                findings = replace(findings, tests=with_issues(tests, matcher.match))
        return findings

    @contextmanager
    def _at_best(self, what: str) -> Iterator[None]:
        try:
            yield
        except (RetryLater, GitHubError) as error:
            self._warn(f"{what} could not be read: {error}")
