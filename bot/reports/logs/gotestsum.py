"""Parse gotestsum output in a CI log into test results.

gotestsum prints some of `go test`'s lines among its own, and then lists the failures.
"""

import re
from collections import defaultdict

from bot.model.results import Ending, Outcome
from bot.reports.excerpts import message_in
from bot.reports.failures import note_other_error, note_trouble
from bot.reports.go_blame import TEST, sort_out
from bot.reports.logs.console import Line, on
from bot.reports.logs.gathering import counts_in
from bot.reports.logs.go import GoText, Package
from bot.reports.logs.log import Log
from bot.reports.transcript import Transcript

_AGAIN = r"(?: \(re-run (?P<again>\d{1,2})\))? \((?:[\d.]+s|unknown|panic)\)$"

Attempts = dict[int, Transcript | None]  # by round; None for a pass


class Gotestsum(GoText):
    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self.tests: defaultdict[tuple[str, str], Attempts] = defaultdict(dict)  # by package, name
        self.in_summary = False
        self.errors: Transcript | None = None
        self.totals = (1, 0, 0)  # rounds, passes and skips

    def take(self, line: str) -> bool:
        """Handle a line, unless it is one of `go test`'s that the summary quotes again."""
        is_quoted = self.in_summary and not re.match(r"=== (?:[A-Z]+: |[A-Z][a-z]+$)|DONE ", line)
        return not is_quoted and super().take(line)

    @on(rf"(?P<word>PASS|FAIL|SKIP) (?>(?:(?P<package>\S+?)\.)?(?P<name>{TEST})){_AGAIN}")
    def test_listed(self, line: Line) -> bool:
        output = self.log.sink
        self.package.drop(self.package.results)  # the same test, as `go test` reported it
        self.package, self.is_open = Package(self.log), True
        if line["word"] != "SKIP":
            attempts = self.tests[line["package"] or ".", line["name"]]
            attempts[int(line["again"] or 0)] = output if line["word"] == "FAIL" else None
        self.log.listen()
        return True

    @on(r"(?:PASS|FAIL|EMPTY) \S+(?: \(.*\))?$", later=True)
    def package_listed(self, line: Line) -> bool:
        return bool(self.tests)

    @on(r"=== (?P<title>Failed|Skipped|Errors)$")
    def summary_began(self, line: Line) -> bool:
        self.is_open = self.in_summary = True
        self.log.listen()
        if line["title"] == "Errors":
            self.errors = self.log.listen(Transcript())
        return True

    @on(rf"=== (?P<word>FAIL|SKIP): (?P<package>\S+) (?P<name>{TEST}|){_AGAIN}")
    def section_began(self, line: Line) -> bool:
        self.is_open = self.in_summary = True
        self.log.listen()
        if line["word"] == "FAIL":
            attempts = self.tests[line["package"], line["name"]]
            attempts[int(line["again"] or 0)] = self.log.listen(Transcript())
        return True

    @on(r"DONE (?P<counts>(?:\d{1,9} runs, )?\d{1,9} tests?(?:, \d{1,9} \w+)*) in [\d.]+s$")
    def done(self, line: Line) -> bool:
        counts = counts_in(re.sub(r"s\b", "", line["counts"]))
        passes = counts["test"] - counts["failure"] - counts["skipped"]
        self.totals = (counts["run"] or 1, passes, counts["skipped"])
        self.is_open = False
        if self.in_summary or not counts["failure"]:  # else its reruns are yet to come
            self.close()
            self.log.listen()
        return True

    def close(self) -> None:
        death = self.log.death
        if self.tests or self.totals[1:] != (0, 0):
            self.package.drop([result for result in self.package.results if not self.is_open])
            self.package = self.package if self.is_open else Package(self.log)
            self.write()
        if self.errors:
            note = note_other_error if self.log.failing else note_trouble
            note(self.log.report, message_in(self.errors.text()))
        self.tests.clear()
        self.in_summary, self.errors, self.totals, self.log.death = False, None, (1, 0, 0), death
        super().close()

    def write(self) -> None:
        log, (rounds, passes, skips) = self.log, self.totals
        # By name. In the `standard` formats these have the package's full path.
        reported = defaultdict(list)
        for result in log.results[log.starts.results_before :]:
            reported[result.test.rpartition("::")[2]].append(result)
        packages = defaultdict[str, dict[str, Attempts]](dict)
        for (package, name), attempts in self.tests.items():
            if attempts[last := max(attempts)] and last < rounds - 1:
                attempts[last + 1] = None  # it was run again, and is not among the failures
            twins = [twin for twin in reported[name] if _is_in(twin.test, package)]
            if not twins and name not in self.wrappers:
                packages[package][name] = attempts
            elif twins and not attempts[max(attempts)] and twins[-1].outcome is Outcome.FAILED:
                log.add(self.result(twins[-1].test, Outcome.PASSED))
        for package, tests in packages.items():
            self.write_package(package, tests)
        outcomes = [result.outcome for result in log.results[log.starts.results_before :]]
        if not log.report.unnamed_in:
            log.report.unnamed_passes += max(passes - outcomes.count(Outcome.PASSED), 0)
            log.report.unnamed_skips += max(skips - outcomes.count(Outcome.SKIPPED), 0)
        log.starts.end(finished=log.report.ending is Ending.FINISHED)

    def write_package(self, name: str, tests: dict[str, Attempts]) -> None:
        first = {test: text.text() for test, tries in tests.items() if (text := tries.get(0))}
        idle, dumps = sort_out(first)
        path = name if "." in name.partition("/")[0] else f"./{name}"
        package = Package(self.log)
        for test, dump in dumps.items():
            if test and not tests.get(test, {}).get(0):  # it was reported as a pass
                tests[test] = {0: Transcript()}
            package.dying(dump.partition("\n")[0]).add(dump)
            package.latest = test
        for test, attempts in tests.items():
            for again, output in sorted(attempts.items()):
                if test and (again or test not in idle):
                    package.unfinished[test] = output or Transcript()
                    package.end(test, Outcome.FAILED if output else Outcome.PASSED, None)
        package.output.add("" if dumps else first.get("", ""))
        package.finish("" if name == "." else path, is_red=bool(package.failed) or "" in first)


def _is_in(test: str, package: str) -> bool:
    return "::" in test and (
        package == "." or f"/{test}".rpartition("::")[0].endswith("/" + package)
    )
