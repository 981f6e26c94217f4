"""Combine one pytest run's progress lines, failure sections and summary into test results.

pytest reports a failure in up to three places, and each holds a part of it.
"""

import re
from collections import Counter, defaultdict, deque

from bot.model.results import RETRIED, Outcome, Result
from bot.reports.excerpts import message_in
from bot.reports.failures import death_in, note_trouble, skip_reason, warn
from bot.reports.limits import MAX_EXCERPTS
from bot.reports.logs.log import Death, Failing, Log
from bot.reports.paths import relative
from bot.reports.transcript import Transcript

PASSED, FAILED, SKIPPED = Outcome.PASSED, Outcome.FAILED, Outcome.SKIPPED

STATUS = (
    "PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS|RERUN|RETRY|SUB(?:PASS|FAIL|SKIPP|XFAIL)(?:ED)?|xfail"
)
_OUTCOMES = {
    **dict.fromkeys(("PASSED", "XPASS"), PASSED),
    **dict.fromkeys(("FAILED", "ERROR", "RERUN", "SUBFAIL", "SUBFAILED"), FAILED),
    **dict.fromkeys(("SKIPPED", "XFAIL", "xfail"), SKIPPED),
}
_PHASE = re.compile(r"ERROR at \w+ of |\[doctest\] ")
_FLAKY_ERROR = re.compile(r"\s*<class '([\w.]+)'>\n\t(.*?)\n\t\[<Traceback", re.DOTALL)
_CRASHED = re.compile(r"^worker '\w+' crashed while running '(.*)'$", re.MULTILINE)


def split_id(text: str) -> tuple[str, str]:
    """Split text into a node id, whose parameters may hold anything, and what follows it."""
    first, _, rest = text.partition(" ")
    if "[" not in first:
        return first, rest
    ends = [found.end() for found in re.finditer(r"\](?:@[^\s\]]++)?(?= |$)", text)][:20]
    balanced = (end for end in ends if text.count("[", 0, end) <= text.count("]", 0, end))
    end = next(balanced, ends[0] if ends else len(first))
    return text[:end], text[end + 1 :]


def _title_of(test: str) -> str:
    name, bracket, parameters = test.partition("::")[2].partition("[")
    return name.replace("::", ".") + bracket + parameters


