"""Parse Vitest output (the default and `verbose` reporters) in a CI log into test results."""

import re

from bot.model.results import Outcome
from bot.reports.failures import NO_BLOCKS, note_other_error, note_trouble, warn
from bot.reports.logs.console import Line, on
from bot.reports.logs.gathering import Entry, Gathering, counts_in
from bot.reports.logs.log import Log
from bot.reports.runner_errors import error_of
from bot.reports.transcript import Transcript

_OUTCOMES = {"✓": Outcome.PASSED, "\u00d7": Outcome.FAILED}
_MARK = r"(?P<mark>[✓\u00d7↓□\u276f·])"
_PROJECT = r"(?:\|(?P<project>[^|\n]++)\| | (?P<badge>\S.*?)  )?"
_FILE = rf"{_PROJECT}(?P<file>\S+?\.(?:[cm]?[jt]sx?|vue|svelte))(?::\d+:\d+|:\d+)?"
_NOTES = re.compile(
    r"(?:(?<! ) ++(?P<ms>\d{1,9}) ?ms)?(?: \(retry x(?P<retries>\d{1,9})\))?(?: \(repeat x\d+\))?"
    r"(?: \d+ MB heap used)?$"
)


class Vitest(Gathering):
    FRAMEWORK = "vitest"

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self.place = ("", "")  # the project and file whose tests are being listed
        # The default reporter lists a test without its describe blocks.
        self.leaves: list[tuple[tuple[str, str], str, Entry]] = []
        # The full titles of tests with output, by their file and their title's last part.
        self.printers: dict[tuple[str, str], set[str]] = {}
        self.detail = Transcript()  # tests with the same error are named above one copy of it
        self.attempts: dict[Entry, int] = {}
        self.unhandled: Transcript | None = None

    @property
    def holds_the_log(self) -> bool:
        return self.is_open

    @on(r" RUN  v\d+\.\d+\.\d")
    def began(self, line: Line) -> bool:
        self.begin()
        return True

    @on(rf" {_MARK} {_FILE} +\(\d+ tests?\b")
    def file_ended(self, line: Line) -> bool:
        self.is_open, self.place = True, _place(line)
        self.files[line["file"]] = None
        self.log.listen()
        return True

    @on(rf" {_MARK} {_FILE} > (?P<title>.+)")
    @on(rf" {{3}}{_MARK} {_FILE} > (?P<title>.+)", later=True)
    def test_ended(self, line: Line) -> bool:
        self.is_open = True
        title, listed = _listed(line["mark"].replace("\u276f", "\u00d7"), line["title"])
        key = (*_place(line), title)
        is_namesake = key in self.entries
        if is_namesake and listed.outcome is Outcome.FAILED:  # its error will come by this key
            self.entries[len(self.entries)] = self.entries.pop(key)
        entry = self.note(None if key in self.entries else key, _id(key), listed.outcome, key[1])
        entry.seconds, entry.errors = listed.seconds, listed.errors
        return True

    @on(r" {3,}+(?P<mark>[✓\u00d7]) (?P<title>.+)", later=True)
    def leaf_ended(self, line: Line) -> bool:
        if not (self.is_open and self.place[1]):
            return False
        title, entry = _listed(line["mark"], line["title"])
        if line.start("mark") == 3:  # at the top of its file, or with all its blocks before it
            key = (*self.place, title)
            entry.test, entry.file = _id(key), key[1]
            self.entries[len(self.entries) if key in self.entries else key] = entry
        elif entry.errors:
            self.leaves.append((self.place, title, entry))
        return True

    @on(r"std(?:out|err) \| (?P<file>\S+) > (?P<title>.+)", later=True)
    def test_printed(self, line: Line) -> bool:
        if len(self.printers) < 20_000:
            key = line["file"], line["title"].rpartition(" > ")[2]
            self.printers.setdefault(key, set()).add(line["title"])
        return False

    @on(rf" FAIL  (?>{_FILE} (?=[>\[] ))(?:> (?P<title>.+)|\[ .* \])$")
    def failure_began(self, line: Line) -> bool:
        self.is_open, self.place = True, ("", "")
        key = (*_place(line), line["title"] or "")
        entry = self.note(key, _id(key), Outcome.FAILED, line["file"])
        if self.detail.size or self.log.sink is not self.detail:
            self.detail = self.log.listen(Transcript())
        if entry not in self.attempts:  # a later telling is of a retry, or of a soft assertion
            self.attempts[entry] = max(len(entry.errors), 1)
            entry.errors = [self.detail]
        return True

    @on(r"⎯++(?: (?P<title>[\w ]+?) ⎯+|\[\d+/\d+\]⎯*)?$", later=True)
    def rule(self, line: Line) -> bool:
        self.log.listen()
        if re.fullmatch(r"Un(?:handled|caught) (?:Error|Rejection|Exception)", line["title"] or ""):
            self.unhandled = self.unhandled or self.log.listen(Transcript())
        return self.is_open

    @on(r" {6}Tests  (?P<counts>\d+ [a-z].*\(\d+\)|no tests)$")
    def finished(self, line: Line) -> bool:
        counts = counts_in(line["counts"])
        self.count(counts["passed"], counts["skipped"] + counts["todo"])
        self.log.counted(counts["failed"])
        self.files_counted(line)
        self.close()
        self.log.listen()
        return True

    @on(r" Test Files  (?P<counts>\d++ [a-z].*+)", later=True)
    def files_counted(self, line: Line) -> bool:
        """Detect an early stop: with `--bail`, the counts do not add up to the total."""
        parts, _, total = line["counts"].rstrip(")").rpartition("(")
        if total.isdecimal() and counts_in(parts).total() < int(total[:9]):
            self.log.report.stopped_early = True
        return False

    @on(r" *+(?:Type )?Errors  (?P<words>[1-9]\d*+ (?:error|failed).*+)", later=True)
    @on(r"(?P<words>ERROR: Coverage for .*+)", later=True)
    def failed_otherwise(self, line: Line) -> bool:
        note_other_error(self.log.report, f"Vitest's summary has {line['words']}")
        return False

    def finish_entries(self) -> None:
        named: dict[tuple[str, str, str], list[Entry]] = {}
        for key, entry in self.entries.items() if self.leaves else ():
            if isinstance(key, tuple) and entry in self.attempts:
                named.setdefault((*key[:2], key[2].rpartition(" > ")[2]), []).append(entry)
        for place, title, leaf in self.leaves:
            twins = named.get((*place, title.rpartition(" > ")[2]))
            if leaf.outcome is Outcome.FAILED and twins:
                twin = twins.pop(0)
                twin.seconds, self.attempts[twin] = leaf.seconds, len(leaf.errors)
            else:
                self.add_leaf(place[1], title, leaf)
        for entry, attempts in self.attempts.items():
            entry.errors *= attempts
        if self.unhandled:
            note = note_other_error if self.attempts else note_trouble
            cause = error_of("vitest", self.unhandled.text())
            note(self.log.report, f"Vitest caught an unhandled error: {cause}")
        self.leaves, self.printers, self.attempts, self.unhandled = [], {}, {}, None
        self.place = ("", "")

    def add_leaf(self, file: str, title: str, leaf: Entry) -> None:
        namesakes = self.printers.get((file, title.rpartition(" > ")[2]), ())
        full = [printed for printed in namesakes if printed.endswith(f" > {title}")]
        if len(full) != 1:
            warn(self.log.report, NO_BLOCKS)
        leaf.test, leaf.file = f"{file}::{full[0] if len(full) == 1 else title}", file
        self.entries[len(self.entries)] = leaf


def _place(line: Line) -> tuple[str, str]:
    return line["project"] or line["badge"] or "", line["file"]


def _id(key: tuple[str, str, str]) -> str:
    return f"{key[1]}::{key[2]}" if key[2] else key[1]


def _listed(mark: str, text: str) -> tuple[str, Entry]:
    """Parse a line of the test list into its title, and its outcome, time and retries."""
    notes = _NOTES.search(text, max(len(text) - 80, 0))
    assert notes  # all of it is optional
    entry = Entry("", _OUTCOMES.get(mark, Outcome.SKIPPED))
    entry.seconds = int(notes["ms"]) / 1000 if notes["ms"] else None
    if failures := int(notes["retries"] or 0) + (entry.outcome is Outcome.FAILED):
        entry.error(failures - 1)
    return text[: notes.start()], entry
