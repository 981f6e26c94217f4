"""Finds the tests that a pull request changes, with its source files parsed in the sandbox.

tree-sitter needs quadratic time to recover from some syntax errors, and cannot be interrupted.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bot.ci.sandbox import Stopped, run_limited
from bot.markers.changed_tests import ChangedTests, changed_tests
from bot.markers.files import Files
from bot.markers.values import Source


class _NotFetched(Exception):
    """The child needs the file at this path, such as a config, and only the parent can fetch it."""


@dataclass
class _FetchedSource:
    all_paths: Sequence[str]
    contents: dict[str, bytes]

    def paths(self) -> Sequence[str]:
        return self.all_paths

    def read(self, path: str) -> bytes:
        if path not in self.contents:
            raise _NotFetched(path)
        return self.contents[path]


def changed_tests_limited(
    source: Source, paths: Sequence[str], before: Callable[[str], bytes]
) -> ChangedTests:
    """Find the changed tests, parsing the files in the sandbox.

    `paths` are the test files that changed, and `before` gives their old contents.
    """
    present = set(source.paths())
    contents = {path: source.read(path) for path in paths if path in present}
    fetched, old = _FetchedSource(source.paths(), contents), {path: before(path) for path in paths}
    while True:
        try:
            return run_limited(_compare, fetched, old)
        except _NotFetched as needed:
            contents[str(needed)] = source.read(str(needed))
        except Stopped as error:
            return ChangedTests(unread=[f"the change to the test files is not read: {error}"])


def _compare(source: Source, old: dict[str, bytes]) -> ChangedTests:
    return changed_tests(Files(source), old, old.__getitem__)