class Session:
    def __init__(self, log: Log) -> None:
        self.log = log
        self.has_header = self.has_workers = self.is_complete = False
        self.root = ""
        self.part = ""  # of the closing report: FAILURES, short test summary info
        self.early_death: Death | None = None  # a worker's
        self.results: list[Result] = []
        self.last: dict[str, Result] = {}  # of the latest few tests, for a teardown's error
        self.started: dict[str, None] = {}
        self.files: dict[str, str] = {}
        self.dotted: dict[str, None] = {}
        self.dots: Counter[str] = Counter()
        self.failing: dict[str, Failing] = {}  # the last attempt of each test
        self.reruns: list[Failing] = []
        self.subfailed: set[str] = set()
        self.sections: list[tuple[str, Transcript]] = []
        self.summary: list[tuple[str, str, str]] = []
        self.flaky: list[tuple[str, Transcript]] = []

    def result(self, test: str, outcome: Outcome) -> Result:
        file = test.partition("::")[0]
        file = self.files.setdefault(file, file)
        return Result(test, outcome, "", "", (), None, None, file, "pytest")

    def record(
        self, test: str, word: str, output: Transcript | None = None, reason: str = ""
    ) -> None:
        word = "RERUN" if word == "RETRY" else word
        outcome = _OUTCOMES.get(word)
        if word == "RERUN" and (earlier := self.last.pop(test, None)):
            # A subtest or the teardown failed, after this same attempt was given a result.
            self.drop([earlier])
            self.failing.pop(test, None)
            self.subfailed.discard(test)
        if outcome is None or test in self.subfailed:
            return
        self.started.pop(test, None)
        if word == "ERROR" and (earlier := self.last.get(test)):  # in teardown: no new attempt
            if earlier.outcome is not FAILED:
                earlier.outcome = FAILED
                self.failing[test] = self.log.fail(earlier, output)
                self.log.results.pop()
            return
        result = self.result(test, outcome)
        self.results.append(result)
        if len(self.last) > 1000:
            self.last = dict(list(self.last.items())[-200:])
        self.last[test] = result
        if outcome is not FAILED:
            if outcome is SKIPPED:
                why = found[1] if (found := re.match(r"[^(]*+\((.*)\)", reason)) else ""
                result.message = skip_reason(why if word == "SKIPPED" else f"xfail: {why}")
            self.log.add(result, output)
            if self.log.in_test or self.log.sink.size:
                self.log.listen()
            return
        failing = self.log.fail(result, output)
        self.log.listen(failing.output)  # with -s, its teardown may yet print a seed
        if word == "RERUN":
            failing.fallback = RETRIED
            self.reruns.append(failing)
            del self.last[test]
        else:
            self.failing[test] = failing
        if word.startswith("SUB"):
            self.subfailed.add(test)

    def count_dots(self, file: str, dots: str) -> None:
        if file:
            self.log.file = self.files.setdefault(file, file)
            self.dotted[file] = None
        if self.log.file in self.dotted:
            self.log.starts.current.add_dots(self.log.file, dots)
        self.dots.update(dots)

    def section(self, title: str) -> Transcript | None:
        return self.add_section(title) if self.part in ("FAILURES", "ERRORS") else None

    def add_section(self, title: str) -> Transcript | None:
        if len(self.sections) >= MAX_EXCERPTS:
            return None
        self.sections.append((title, Transcript()))
        return self.sections[-1][1]

    def finish(self, counts: dict[str, int] | None) -> None:
        """Complete the session's results. `counts` is None if the run never printed its totals."""
        self.read_summary()
        self.read_sections()
        self.read_retry_reports()
        if counts is not None:
            self.drop_ghosts(counts)
            self.log.counted(_red(counts))
        self.count_unnamed(counts)
        for failing in self.failing.values():
            text = failing.detail.text()
            if ending := death_in(message_in(text) if text else failing.fallback):
                self.log.died(ending, failing.result)

    def name_late(self, test: str, word: str) -> None:
        """Record a result that only the closing report names."""
        count = len(self.log.failing)
        self.record(test, word)
        for failing in self.log.failing[count:]:
            failing.in_order = False

    def read_summary(self) -> None:
        named = {result.test for result in self.results} if self.summary else set()
        red = {test for word, test, _ in self.summary if _is_failure(word)} - self.failing.keys()
        # What passed for the result of such a test was only output.
        self.drop([r for r in self.results if r.test in red and r.outcome is not FAILED])
        # Attempts come before the result, and an error in teardown after it.
        order = {"RERUN": 0, "PASSED": 2, "ERROR": 3}
        for word, test, message in sorted(self.summary, key=lambda line: order.get(line[0], 1)):
            if "::" not in test:
                if not any(title.endswith(test) for title, _ in self.sections):
                    self.could_not_collect(test, message)
                continue
            is_failure = _is_failure(word)
            if test not in self.failing and (test not in named or is_failure):
                if is_failure and test in named:
                    self.last.pop(test, None)
                self.name_late(test, word)
            if is_failure and (failing := self.failing.get(test)):
                failing.fallback = failing.fallback or message

    def read_sections(self) -> None:
        waiting: defaultdict[str, deque[Failing]] = defaultdict(deque)
        for test, failure in self.failing.items():
            waiting[_title_of(test)].append(failure)
        # A test's own failure says more than the error in its teardown.
        for title, detail in sorted(self.sections, key=lambda s: s[0].startswith("ERROR at")):
            text = detail.text()
            if title.startswith("ERROR collecting "):
                self.could_not_collect(title.removeprefix("ERROR collecting "), message_in(text))
            elif crashed := _CRASHED.search(text):
                self.worker_crashed(crashed[1], crashed[0])
            elif failing := self.owner_of(_PHASE.sub("", title), text, waiting):
                failing.detail.add(
                    re.sub(r"\A\n\[gw\d+\] .*", "", text) * (not failing.detail.size)
                )
                failing.detail.seeds = detail.seeds | failing.detail.seeds

    def owner_of(self, title: str, text: str, waiting: dict[str, deque[Failing]]) -> Failing | None:
        if title not in waiting:
            title = re.sub(r"^([\w.]+) [(\[].*", r"\1", title)  # a subtest
        if namesakes := waiting.get(title):
            fresh = [failing for failing in namesakes if not failing.detail.size] or [namesakes[0]]
            return next(
                (failure for failure in fresh if f"{failure.result.file}:" in text), fresh[0]
            )
        name, bracket, parameters = title.partition("[")
        if not re.fullmatch(r"[\w.]+", name) or any(
            word == "FAILED" for word, _, _ in self.summary
        ):
            return None  # a rule that a test printed
        frames = re.findall(r'^(?:  File ")?([^\s:"]+\.py)(?::\d+: |", line)', text, re.MULTILINE)
        files = [relative(frame, self.root) for frame in frames]
        likely = [file for file in files if file in self.files or re.search(r"(^|/)test_", file)]
        if not (file := next(iter(likely or list(self.dotted)[:1] * (len(self.dotted) == 1)), "")):
            return None
        test = f"{file}::{name.replace('.', '::')}{bracket}{parameters}"
        self.name_late(test, "FAILED")
        waiting[title] = deque([self.failing[test]] if test in self.failing else [])
        return self.failing.get(test)

    def could_not_collect(self, file: str, cause: str) -> None:
        self.log.report.stopped_early = True
        note_trouble(self.log.report, f"Could not collect {file}: {cause}")

    def worker_crashed(self, test: str, message: str) -> None:
        if test not in self.failing:
            self.name_late(test, "FAILED")
        if failing := self.failing.get(test):
            failing.detail.add(message)
            failing.message = message
            death, function = self.early_death, _title_of(test).partition("[")[0].split(".")[-1]
            if death and f" in {function}\n" in f"{death.stack}\n":
                failing.detail.add(f"\n{death.message}{death.stack}")

    def read_retry_reports(self) -> None:
        """Attach the errors in a retry plugin's report to the failed attempts.

        The `flaky` and `pytest-retry` plugins name a retried test by its function alone.
        """
        for name, detail in self.flaky[:MAX_EXCERPTS]:
            text = re.sub(r"(?m)^\t", "", raw := detail.text())
            error = _FLAKY_ERROR.match(raw)
            message = f"{error[1]}: {error[2]}" if error else message_in(text)
            named = (rerun for rerun in self.reruns if rerun.result.test.endswith("::" + name))
            failing = next((result for result in named if not result.message), None)
            if failing := failing or self.add_attempt(name):
                failing.detail.add(text)
                failing.detail.seeds = detail.seeds
                failing.message = message.replace("AssertionError: assert", "assert")

    def add_attempt(self, name: str) -> Failing | None:
        """Insert a failed attempt before the result of the one test with that name."""
        ends = [result for result in self.results if result.test.endswith("::" + name)]
        files = [file for file, dots in self.log.starts.current.dots.items() if "R" in dots]
        if not ends and len(files) == 1:
            self.name_late(f"{files[0]}::{name}", "PASSED")
            ends = self.results[-1:]
        if len({result.test for result in ends}) != 1:
            return None
        failing = self.log.fail(self.result(ends[0].test, FAILED), in_order=False)
        self.reruns.append(failing)
        results = self.log.results
        place = next(n for n in range(len(results) - 1, -1, -1) if results[n] is ends[-1])
        results.insert(place, results.pop())
        return failing

    def drop_ghosts(self, counts: dict[str, int]) -> None:
        """Drop failures that the summary does not list, if its list matches the totals.

        With -s a test can print what looks like another's result.
        """
        red = _red(counts)
        listed = [
            test for word, test, _ in self.summary if word in ("FAILED", "ERROR", "SUBFAILED")
        ]
        if len(listed) == red:
            ghosts = set(self.failing) - set(listed) - self.subfailed
            self.drop([self.failing.pop(test).result for test in ghosts])

    def drop(self, results: list[Result]) -> None:
        if len(results) == 1 and self.results[-1] is results[0] is self.log.results[-1]:
            self.log.results.pop()
            if (last := self.results.pop()).outcome is FAILED:
                self.log.failing = [
                    failure for failure in self.log.failing if failure.result is not last
                ]
        elif gone := set(map(id, results)):
            self.results = [result for result in self.results if id(result) not in gone]
            self.log.drop(results)

    def count_unnamed(self, counts: dict[str, int] | None) -> None:
        report, dots = self.log.report, self.dots
        named = Counter(result.outcome for result in self.results)
        if counts is None:
            passes, skips, red = dots["."] + dots["X"], dots["s"] + dots["x"], dots["F"] + dots["E"]
        else:
            passes = counts.get("passed", 0) + counts.get("xpassed", 0)
            skips, red = counts.get("skipped", 0) + counts.get("xfailed", 0), _red(counts)
        if dots or not named[PASSED]:
            report.unnamed_passes += max(passes - named[PASSED], 0)
            report.unnamed_skips += max(skips - named[SKIPPED], 0)
            report.unnamed_in = tuple(dict.fromkeys([*report.unnamed_in, *self.dotted]))
        if red and not self.failing and not report.trouble:
            warn(report, f"{red} failures have no name in the log; run pytest with -v or -rfE")
            if counts is not None:
                note_trouble(report, f"pytest counted {red} failures and named none")
        retries = sum((counts or {}).get(word, 0) for word in ("rerun", "retried"))
        if (unnamed := retries - len(self.reruns)) > 0:
            warn(report, f"{unnamed} retries have no name in the log; run pytest with -v or -rR")


def _is_failure(word: str) -> bool:
    return _OUTCOMES.get(word) is FAILED and word != "RERUN"


def _red(counts: dict[str, int]) -> int:
    return sum(counts.get(word, 0) for word in ("failed", "error", "errors"))
