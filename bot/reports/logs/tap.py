"""Parse TAP (Test Anything Protocol) output from Node, Bats and Perl into test results.

Node's subtests are its tests. Any other runner's count as their parent.
"""

import re

from bot.model.results import Outcome
from bot.reports.logs.console import Line, on
from bot.reports.logs.log import Log
from bot.reports.logs.node import Tree


class Tap(Tree):
    FRAMEWORK = "unknown"

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self.number = self.planned = 0
        self.is_node = False

    @property
    def name(self) -> str:
        return "tap"

    @on(r"TAP version 1\d$|1\.\.(?P<count>\d{1,9})(?: #.*)?$")
    def plan(self, line: Line) -> bool:
        if self.is_open and line["count"] and (self.is_node or int(line["count"]) == self.number):
            self.count(0, 0)  # the plan may come last
            self.log.listen()
            return True
        if self.branches:
            self.count(0, 0)
            self.close()
        self.number, self.planned = 0, int(line["count"] or 0)
        self.is_open = line["count"] != "0"
        return True

    @on(r"(?P<indent> *+)# Subtest: (?P<title>.+)", later=True)
    def block_began(self, line: Line) -> bool:
        self.enter(len(line["indent"]) // 4, _unescaped(line["title"]))
        self.log.listen()
        return self.is_open

    @on(r"(?P<indent> *+)(?P<word>ok|not ok) (?P<number>\d{1,9})(?: -)? (?P<title>.+)", later=True)
    def test_ended(self, line: Line) -> bool:
        depth, number = len(line["indent"]) // 4, int(line["number"])
        # Scripts often print the failures again.
        if not self.is_open or (not line["indent"] and number <= self.number and not self.is_node):
            return False
        if line["indent"] and not 0 < depth <= len(self.titles):
            return False
        title, _, directive = line["title"].partition(" # ")
        outcome = Outcome.PASSED if line["word"] == "ok" else Outcome.FAILED
        if re.match(r"skip" if line["word"] == "ok" else r"skip|todo", directive, re.IGNORECASE):
            outcome = Outcome.SKIPPED
        self.leave(depth, title.strip(), outcome)
        self.number = self.number if depth else number
        if not depth and number == self.planned:
            self.count(0, 0)
        return True

    @on(r" ++duration_ms: (?P<ms>\d+(?:\.\d+)?)$", later=True)
    def timed(self, line: Line) -> bool:
        if self.branches and self.titles:  # Node announces every test as a subtest
            self.is_node, self.branches[-1].seconds = True, float(line["ms"]) / 1000
        return False

    def finish_entries(self) -> None:
        self.framework = "node" if self.is_node else "unknown"
        for branch in self.branches:
            if self.is_node:
                branch.titles[-1] = _unescaped(branch.titles[-1])
            elif len(branch.titles) == 1:
                entry = self.note(None, branch.titles[0], branch.outcome)
                entry.errors = [branch.detail] * (branch.outcome is Outcome.FAILED)
        if self.is_node:
            self.note_leaves()
        self.titles, self.branches, self.is_node = [], [], False


def _unescaped(title: str) -> str:
    return re.sub(r"\\([\\#])", r"\1", title)
