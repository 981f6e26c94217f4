"""A commit's files for bot/markers, read through GitHub as they are needed."""

from collections.abc import Collection, Sequence
from functools import cached_property

from bot.github.repo import Repo
from bot.markers.values import Source, Target
from bot.store.tables.tests import Test


class CommitSource:
    def __init__(self, repo: Repo, commit: str) -> None:
        self.commit = commit
        self._repo = repo
        self._read: dict[str, bytes] = {}

    @cached_property
    def blobs(self) -> dict[str, str]:
        """Each file's blob, which changes when its content does. Links are left out."""
        entries = self._repo.git.tree(self.commit)
        return {entry.path: entry.sha for entry in entries if entry.mode != "120000"}

    def changed_since(self, commit: str) -> list[str]:
        """The files here that are new or different."""
        return [p for p in self._repo.git.changed_paths(commit, self.commit) if p in self.blobs]

    def paths(self) -> Sequence[str]:
        return list(self.blobs)

    def read(self, path: str) -> bytes:
        if path not in self._read:
            self._read[path] = self._repo.git.blob(self.blobs[path])
        return self._read[path]


class View:
    """A source with some files changed or left out. It notes which were read."""

    def __init__(self, source: Source, only: Collection[str] | None = None) -> None:
        self.edits: dict[str, bytes] = {}
        self.opened: set[str] = set()
        self._source = source
        self._only = only

    def paths(self) -> Sequence[str]:
        return [p for p in self._source.paths() if self._only is None or p in self._only]

    def read(self, path: str) -> bytes:
        self.opened.add(path)
        return self.edits[path] if path in self.edits else self._source.read(path)


def target_of(test: Test) -> Target:
    return Target(test.name, test.framework, test.path)
