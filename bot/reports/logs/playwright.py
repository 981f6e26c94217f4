"""Parse Playwright Test output (`list`, `line`, `dot` and `github` reporters) into test results."""

import re
from collections import Counter

from bot.model.names import with_case
from bot.model.results import Outcome
from bot.reports.failures import note_other_error, note_trouble
from bot.reports.logs.console import Line, on
from bot.reports.logs.gathering import Entry, Gathering
from bot.reports.logs.log import Log
from bot.reports.text import seconds_in
from bot.reports.transcript import Transcript

PASSED, FAILED, SKIPPED = Outcome.PASSED, Outcome.FAILED, Outcome.SKIPPED

_MARKS = {"✓": PASSED, "ok": PASSED, "✘": FAILED, "x": FAILED, "-": SKIPPED}
_LISTS = {"failed": FAILED, "flaky": PASSED, "interrupted": SKIPPED}
_STEP = " \u203a "
_TEST = r"(?:\[(?P<project>[^\]\n]*+)\] \u203a )?(?P<file>[^\s:][^:\n]*+):(?P<at>\d+:\d+) \u203a "
_NOTES = re.compile(r"(?: \(retry #\d+\))?(?: \((?P<took>[\d.]+)(?P<unit>ms|s|m|h)\))?$")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}

Key = tuple[str, str, str, str]  # project, file, line and column, title


class Playwright(Gathering):
    FRAMEWORK = "playwright"

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self.counts: Counter[str] = Counter()
        self.listing = ""  # of the summary: failed, flaky or interrupted
        self.listed: set[Entry] = set()
        self.sections: dict[Key, list[Transcript]] = {}  # a title here may end with a step
        self.section: list[Transcript] | None = None

    @property
    def holds_the_log(self) -> bool:
        return self.is_open and not self.counts

    @property
    def is_mid_run(self) -> bool:
        return self.holds_the_log

    @on(r"Running \d+ tests? using \d+ workers?")
    def began(self, line: Line) -> bool:
        self.begin()
        return True

    @on(rf"  (?P<mark>✓|✘|ok|x|-) ++(?:\d++ )?{_TEST}(?P<title>.+)")
    def attempt_ended(self, line: Line) -> bool:
        self.is_open = True
        notes = _NOTES.search(line["title"], max(len(line["title"]) - 40, 0))
        assert notes  # all of it is optional
        key, outcome = _key(line, line["title"][: notes.start()]), _MARKS[line["mark"]]
        # In a serial group, a retry skips the tests that follow a failure.
        if outcome is not SKIPPED or key not in self.entries:
            entry = self.add(key, outcome)
            if took := seconds_in(notes["took"]):
                entry.seconds = took * _SECONDS[notes["unit"]]
            if outcome is FAILED:
                entry.error(len(entry.errors))
        return True

    @on(rf"  \d++\) {_TEST}(?P<title>.+)")
    def section_began(self, line: Line) -> bool:
        self.is_open = True
        self.section = self.sections[_key(line, line["title"])] = [self.log.listen(Transcript())]
        return True

    @on(r" {4}Retry #\d+ ─", later=True)
    def retry_began(self, line: Line) -> bool:
        if self.section is not None:
            self.section.append(self.log.listen(Transcript()))
        return self.is_open

    # The `github` reporter tells each failure again, as an annotation.
    @on(r"\[\d+/\d+\] |(?:##\[error\]|::error )|  Slow test file: ", later=True)
    def section_ended(self, line: Line) -> bool:
        if self.section is not None:
            self.section = None
            self.log.listen()
        return False

    @on(
        r"  (?P<count>\d{1,9}) (?P<word>failed|interrupted|flaky|skipped|did not run|passed)"
        r"(?: \([\d.]++\w+\))?$",
        later=True,
    )
    def counted(self, line: Line) -> bool:
        if not self.is_open:
            return False
        self.section, self.listing = None, line["word"]
        self.counts[line["word"]] = int(line["count"])
        self.log.listen()
        if line["word"] == "passed":
            self.close()
        return True

    @on(rf" {{4}}{_TEST}(?P<title>.+)", later=True)
    def test_listed(self, line: Line) -> bool:
        if self.listing in _LISTS:
            entry = self.add(_key(line, line["title"]), _LISTS[self.listing])
            entry.error(0)
            self.listed.add(entry)
        return self.listing in _LISTS

    @on(r"(?P<words>Timed out waiting \d+s for the .*)", later=True)
    @on(r"(?P<words>Testing stopped early after .*)", later=True)
    def stopped(self, line: Line) -> bool:
        self.log.report.stopped_early = True
        if line["words"].startswith("Timed"):
            note_trouble(self.log.report, line["words"])
        return False

    @on(r"  (?P<words>\d++ errors? (?:was|were) not a part of any test)", later=True)
    def failed_otherwise(self, line: Line) -> bool:
        note_other_error(self.log.report, line["words"])
        return False

    def add(self, key: Key, outcome: Outcome) -> Entry:
        project, file, _, title = key
        file = file.replace("\\", "/")
        return self.note(key, with_case(f"{file}::{title}", project), outcome, file)

    def finish_entries(self) -> None:
        if counts := self.counts:
            self.count(
                counts["passed"] + counts["flaky"], counts["skipped"] + counts["did not run"]
            )
            self.log.counted(counts["failed"])
            self.log.report.stopped_early |= bool(counts["interrupted"] or counts["did not run"])
            for entry in self.entries.values():
                if entry.errors and entry not in self.listed:  # test.fail() expects it to fail
                    entry.outcome, entry.errors = PASSED, []
        for key, errors in self.sections.items():
            owner = self.owner_of(key) or self.add(key, FAILED)
            # Older versions print a heading for the retry that passed too.
            owner.errors = [error for error in errors if _has_error(error.text())] or errors[:1]
        self.counts, self.listing, self.listed = Counter(), "", set()
        self.sections, self.section = {}, None

    def owner_of(self, key: Key) -> Entry | None:
        steps = key[3].split(_STEP)[:50]
        titles = (_STEP.join(steps[:size]) for size in range(len(steps), 0, -1))
        # A test's tags may come after the step.
        tags = re.findall(r"(?: @\S++){0,20}$", key[3][-300:])[0]
        keys = ((*key[:3], title + ending) for title in titles for ending in ("", tags))
        return next((self.entries[key] for key in keys if key in self.entries), None)


def _key(line: Line, title: str) -> Key:
    return line["project"] or "", line["file"], line["at"], title.rstrip("─= ")


def _has_error(text: str) -> bool:
    return bool(text.strip()) and not text.lstrip().startswith("attachment #")
