"""Define the base class of log parsers that collect a run's results and write them at its end.

It serves runners that print the details of one test in several places.
"""

import re
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field

from bot.model.results import RETRIED, Ending, Kind, Outcome, Result
from bot.reports.failures import set_apart
from bot.reports.limits import MAX_ATTEMPTS, MAX_EXCERPTS, check_count
from bot.reports.logs.console import Console
from bot.reports.logs.log import Log
from bot.reports.runner_errors import error_of
from bot.reports.transcript import Transcript


@dataclass(slots=True, eq=False)
class Entry:
    """One test, with all its attempts."""

    test: str
    outcome: Outcome  # of the last attempt
    file: str | None = None
    seconds: float | None = None
    errors: list[Transcript] = field(default_factory=list)  # one for each failed attempt
    message: str = ""  # in place of what the output says
    kind: Kind | None = None

    def error(self, attempt: int) -> Transcript:
        """Return the output of a failed attempt, counting from 0, and add it if it is new."""
        attempt = min(attempt, MAX_ATTEMPTS)
        self.errors += [Transcript() for _ in range(attempt + 1 - len(self.errors))]
        return self.errors[attempt]


class Gathering(Console):
    """A parser that keeps an `Entry` for each test until the next run, or `close`.

    Some runners print more about their tests after the totals.
    """

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self.entries: dict[Hashable, Entry] = {}
        self.totals: tuple[int, int] | None = None  # passes and skips, once the runner has said
        self.files: dict[str, None] = {}  # that hold the passes which it does not name

    def note(self, key: Hashable, test: str, outcome: Outcome, file: str | None = None) -> Entry:
        """Set the latest outcome of the entry under `key` and return it. None makes a new one."""
        key = len(self.entries) if key is None else key
        entry = self.entries.get(key) or self.entries.setdefault(key, Entry(test, outcome, file))
        entry.outcome = outcome
        self.log.death = None
        check_count(len(self.entries))
        return entry

    def begin(self) -> None:
        self.close()
        self.is_open = True

    def count(self, passes: int, skips: int) -> None:
        self.totals, self.is_open = (passes, skips), False
        self.log.death = None

    def finish_entries(self) -> None:
        """Correct the entries before they are written, and reset this run's state."""

    def close(self) -> None:
        log, death = self.log, self.log.death
        self.finish_entries()
        entries = list(self.entries.values())
        red = {entry.test for entry in entries if entry.errors or entry.outcome is Outcome.FAILED}
        for entry in entries:
            self.write(entry, is_namesake=entry.test in red and not entry.errors)
        if self.totals:
            outcomes = [entry.outcome for entry in entries]
            if (passes := self.totals[0] - outcomes.count(Outcome.PASSED)) > 0:
                log.report.unnamed_passes += passes
                log.report.unnamed_in += tuple(self.files)
            log.report.unnamed_skips += max(self.totals[1] - outcomes.count(Outcome.SKIPPED), 0)
            if not self.SUMS_UP_PARTS:
                log.starts.end(finished=log.report.ending is Ending.FINISHED)
        self.entries, self.totals, self.files, log.death = {}, None, {}, death
        super().close()

    def write(self, entry: Entry, *, is_namesake: bool) -> None:
        is_red = entry.outcome is Outcome.FAILED
        errors = entry.errors or [Transcript()] * is_red
        for n, detail in enumerate(errors if entry.outcome is not Outcome.SKIPPED else (), 1):
            is_last = is_red and n == len(errors)
            failing = self.log.fail(self.result_of(entry, Outcome.FAILED), in_order=False)
            if self.log.failures > MAX_EXCERPTS:
                detail.shrink()
            text = detail.text()
            failing.detail, failing.result.kind = detail, entry.kind
            failing.message = entry.message or error_of(self.framework, text)
            failing.fallback = "Failed" if is_last else RETRIED
        if not is_red:
            self.log.add(result := self.result_of(entry, entry.outcome))
            if is_namesake:
                set_apart(result)

    def result_of(self, entry: Entry, outcome: Outcome) -> Result:
        return Result(
            entry.test, outcome, "", "", (), None, entry.seconds, entry.file, self.framework
        )


def counts_in(text: str) -> Counter[str]:
    """Parse totals such as `2 passed | 1 failed` into a count for each word."""
    return Counter({word: int(n) for n, word in re.findall(r"(\d{1,9}) ([a-z]+)", text)})
