"""Parse `node --test` output in a CI log into test results. Its TAP form goes through tap.py."""

import re
from dataclasses import dataclass, field

from bot.model.results import Outcome
from bot.reports.logs.console import Line, on
from bot.reports.logs.gathering import Gathering
from bot.reports.logs.log import Log
from bot.reports.paths import relative, script_in
from bot.reports.transcript import Transcript

CANCELLED = "test did not finish before its parent and was cancelled"

_TOOK = r" \((?P<ms>\d+(?:\.\d+)?)ms\)"
_NOTE = r"(?: # (?P<note>.*))?$"
_SCRIPT = re.compile(r"(?>\S*?[/\\])\S*\.[cm]?[jt]sx?")


@dataclass(slots=True)
class Branch:
    """A test, or a describe block, which is reported after all that it holds."""

    titles: list[str]
    outcome: Outcome
    is_parent: bool
    seconds: float | None = None
    file: str | None = None
    detail: Transcript = field(default_factory=Transcript)


class Tree(Gathering):
    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self.titles: list[str] = []  # of the blocks that are open
        self.branches: list[Branch] = []

    def enter(self, depth: int, title: str) -> None:
        self.titles[min(depth, 50) :] = [title]

    def leave(self, depth: int, title: str, outcome: Outcome) -> Branch:
        titles = [*self.titles[:depth], title]
        is_parent = bool(self.branches) and len(self.branches[-1].titles) > len(titles)
        self.branches.append(branch := Branch(titles, outcome, is_parent))
        self.log.listen(branch.detail if outcome is Outcome.FAILED else None)
        return branch

    def note_leaves(self) -> None:
        """Record each test. Record a block only if it has an error of its own, as in a hook."""
        for branch in self.branches:
            text = branch.detail.text()
            has_error = text.strip() and not re.search(r"\d subtests? failed", text)
            if branch.is_parent and not (branch.outcome is Outcome.FAILED and has_error):
                continue
            outcome = Outcome.SKIPPED if CANCELLED in text else branch.outcome
            place = re.search(r"^ *location: '(.*):\d+:\d+'$", text, re.MULTILINE)
            file = branch.file or (relative(place[1]) if place else script_in(text))
            entry = self.note(None, node_id(branch.titles), outcome, file)
            entry.seconds = branch.seconds
            entry.errors = [branch.detail] * (outcome is Outcome.FAILED)


class NodeSpec(Tree):
    FRAMEWORK = "node"

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self.awaiting_errors: dict[
            tuple[str, float | None], Branch
        ] = {}  # failures, by title and time
        self.in_recap = False
        self.file: str | None = None

    @on(r"(?P<indent> *+)▶ (?P<title>.+)")
    def block_began(self, line: Line) -> bool:
        if not (ended := re.fullmatch(rf"(?P<title>.*){_TOOK}", line["title"])):
            self.enter(len(line["indent"]) // 2, line["title"])
        elif self.is_open:  # before Node 20.13
            self.leave(len(line["indent"]) // 2, ended["title"], Outcome.PASSED)
        return self.is_open

    @on(rf"(?P<indent> *+)(?P<mark>[✔✖﹣⚠]) (?P<title>.+?) \((?P<ms>\d+\.\d+)ms\){_NOTE}")
    @on(rf"(?P<indent> *+)(?P<mark>[✔✖﹣⚠]) (?P<title>.+?)(?:{_TOOK})?{_NOTE}", later=True)
    def test_ended(self, line: Line) -> bool:
        title, seconds = line["title"], float(line["ms"]) / 1000 if line["ms"] else None
        if title == "failing tests:" and self.totals:
            self.in_recap = True
        elif self.in_recap and (branch := self.awaiting_errors.pop((title, seconds), None)):
            branch.file, branch.detail = self.file, self.log.listen(Transcript())
        elif self.in_recap and (line["note"] or not seconds):
            self.log.listen()
        elif self.is_open or "." in (line["ms"] or ""):
            self.add(line, title, seconds)
        else:
            return False
        return True

    def add(self, line: Line, title: str, seconds: float | None) -> None:
        if not self.is_open:
            titles = self.titles
            self.begin()
            self.titles = titles
        outcome = Outcome.FAILED if line["mark"] == "✖" else Outcome.PASSED
        if line["note"] or line["mark"] in "﹣⚠":
            outcome = Outcome.SKIPPED
        branch = self.leave(len(line["indent"]) // 2, title, outcome)
        branch.seconds = seconds
        if outcome is Outcome.FAILED:
            self.awaiting_errors[title, seconds] = branch

    @on(r"\u2139 (?P<word>tests|duration_ms) \d", later=True)
    def counted(self, line: Line) -> bool:
        self.log.listen()
        if line["word"] == "duration_ms" and self.is_open:
            self.count(0, 0)  # it names every test
            self.log.counted(0)  # its own count takes in a failed test's parents
        return True

    @on(r"test at (?:file://)?(?P<file>.+):\d+:\d+$", later=True)
    def located(self, line: Line) -> bool:
        self.file = relative(line["file"])
        return self.in_recap

    def finish_entries(self) -> None:
        self.note_leaves()
        self.titles, self.branches, self.awaiting_errors = [], [], {}
        self.in_recap, self.file = False, None


def node_id(titles: list[str]) -> str:
    """Join a test's titles into its id.

    A file is named only if it failed to load, or by Node 18, which puts it around its tests.
    """
    if _SCRIPT.fullmatch(titles[0]):
        titles = titles[1:] or [relative(titles[0])]
    return " > ".join(titles)
