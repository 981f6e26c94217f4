"""Parse Mocha output in a CI log into test results.

Every reporter ends alike, and `spec` also names the passes.
"""

import re

from bot.model.results import Outcome
from bot.reports.limits import MAX_RESULTS
from bot.reports.logs.console import Line, on
from bot.reports.logs.gathering import Gathering
from bot.reports.logs.log import Log
from bot.reports.paths import script_in
from bot.reports.transcript import Transcript

_SLOW = re.compile(r" \(\d+ms\)$")
_OUTPUT = re.compile(
    r"at .*[\d)]$|.*[,{\[]$|[}\]]|['\"]?\w+['\"]?: ['\"\d]"
)  # a stack or an object


class Mocha(Gathering):
    FRAMEWORK = "mocha"

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        # Other tools print ticks too, so these count only once Mocha's totals follow.
        self.passes: list[str] = []
        self.suites: list[str] = []
        self.seen = 0  # where the last line of the tree ended
        self.failures = 0  # that the totals promise
        self.sections: list[Transcript] = []

    @on(r"(?P<indent>(?:  )++)(?:(?P<tick>[✔✓√])|-|(?P<number>\d{1,9})\)) (?P<title>.+)")
    def test_line(self, line: Line) -> bool:
        depth, number = len(line["indent"]) // 2, int(line["number"] or 0)
        if depth == 1 and number == len(self.sections) + 1 <= self.failures:
            self.sections.append(self.log.listen(Transcript()))
            self.log.write(line["title"])
            return True
        if self.totals and (len(self.sections) < self.failures or not line["tick"]):
            return False
        self.read_suites(depth)
        if line["tick"] and len(self.passes) < MAX_RESULTS:
            self.passes.append(" ".join([*self.suites, _SLOW.sub("", line["title"])]))
        return False

    def read_suites(self, depth: int) -> None:
        """Read the enclosing describe blocks from the indented lines above a test."""
        above, self.seen = self.log.lines_since(self.seen), self.log.size
        opened: list[str] = []
        level = depth - 1
        for n in range(len(above) - 1, -1, -1):
            title = above[n].lstrip(" ")
            fits = level and len(above[n]) - len(title) == 2 * level and not _OUTPUT.match(title)
            if fits and (level > 1 or not n or not above[n - 1]):  # the outermost follows a gap
                opened.insert(0, title)
                level -= 1
        self.suites = self.suites[:level] + opened

    @on(r"  (?P<count>\d{1,9}) passing \(\d\w+\)$")
    def passes_counted(self, line: Line) -> bool:
        count, passes = int(line["count"]), self.passes
        self.close()
        for title in passes[-count:] if count else ():
            self.note(None, title, Outcome.PASSED)
        self.count(count, 0)
        self.log.counted(0, ran_to_end=False)  # `--bail` leaves no sign
        self.log.listen()
        return True

    @on(r"  (?P<count>\d{1,9}) (?P<word>pending|failing)$", later=True)
    def others_counted(self, line: Line) -> bool:
        if not self.totals or self.sections:
            return False
        if line["word"] == "failing":
            self.failures = int(line["count"])
            self.log.counted(self.failures)
        else:
            self.count(self.totals[0], int(line["count"]))
        return True

    def finish_entries(self) -> None:
        for section in self.sections:
            text = re.split(r"(?<=[\d)])\n{3}", section.text())[0]
            heading = re.match(r"(?:.*\n(?= {7}))*?.*:$", text, re.MULTILINE)
            end = heading.end() if heading else len(text.partition("\n")[0])
            title = " ".join(part.strip() for part in text[:end].removesuffix(":").split("\n"))
            entry = self.note(None, title, Outcome.FAILED, script_in(text[end:]))
            entry.error(0).add(text[end:])
            entry.errors[0].seeds = section.seeds
        self.passes, self.suites, self.failures, self.sections = [], [], 0, []
