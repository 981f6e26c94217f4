"""What the code under test changes: from what is stored of its pull request, or from GitHub."""

from functools import cached_property

from bot.ci.changes import Changes, homes_of
from bot.github.errors import GitHubError, NotFound
from bot.github.repo import Repo
from bot.jobs.context import Bot
from bot.model.edits import SuiteEdits
from bot.model.runs import Failure, Origin, Trust
from bot.model.tracebacks import Frame
from bot.store.tables.excuses import PullEdits
from bot.store.tables.repositories import Repository
from bot.triage.excuses import CodeChange


class ChangeOnGitHub(CodeChange):
    """Where GitHub refuses to say, each answer is the one that keeps the run red."""

    def __init__(
        self, bot: Bot, repository: Repository, origin: Origin, stored: PullEdits | None
    ) -> None:
        self._bot, self._repository, self._origin, self._stored = bot, repository, origin, stored

    def edits(self, failure: Failure) -> bool:
        if self._origin.trust is Trust.DEFAULT:
            return False
        if stored := self._stored:
            return bool(homes_of(failure, stored.paths)) and failure.test not in stored.untouched
        try:
            return self._changes.edited(failure, *self._ends)
        except GitHubError:
            return True

    def own(self, commit: str) -> SuiteEdits:
        if self._stored and self._stored.tests:
            return self._stored.tests
        if self._origin.trust is Trust.DEFAULT:
            return self.since(commit)
        try:
            return self._changes.suite_edits(*self._ends, self._changes.paths(*self._ends))
        except GitHubError:
            return SuiteEdits(is_complete=False)

    def since(self, commit: str) -> SuiteEdits:
        if commit == self._origin.commit:
            return SuiteEdits()
        if self._stored and self._stored.tests and self._stored.tests.base == commit:
            return self._stored.tests
        try:
            return self._changes.suite_edits(commit, self._tested, self._differing(commit))
        except GitHubError:
            return SuiteEdits(is_complete=False)

    def same_line(self, commit: str, then: Frame, now: Frame, failure: Failure) -> bool | None:
        if commit == self._origin.commit:
            return False
        try:
            paths = [path for path in self._differing(commit) if _may_be(path, now, failure)]
            if not paths and failure.file and failure.file.endswith(now.file_name):
                paths = [failure.file]  # it has not changed, if it is there
            if len(paths) != 1:
                return None
            line = self._changes.moved_line(paths[0], then.line, commit, self._tested)
        except GitHubError:
            return None
        return None if line is None else line == now.line

    def _differing(self, commit: str) -> set[str]:
        """Return the paths that either side has changed since the two parted."""
        paths = self._changes.paths
        return {*paths(commit, self._tested), *paths(self._tested, commit)}

    @cached_property
    def _repo(self) -> Repo:
        return self._bot.repo(self._repository)

    @cached_property
    def _changes(self) -> Changes:
        return Changes(self._repo.git)

    @cached_property
    def _tested(self) -> str:
        """The commit that was tested, or else its head: GitHub lacks a merge that CI made."""
        origin = self._origin
        try:
            return self._repo.git.commit(origin.commit).sha if origin.head else origin.commit
        except NotFound:
            return origin.head

    @cached_property
    def _ends(self) -> tuple[str, str]:
        """The change's base and head."""
        origin = self._origin
        if origin.pull_request and not origin.in_queue:
            pull = self._repo.pulls.get(origin.pull_request)
            return pull.base, origin.head or pull.head
        base = origin.base or origin.target or self._repository.default_branch
        return base, origin.commit if origin.in_queue else origin.head or origin.commit


def _may_be(path: str, frame: Frame, failure: Failure) -> bool:
    """Go and the JVM print a file's name alone, so the test's package has to tell the folder."""
    folder, _, name = path.rpartition("/")
    if "/" in frame.file or name != frame.file:
        return f"/{frame.file}".endswith(f"/{path}") or path.endswith(f"/{frame.file}")
    owner = f".{frame.function or failure.test}"
    return not folder or f".{folder.rpartition('/')[2]}." in owner
