"""Parse `go test` output, as text or JSON, into test results."""

import json
import re

from bot.model.controls import without_colour
from bot.model.results import Ending, Outcome, Result, Seed
from bot.reports.excerpts import message_in
from bot.reports.failures import note_trouble, warn
from bot.reports.go_blame import (
    TEST,
    in_stacks,
    late_test,
    listed_as_running,
    race_bystanders,
    races_in,
    without_races,
)
from bot.reports.logs import ginkgo
from bot.reports.logs.console import Console, Line, on
from bot.reports.logs.log import Failing, Log
from bot.reports.text import seconds_in
from bot.reports.transcript import Transcript

_OUTCOMES = {"pass": Outcome.PASSED, "fail": Outcome.FAILED, "skip": Outcome.SKIPPED}
_ENDED = rf"--- (?P<word>PASS|FAIL|SKIP): (?P<name>{TEST}) \((?P<took>[\d.]+)"
_DYING = (
    r"panic: .*|fatal error: .*|SIG[A-Z]{3,4}: .*|signal: (?:killed|seg|abort).*"
    r"|\*\*\* Test killed.*"
)
_DYING_LINE = re.compile(_DYING)
_SUITE_BEGAN = re.compile(ginkgo.BEGAN)
_SUITE_WENT_ON = re.compile(rf"{ginkgo.WENT_ON}|.*{ginkgo.SUCCEEDED}")
_SHUFFLE = re.compile(r"-test\.shuffle (\d{1,30})")
MAX_UNFINISHED = 5000


