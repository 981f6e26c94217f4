"""Infer that a test passed from a log that counts passes without naming them, as pytest's dots."""

from functools import lru_cache
from typing import NamedTuple

from bot.model.results import Ending
from bot.model.runs import Run


class Dots(NamedTuple):
    """The counts and progress marks of one run's unnamed tests."""

    files: tuple[str, ...]  # empty where it shows none, as with -q or xdist
    sizes: tuple[int, ...]  # each file's number of marks
    marks: tuple[tuple[str, str], ...]  # of the files that printed more than dots
    skips: int
    executed: int

    @classmethod
    def of(cls, run: Run) -> "Dots":
        cases = len(run.failures) - len({failure.test for failure in run.failures})
        executed = run.unnamed_passes + len(run.ran) + cases
        marks = tuple(run.marks.items())
        return cls(run.unnamed_in, run.file_sizes, marks, run.unnamed_skips, executed)

    def file_of(self, test: str) -> str | None:
        return _file_of(self.files, test)

    def marks_of(self, file: str | None) -> str:
        """Return the marks printed for a file, such as `..s.F`, or "" if they are not known."""
        has_size = any(self.sizes) and file in self.files[: len(self.sizes)]
        size = self.sizes[self.files.index(file)] if has_size else 0
        return dict(self.marks).get(file or "", "." * size)

    def ran_whole_file(self, test: str) -> bool:
        """Return whether the test's file ran, with no skip among its marks."""
        return bool(file := self.file_of(test)) and not _skips(self.marks_of(file))

    def ran_as_much_of(self, test: str, other: "Dots") -> bool:
        """Return whether the test's file is known to have had as many tests as in `other`."""
        now, then = (dots.marks_of(dots.file_of(test)) for dots in (self, other))
        return len(now) >= len(then) > 0

    def cover(self, test: str, failed: "Dots") -> bool:
        """Return whether the test passed, going by `failed`, a run in which it failed.

        A skip that `failed` did not have may be this very test, so it shows no pass.
        """
        file = self.file_of(test)
        if self.files and not file:
            return False
        now, then = self.marks_of(file), failed.marks_of(failed.file_of(test))
        if not now:
            return self.skips <= failed.skips or self.executed >= failed.executed
        if len(now) == len(then) and (at := [i for i, mark in enumerate(then) if mark in "FE"]):
            return _skips(now) <= _skips(then) or not any(now[i] in "sx" for i in at)
        if not then:
            return not _skips(now) or self.skips <= failed.skips
        return _skips(now) <= _skips(then) or len(now) - _skips(now) >= len(then) - _skips(then)


def counts_passes(run: Run) -> bool:
    """Return whether the run finished all its tests, and has passes that it does not name."""
    complete = run.ending is Ending.FINISHED and not (run.stopped_early or run.trouble)
    return complete and run.unnamed_passes > 0


@lru_cache(maxsize=8192)
def _file_of(files: tuple[str, ...], test: str) -> str | None:
    return next((file for file in files if dotted(file) in f".{test}"), None)


@lru_cache(maxsize=8192)
def dotted(file: str) -> str:
    """Return a file or package as it stands inside a test's key."""
    return "." + file.removesuffix(".py").replace("\\", ".").replace("/", ".") + "."


def _skips(marks: str) -> int:
    return marks.count("s") + marks.count("x")
