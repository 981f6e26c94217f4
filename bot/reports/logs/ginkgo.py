"""Parse Ginkgo 1 and 2 output into test results, from the lines that go.py passes on.

All of a suite's specs run inside one Go test.

A spec's id is `Suite name::full text`, which the console and Ginkgo's XML both give.
"""

import re
from collections import Counter

from bot.model.results import RETRIED, Outcome, Result
from bot.reports.failures import note_other_error, note_trouble
from bot.reports.logs.gathering import counts_in
from bot.reports.logs.log import Log
from bot.reports.paths import relative
from bot.reports.runner_errors import error_of
from bot.reports.transcript import Transcript

BEGAN = (
    r"Running Suite: (?P<name>.++)"
    r"|\[\d++\] (?P<short>.{1,300}?) (?:\[[^\]]*+\] )?- (?P<planned>\d{1,9}+)/\d++ specs"
)
WENT_ON = r"-{30}$|Will run \d|Ran \d++ of \d++ Specs|(?:SUCCESS|FAIL)! -"
SUCCEEDED = r" SUCCESS! \d"  # at the end of a line of dots, in the succinct form

_HEADER = re.compile(
    r"^(?:(?P<flaky>↺ \[FLAKEY TEST)|(?:[•+]|\[\w++\]) \[(?:FAILED|PANICKED|TIMEDOUT|ABORTED)\]"
    r"|(?:[•+](?:!|\.\.\.)? )?(?:Failure|Panic|Timeout)(?: in Spec \w++ \(\w++\))? \[\d).*+\n?",
    re.MULTILINE,
)
_LOCATION = re.compile(r"(?:\[\w++\] )?(?P<file>\S+\.go):\d++")
_NODE = re.compile(
    r"(?:^| )\[(?:It|(?:Just|Report)?(?:Before|After)(?:Each|All)|DeferCleanup \((?:Each|All)\))\]"
)
_SUITE_NODE = re.compile(r"\[(?:\w*(?:Before|After)Suite|DeferCleanup \(Suite\))\]")
_TIMELINE_END = re.compile(r"^ *+(?:<< [\w /]++|(?:::|##\[)endgroup.*+)$", re.MULTILINE)
_LABELS = re.compile(r" \[[^\[\]]*+\]$")


def spec_text(title: str, has_labels: bool) -> str:
    """Return a spec's text without node names such as [It]. Ginkgo 2 also adds labels."""
    text = _NODE.sub("", title).strip()
    return _LABELS.sub("", text) if has_labels else text


def is_suite_node(title: str) -> bool:
    return bool(_SUITE_NODE.match(title))


class GinkgoSuite:
    """One run of a suite. It names failed and retried specs, and only counts the others."""

    def __init__(self, log: Log, began: re.Match[str]) -> None:
        self.log = log
        self.name = re.sub(r" - (?:/|\w:\\).*", "", began["name"] or began["short"]).strip()
        self.planned = int(began["planned"] or 0)
        self.ran = self.passes = self.skips = 0
        self.block = Transcript()  # the lines since the last rule
        self.failures: list[Result] = []
        self.retried = 0  # specs that have been given a pass after a failure
        self.is_open, self.is_red = True, False

    def take(self, line: str) -> None:
        """Read a line that matches `WENT_ON` or `SUCCEEDED`."""
        if planned := re.match(r"Will run (\d{1,9})", line):
            self.planned = int(planned[1])
        elif ran := re.match(r"Ran (\d{1,9})", line):
            self.ran = int(ran[1])
        elif line.startswith(("SUCCESS! -", "FAIL! -")):
            self._finish(line)
        elif line.startswith("-"):
            self._read_block(self.block.text())
        else:
            self.ran = self.planned
            self._finish(f"SUCCESS! -- {self.planned} Passed")
        self.block = Transcript()

    def _read_block(self, text: str) -> None:
        if not (header := _HEADER.search(text)):
            return
        before, after = text[: header.start()], text[header.end() :]
        heading, _, detail = (after if after.strip() else before.lstrip("\n")).partition("\n\n")
        titles, file = _read_heading(heading)
        if not file:
            return  # a spec only printed such words
        is_v2 = "[" in header[0].partition(" [")[0] or header[0].count("[") > 1
        *output, detail = _TIMELINE_END.split(detail)
        if is_suite_node(titles[0]):
            self.log.report.stopped_early = True
            note_trouble(self.log.report, f"{self.name} {titles[0]}: {error_of('ginkgo', detail)}")
            return
        test = f"{self.name}::{' '.join(filter(None, (spec_text(t, is_v2) for t in titles)))}"
        failing = self.log.fail(Result(test, Outcome.FAILED, file=file, framework="ginkgo"))
        self.failures.append(failing.result)
        if header["flaky"]:
            failing.message = RETRIED
            self._add_pass(failing.result)
        else:
            failing.message = error_of("ginkgo", detail)
            failing.detail.add(detail)
            failing.output.add(output[-1] if output else before)

    def _add_pass(self, failed: Result) -> None:
        self.retried += 1
        self.log.add(Result(failed.test, Outcome.PASSED, file=failed.file, framework="ginkgo"))

    def _finish(self, line: str) -> None:
        verdict, _, totals = line.partition(" -- ")
        counts = counts_in(totals.lower())
        if not self.retried:  # Ginkgo 1 shows each failed attempt, and not the pass that follows
            by_test = {result.test: result for result in self.failures}
            fewest_first = Counter(result.test for result in self.failures).most_common()[::-1]
            for test, _ in fewest_first[: counts["flaked"]]:
                self._add_pass(by_test[test])
        self.is_open, self.is_red = False, verdict.startswith("FAIL")
        self.passes = max(counts["passed"] - self.retried, 0)
        self.skips = counts["skipped"] + counts["pending"]
        self.log.counted(counts["failed"], ran_to_end=self.ran >= self.planned)
        if verdict.startswith("FAIL! - "):  # it was interrupted, or ran out of time
            self.log.report.stopped_early = True
            note_other_error(self.log.report, verdict)

    def count_passes(self) -> None:
        report = self.log.report
        report.unnamed_passes += self.passes
        report.unnamed_skips += self.skips
        if self.passes and self.name not in report.unnamed_in[-1000:]:
            report.unnamed_in += (self.name,)


def _read_heading(heading: str) -> tuple[list[str], str]:
    """Return the texts of a spec and its containers, and the file of the last."""
    titles: list[str] = []
    file, size = "", 0
    for line in map(str.strip, heading.split("\n")[:60]):
        if located := _LOCATION.fullmatch(line[:1000]):
            file, size = relative(located["file"]), len(titles)
        elif len(titles) > size:
            break  # each text is followed by its location, so this is output
        else:
            titles.append(line)
    return titles[:size], file if size else ""