class Package:
    """The tests of one package. In text its name comes only after them."""

    def __init__(self, log: Log) -> None:
        self.log = log
        self.results: list[Result] = []
        self.unfinished: dict[str, Transcript] = {}
        self.failed: dict[str, Failing] = {}
        self.latest = ""  # the test that last ran, or that failed with nothing run since
        self.output = Transcript()
        self.races = Transcript()
        self.last_words = ""
        self.seed: Seed | None = None
        self.suite: ginkgo.GinkgoSuite | None = None  # the latest
        self.wrapper: str | None = None  # the test that runs it, until that ends; "" without -v
        self.wrappers: list[str] = []  # those that have ended
        self.specs: list[Result] = []  # that failed

    def read_ginkgo(self, line: str) -> Transcript | None:
        """Return where the output that follows belongs, or None if the line is not Ginkgo's."""
        if not (self.suite and self.suite.is_open):
            if not (began := _SUITE_BEGAN.match(line)):
                return None
            self.suite = ginkgo.GinkgoSuite(self.log, began)
            self.wrapper = self.latest if self.latest in self.unfinished else ""
        elif not _SUITE_WENT_ON.match(line):
            return None
        if _SUITE_WENT_ON.match(line):
            self.suite.take(line)
        if self.suite.is_open:
            return self.suite.block
        self.suite.count_passes()
        self.specs += self.suite.failures
        if self.wrapper:
            self.unfinished[self.wrapper] = Transcript()
        return self.unfinished.get(self.wrapper or "") or Transcript()

    def is_wrapper(self, name: str, outcome: Outcome, output: str) -> bool:
        """Return whether this result only repeats that of the Ginkgo suite which the test ran."""
        if not self.suite or self.suite.is_open or self.wrapper not in (name, ""):
            return False
        self.wrapper = None
        return self.suite.is_red == (outcome is Outcome.FAILED) and ".go:" not in output

    def run(self, name: str) -> Transcript:
        self.latest, self.last_words = name, ""  # if it goes on, a test only printed a panic
        if len(self.unfinished) > MAX_UNFINISHED:
            return self.unfinished.get(name) or Transcript()
        return self.unfinished.setdefault(name, Transcript())

    def end(self, name: str, outcome: Outcome, seconds: float | None) -> Transcript:
        output = self.unfinished.pop(name, None) or Transcript()
        if self.wrapper is not None and self.is_wrapper(name, outcome, output.text()):
            self.wrappers.append(name)
            return output
        if outcome is not Outcome.FAILED and "DATA RACE" in output.text():
            self.races.add(output.text())
        result = Result(name, outcome, seconds=seconds, framework="go")
        self.results.append(result)
        if outcome is Outcome.FAILED:
            self.failed[name] = self.log.fail(result, output)
            self.latest = self.latest if self.last_words else name
        else:
            self.log.add(result, output)
        return output

    def dying(self, words: str) -> Transcript:
        if not self.last_words:
            self.last_words, self.output = words, Transcript()
        return self.output

    def finish(self, name: str, *, is_red: bool, why: str = "") -> None:
        died = is_red and (self.last_words or self.unfinished)
        self.excuse_bystanders()
        victim = self.blame() if died else None
        self.explain_parents()
        for result in self.results:
            result.test = f"{name}::{result.test}" if name else result.test
        for result in (*(failing.result for failing in self.failed.values()), *self.specs):
            result.group = name
        if died:
            self.log.died(self.ending(), victim.result if victim else None)
            self.log.report.stopped_early = True
        if is_red and not (self.failed or self.specs):
            self.log.report.stopped_early = True
            cause = why or message_in(self.output.text()) or "it failed outside any test"
            note_trouble(self.log.report, f"{name or 'go test'}: {cause}")

    def ending(self) -> Ending:
        if re.match(r"panic: test timed out|\*\*\* Test killed|SIGQUIT", self.last_words):
            return Ending.TIMEOUT
        return Ending.KILLED if self.last_words.startswith("signal: killed") else Ending.CRASH

    def blame(self) -> Failing | None:
        dump = self.output.text()
        if late := late_test(self.last_words):
            return self.accuse(late)
        in_stack = in_stacks(dump)
        running = listed_as_running(dump) or list(self.unfinished)
        parents = {name[: slash.start()] for name in running for slash in re.finditer("/", name)}
        leaves = [name for name in running if name not in parents]
        if "[recovered" in self.last_words and self.latest in self.failed:
            names = [name for name in self.failed if f"{name}/".startswith(self.latest + "/")]
            name = max(names, key=len)
        else:
            suspects = [name for name in leaves if name.partition("/")[0] in in_stack] or leaves
            name = self.latest if self.latest in suspects else next(iter(suspects + in_stack), "")
        return self.accuse(name) if name else None

    def accuse(self, name: str) -> Failing:
        if name not in self.failed:
            # Its late failure belongs to the attempt that was reported as a pass.
            self.drop(
                [result for result in self.results if result.test == name][-1:]
                * (name not in self.unfinished)
            )
            self.end(name, Outcome.FAILED, None)
        failing = self.failed[name]
        failing.message = self.last_words or "The test program exited while this test was running"
        failing.detail = self.output
        return failing

    def drop(self, results: list[Result]) -> None:
        self.log.drop(results)
        gone = set(map(id, results))
        self.results = [result for result in self.results if id(result) not in gone]

    def excuse_bystanders(self) -> None:
        outputs = {name: failing.output.text() for name, failing in self.failed.items()}
        if not any("race detected" in text for text in outputs.values()):
            return
        races = "\n".join(races_in("\n".join([self.races.text(), *outputs.values()])))
        idle = race_bystanders(outputs, races)
        self.drop([self.failed.pop(name).result for name in idle])
        culprits = set(in_stacks(races))
        for name, failing in self.failed.items():
            is_culprit = not culprits or name.partition("/")[0] in culprits
            if not is_culprit and "DATA RACE" in outputs[name]:  # it has an error of its own
                failing.output.parts = [without_races(outputs[name])]
            elif (
                is_culprit and "DATA RACE" not in outputs[name] and "race detected" in outputs[name]
            ):
                failing.detail.add(races)  # it was printed among another's lines

    def explain_parents(self) -> None:
        """Copy a failed subtest's error to its parents, which print none of their own."""
        for name, failing in self.failed.items():
            if self.seed:
                failing.output.seeds[self.seed.name] = self.seed
            text = failing.output.text()
            while "/" in name and (failing.message or ".go:" in text):
                name = name.rpartition("/")[0]
                if (parent := self.failed.get(name)) and ".go:" not in parent.output.text():
                    parent.output.add(text)
                    parent.message, parent.detail = failing.message, failing.detail


