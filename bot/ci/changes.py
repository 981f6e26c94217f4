"""Compare commits on GitHub to find whether a test was added, edited, removed or fixed."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from typing import ParamSpec, TypeVar

from bot.ci.sandbox import Stopped, run_limited
from bot.github.errors import NotFound, Rejected, TooLarge
from bot.github.git import Git
from bot.markers.blocks import edits_test, has_test, line_after_edit, tests_in
from bot.markers.files import may_hold_tests
from bot.model.edits import SuiteEdits
from bot.model.names import short_name
from bot.model.runs import Failure
from bot.triage.episodes import Episode

MOST_FILES = 3  # that may be the test's, and are read
MOST_COMPARED = 30  # changed files that may hold tests, and are read
MOST_LINES = 10_000  # of a file in which a line is followed

P = ParamSpec("P")
T = TypeVar("T")


class Changes:
    """Compares the commits of one repository, fetching each comparison and file once."""

    def __init__(self, git: Git) -> None:
        self._git, self._file = git, cache(git.file)
        self.paths = cache(git.changed_paths)

    def mended(self, test: str, episode: Episode) -> bool:
        """Return whether a revert or an edit to the test came between failure and next pass."""
        record, good, before = episode.records[0], episode.next_good, episode.last_good
        if good is None or good.origin.code == record.origin.code:
            return False
        bad, after = record.origin.commit, good.origin.commit
        with suppress(NotFound, Rejected, TooLarge):
            return self.edited(record.failures[test][0], bad, after) or (
                before is not None and self._reverted(before.origin.commit, bad, after)
            )
        return False

    def edited(self, failure: Failure, base: str, head: str, helpers_too: bool = True) -> bool:
        name = short_name(failure.case)
        return any(
            _limited(
                edits_test,
                self._file(path, base) or b"",
                self._file(path, head) or b"",
                name,
                helpers_too,
            )
            for path in homes_of(failure, self.paths(base, head))
        )

    def added(self, failure: Failure, base: str, head: str) -> bool:
        name = short_name(failure.case)
        with suppress(NotFound, Rejected, TooLarge):
            return any(
                _limited(has_test, self._file(path, head) or b"", name)
                and not _limited(has_test, self._file(path, base) or b"", name)
                for path in homes_of(failure, self.paths(base, head))
            )
        return False

    def suite_edits(self, base: str, head: str, paths: Iterable[str]) -> SuiteEdits:
        """Return which tests these files gain and lose between two commits."""
        files = sorted(filter(may_hold_tests, paths))
        added, emptied = {}, []
        removed, skipped, kept = list[str](), list[str](), list[str]()
        for path in files[:MOST_COMPARED]:
            old, new = (dict(tests_in(self._file(path, at) or b"")) for at in (base, head))
            unmarked = min(old.values(), default=0)  # a new test with more markers may not run
            if names := [name for name in new if name not in old and new[name] <= unmarked]:
                added[path] = tuple(names)
            removed += [name for name in old if name not in new]
            skipped += [name for name in old if new.get(name, 0) > old[name]]
            kept += [name for name in old if name in new]
            if not new and (old or self._file(path, head) is None):
                emptied.append(path)
        return SuiteEdits(
            base=base,
            added=added,
            removed=tuple(removed),
            skipped=tuple(skipped),
            kept=tuple(kept),
            emptied=tuple(emptied),
            is_complete=len(files) <= MOST_COMPARED,
        )

    def moved_line(self, path: str, line: int, base: str, head: str) -> int | None:
        """Return where a line of `base` is at `head`: 0 if it is gone, None if a file is."""
        old, new = self._file(path, base), self._file(path, head)
        if old is None or new is None or max(old.count(b"\n"), new.count(b"\n")) > MOST_LINES:
            return None
        return _limited(line_after_edit, old, new, line)

    def _reverted(self, good: str, bad: str, after: str) -> bool:
        twice = set(self.paths(bad, after)).intersection(self.paths(good, bad))
        if not twice:
            return False
        restored = twice - set(self.paths(good, after))
        return bool(restored or re.match(r"(?i)revert\b", self._git.commit(after).message))


def _limited(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Call a source parser in the sandbox, and raise TooLarge if it passes a limit."""
    try:
        return run_limited(function, *args, **kwargs)
    except Stopped as error:
        raise TooLarge(f"a changed source file is not read: {error}") from None


def homes_of(failure: Failure, paths: Iterable[str]) -> list[str]:
    """Return the paths that may define the failed test, up to `MOST_FILES`."""
    file, key = (failure.file or "").replace("\\", "/"), f".{failure.test}."
    container = failure.case.partition("::")[0].replace("/", ".")

    def is_home(path: str) -> bool:
        if file and (f"/{path}".endswith(f"/{file}") or file.endswith(f"/{path}")):
            return True
        folder, _, name = path.rpartition("/")
        if name.endswith("_test.go"):  # an id names only the package
            return container.endswith(folder.replace("/", "."))
        stem, parent = name.rpartition(".")[0], folder.rpartition("/")[2]
        is_named = key.startswith(f".{stem}.") or f".{parent}.{stem}." in key
        return may_hold_tests(path) and is_named and not failure.package

    return list(filter(is_home, paths))[:MOST_FILES]
