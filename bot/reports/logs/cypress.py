"""Parse Cypress output in a CI log into test results.

Cypress prints Mocha's `spec` report for each file, and a line for each retried attempt.
"""

import re
from collections.abc import Hashable

from bot.model.results import Outcome
from bot.reports.limits import MAX_RESULTS
from bot.reports.logs.console import Line, on
from bot.reports.logs.gathering import Entry
from bot.reports.logs.log import Log
from bot.reports.logs.mocha import Mocha

_SCRIPT = re.compile(r"\.[cm]?[jt]sx?\Z")


class Cypress(Mocha):
    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self.file: str | None = None
        self.retried: dict[str, int] = {}  # failed attempts, by full title

    @on(r"  Running:  (?P<file>\S++(?: \S++)*+) ++\(\d{1,9} of \d{1,9}\)")
    def file_began(self, line: Line) -> bool:
        self.close()
        self.framework, self.retried = "cypress", {}
        # A long name goes on in the next line.
        self.file = line["file"].replace("\\", "/") if _SCRIPT.search(line["file"]) else None
        return True

    @on(r"  \(Run Finished\)", later=True)
    def run_ended(self, line: Line) -> bool:
        self.close()
        self.framework, self.file, self.retried = "mocha", None, {}
        return True

    @on(
        r"(?P<indent>(?:  )++)(?:(?P<tick>[✔✓√])|[✖\xd7])? ?"
        r"\(Attempt (?P<number>\d{1,4}) of (?P<most>\d{1,4})\) (?P<title>.+)"
    )
    def attempt_ended(self, line: Line) -> bool:
        """Count a failed attempt that is retried.

        Only experimental strategies tick an attempt. The last one gets a result of its own.
        """
        self.read_suites(len(line["indent"]) // 2)
        self.framework = "cypress"
        is_retried = not line["tick"] and line["number"] != line["most"]
        if is_retried and len(self.retried) < MAX_RESULTS:
            test = " ".join([*self.suites, line["title"].rstrip()])
            self.retried[test] = self.retried.get(test, 0) + 1
        return True

    def note(self, key: Hashable, test: str, outcome: Outcome, file: str | None = None) -> Entry:
        """Record a test's outcome, with the failed attempts before a pass.

        A retried attempt has no error in the log, so a red test keeps only its last.
        """
        entry = super().note(key, test, outcome, self.file or file)
        if outcome is Outcome.PASSED and (attempts := self.retried.pop(test, 0)):
            entry.error(attempts - 1)
        return entry