class GoText(Console):
    FRAMEWORK = "go"
    SUMS_UP_PARTS = True

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self.package = Package(log)
        self.wrappers: set[str] = set()  # the tests that only ran a Ginkgo suite

    @on(ginkgo.BEGAN)
    @on(ginkgo.WENT_ON, later=True)
    @on(ginkgo.SUCCEEDED, cue=" SUCCESS! ", later=True)
    def ginkgo_line(self, line: Line) -> bool:
        if not (sink := self.package.read_ginkgo(line.string)):
            return False
        self.is_open = bool(self.package.suite and self.package.suite.is_open) or bool(
            self.package.unfinished
        )
        self.log.listen(sink)
        return True

    @on(rf"=== (?:RUN|CONT|NAME|PAUSE) +(?P<name>{TEST})")
    def test_runs(self, line: Line) -> bool:
        self.is_open = True
        self.running = None
        if line["name"] in self.package.unfinished or line[0].startswith("=== RUN"):
            self.log.listen(self.package.run(line["name"]))
        return True

    @on(rf" *+{_ENDED}")
    @on(_ENDED, cue="--- ", later=True)  # after output with no newline of its own
    def test_ended(self, line: Line) -> bool:
        self.is_open = True
        outcome = _OUTCOMES[line["word"].lower()]
        if not self.log.in_test and outcome is Outcome.FAILED:  # without -v, a race comes first
            self.package.races.add("\n".join(races_in(self.log.sink.text())))
        self.log.write("\n" + line.string[: line.start()])
        # Without -v, what a test logged comes after its result.
        self.log.listen(self.package.end(line["name"], outcome, seconds_in(line["took"])))
        return True

    @on(_DYING)
    def dying(self, line: Line) -> bool:
        if self.is_open or line[0].startswith("panic: "):  # compilers say `fatal error` too
            self.log.listen()
            self.log.sink = self.package.dying(line[0])
        return False

    @on(r"(?:PASS|FAIL)$|exit status \d+$|coverage: [\d.]+% of statements")
    def tests_ended(self, line: Line) -> bool:
        if self.is_open and line[0] in ("PASS", "FAIL") and not self.package.unfinished:
            self.package.last_words = ""
            self.is_open = False  # a test binary that is run by hand says no more
            self.log.listen()
        return bool(self.package.results)

    @on(
        r"(?P<word>ok|FAIL)[ \t]++(?P<name>[^\s:]++)[ \t]++"
        r"(?:[\d.]+s\b|\(cached\)|\[(?P<why>(?:build|setup) failed)\])(?P<rest>.*)"
    )
    def package_ended(self, line: Line) -> bool:
        package, report = self.package, self.log.report
        why = line["why"] or ""
        if why and (error := re.search(r"^\S+\.go:\d+.*", self.log.sink.text(), re.MULTILINE)):
            why += f": {error[0]}"
        is_silent = not (package.results or package.suite) and "no tests to run" not in line["rest"]
        if line["word"] == "ok" and is_silent:
            report.unnamed_passes += 1  # without -v, a package is all that is counted
            if len(report.unnamed_in) < MAX_UNFINISHED:
                report.unnamed_in += (line["name"],)
        package.finish(line["name"], is_red=line["word"] == "FAIL", why=why)
        self.wrappers.update(package.wrappers)
        self.package = Package(self.log)
        self.sum_up()
        return True

    def close(self) -> None:
        package, self.package = self.package, Package(self.log)
        if self.is_open and package.last_words:
            package.finish("", is_red=True)
            self.sum_up()
            return
        package.excuse_bystanders()
        package.explain_parents()
        if self.is_open and package.latest in package.unfinished:
            self.running, self.output = package.latest, package.unfinished[package.latest]
        super().close()


class GoJson(Console):
    FRAMEWORK = "go"
    SUMS_UP_PARTS = True

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self.packages: dict[str, Package] = {}
        self.build_output = Transcript()

    @on(r'\{ ?"(?:Time|Action|ImportPath)": ?"')
    def event(self, line: Line) -> bool:
        try:
            event = json.loads(line.string)
        except (ValueError, RecursionError):
            if '"Action"' in line.string and '"Output"' not in line.string:
                warn(self.log.report, "a line of go test's JSON is damaged")
            return False
        action, name, test, text = (
            str(event.get(key) or "") for key in ("Action", "Package", "Test", "Output")
        )
        if action == "build-output":
            self.build_output.add(text)
        elif action in ("run", "cont", "output", *_OUTCOMES):
            package = self.packages.get(name) or self.packages.setdefault(name, Package(self.log))
            self.apply(package, name, action, test, text, seconds_in(str(event.get("Elapsed"))))
            self.is_open = bool(self.packages)
        return bool(action)

    def apply(
        self, package: Package, name: str, action: str, test: str, text: str, took: float | None
    ) -> None:
        if action == "output":
            self.printed(package, test, text)
        elif action in ("run", "cont"):
            package.run(test)
        elif test:
            package.end(test, _OUTCOMES[action], took)
        else:
            why = re.search(r"^\S+\.go:\d+.*", self.build_output.text(), re.MULTILINE)
            package.finish(name, is_red=action == "fail", why=why[0] if why else "")
            del self.packages[name]

    def printed(self, package: Package, test: str, text: str) -> None:
        if shuffle := _SHUFFLE.match(text):
            package.seed = Seed("-shuffle", shuffle[1])
        elif words := _DYING_LINE.match(text):
            package.dying(words[0]).add(text)
            package.latest = test or package.latest
        elif package.read_ginkgo(without_colour(text).rstrip()):
            return
        elif package.suite and package.suite.is_open and not package.last_words:
            package.suite.block.add(without_colour(text))
        elif not text.lstrip().startswith(("=== ", "--- ")):
            own = None if package.last_words else package.unfinished.get(test)
            (own or package.output).add(text)
            for _, seed, _ in self.log.finder.find(text) if own else ():
                package.unfinished[test].seeds[seed.name] = seed

    def close(self) -> None:
        for name, package in self.packages.items():
            if package.latest in package.unfinished and not package.last_words:
                self.running = f"{name}::{package.latest}"
                self.output = package.unfinished[package.latest]
            package.finish(name, is_red=bool(package.last_words))
        self.packages = {}
        super().close()
