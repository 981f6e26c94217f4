"""Whether a test is among the passes that a log counts and does not name, as pytest's dots."""

from functools import lru_cache
from typing import NamedTuple

from bot.model.results import Ending
from bot.model.runs import Run


class Dots(NamedTuple):
    """What one run says of the tests that it does not name."""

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
        return next((file for file in self.files if _module(file) in f".{test}"), None)

    def marks_of(self, file: str | None) -> str:
        """Empty where they are not known."""
        size = dict(zip(self.files, self.sizes, strict=False)).get(file or "", 0)
        return dict(self.marks).get(file or "", "." * size)

    def cover(self, test: str, failed: "Dots") -> bool:
        """`failed` is of a run in which the test failed. One more skip may be this very test."""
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
    """Whether it went through all of its tests, and left some passes unnamed."""
    complete = run.ending is Ending.FINISHED and not (run.stopped_early or run.trouble)
    return complete and run.unnamed_passes > 0


@lru_cache(maxsize=8192)
def _module(file: str) -> str:
    return "." + file.removesuffix(".py").replace("\\", ".").replace("/", ".") + "."


def _skips(marks: str) -> int:
    return marks.count("s") + marks.count("x")
