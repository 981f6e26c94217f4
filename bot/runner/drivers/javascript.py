"""Find and rerun Jest, Vitest, Mocha, Jasmine and Playwright tests, and read their reports.

A test that passed only on a retry counts as failed.
"""

import json
import re
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from bot.model.reproduce_commands import literal
from bot.model.results import Seed
from bot.runner import seeds
from bot.runner.changes import FROM_OUTSIDE
from bot.runner.drivers.reloading import INSIDE, RUNS_A_PROCESS, Reloading
from bot.runner.drivers.scripts import BatchedScript, Reported, ScriptRunner, failure_from
from bot.runner.processes import Finished
from bot.runner.values import Execution, RunPlan

_RETRIED = "It failed, and passed on a retry"


def _in_jests_format(report: Any) -> Iterator[Reported]:
    for file in report["testResults"]:
        for test in file["assertionResults"]:
            errors = [*(test.get("failureMessages") or ()), *(test.get("retryReasons") or ())]
            errors = [one if isinstance(one, str) else one.get("stack", _RETRIED) for one in errors]
            errors += [_RETRIED] * (test.get("invocations", 1) > 1)
            outcome = test["status"] if test["status"] in ("passed", "failed") else "skipped"
            titles = (*test["ancestorTitles"], test["title"])
            yield Reported(
                file["name"], titles, "failed" if errors else outcome, "".join(errors[:1])
            )
        if file["status"] == "failed" and all(
            t["status"] != "failed" for t in file["assertionResults"]
        ):
            yield Reported(file["name"], (), "failed", file.get("message", ""))


class JestDriver(BatchedScript):
    runner = package = "jest"
    report_start = r'\{"numFailedTestSuites"'
    kept_options = ("--config=", "-c=", "--env=", "--rootDir=", "--testTimeout=", "--forceExit")
    replaced = (
        r"--(json|coverage|collectCoverage|ci|run-?[iI]n-?[bB]and|watch(All)?|onlyChanged|verbose"
        r"|runTestsByPath|randomize|bail|colors?)|-[iob]"
    )
    replaced_with_value = (
        r"-w|--(max-?[wW]orkers|shard|outputFile|seed|changedSince|reporters"
        r"|testSequencer|testResultsProcessor)"
    )
    switches = r"--(silent|forceExit|detectOpenHandles|passWithNoTests|logHeapUsage|expand)"
    has_lists = reloads = True
    seed_words = ("getSeed", "fast-check")

    def batch_arguments(self, arguments: list[str], runs: int) -> list[str]:
        return [*arguments, f"--testSequencer={INSIDE / 'jest_sequencer.cjs'}"]

    def reports_of_batch(self, output: str) -> Iterator[Any]:
        files = (self.report_in(output) or {}).get("testResults", ())
        return ({"testResults": [file]} for file in files)

    def options(self, files: Sequence[str], pattern: str) -> list[str]:
        paths = ["--runInBand", "--runTestsByPath", *files] if files else []
        return [
            *self.kept,
            "--json",
            "--coverage=false",
            "--ci",
            f"--testNamePattern={pattern}",
            *paths,
        ]

    def results(self, report: Any) -> Iterator[Reported]:
        return _in_jests_format(report)

    def own_seeds(self, number: str, pinned: Sequence[Seed]) -> dict[str, str]:
        """Return the run's `--seed`, which `jest.getSeed()` and so fast-check use."""
        is_usable = number.isdecimal() and int(number) < 2**31 and self.version >= (29, 2)
        return {"--seed": number} if is_usable else {}

    def seed_flags(self, run_seeds: Sequence[Seed]) -> list[str]:
        """Return the seed flags, with `--randomize` only for a seed from CI or from a person."""
        values = {seed.name: seed.value for seed in run_seeds}
        is_ours = values.get("--seed") == values.get(seeds.OURS)
        return [one for one in super().seed_flags(run_seeds) if one != "--randomize" or not is_ours]


class VitestDriver(ScriptRunner, Reloading):
    runner = package = "vitest"
    separator = " > "
    report_start = "JSON report written"
    kept_options = (
        "--config=",
        "-c=",
        "--root=",
        "--dir=",
        "--environment=",
        "--globals",
        "--project=",
    )
    subcommands = ("run", "watch", "dev")
    replaced = r"--(run|watch|coverage(\.enabled)?|ui|changed|sequence\.shuffle.*)|-w"
    replaced_with_value = r"--(reporter|outputFile.*|shard|retry|bail|repeats)"
    switches = r"--(globals|dom|silent|isolate|passWithNoTests|typecheck|allowOnly|logHeapUsage)"

    def options(self, files: Sequence[str], pattern: str) -> list[str]:
        report = self.processes.scratch() / "report.json"
        reporters = ["--reporter=default", "--reporter=json", f"--outputFile.json={report}"]
        plain = ["--coverage.enabled=false", "--retry=0", f"--testNamePattern={pattern}"]
        return ["run", *files, *self.kept, *reporters, *plain]

    def report_in(self, output: str) -> Any:
        written = re.search(r"JSON report written to (.*report\.json)", output)
        return json.loads(Path(written[1]).read_bytes()) if written else None

    def results(self, report: Any) -> Iterator[Reported]:
        return _in_jests_format(report)

    def failure(self, finished: Finished, outcome: str = "failed") -> Execution:
        """Build the failure from any unhandled error in the output, which the report omits."""
        loose = re.search(
            r"(?s) (?:Unhandled Rejection|Uncaught Exception) \S*\n(.*?)\n(?:\n| \u276f)",
            finished.output,
        )
        return failure_from(loose[1]) if loose else super().failure(finished, outcome)

    def host_command(self, requests: Path) -> Sequence[str]:
        asked = {
            "arguments": [self.own.file, *self.kept],
            "file": self.own.file,
            "pattern": self.pattern([self.own]),
            "runs": RUNS_A_PROCESS,
        }
        (requests / "asked.json").write_text(json.dumps(asked))
        return [self.node, *self.node_options, str(INSIDE / "vitest_host.mjs"), str(requests)]

    def run(self, trial: RunPlan) -> Execution:
        run = super().run(trial)
        if run.outcome == "failed" and not run.message:  # from the host, which sends only the stack
            return replace(failure_from(run.excerpt), seeds=run.seeds)
        return run


class MochaDriver(BatchedScript):
    runner = package = "mocha"
    report_start = r'\{\s+"stats"'
    kept_options = (
        *("--require=", "-r=", "--config=", "--loader=", "--import=", "--file=", "--ui=", "-u="),
        *("--timeout=", "-t=", "--node-option=", "-n=", "--extension=", "--recursive"),
    )
    shares_a_process = True
    replaced = r"--(parallel|bail|watch|exit|no-exit|invert|forbid-pending)|-[pbwi]"
    replaced_with_value = r"-[ROj]|--(reporter(-options?)?|jobs|retries)"
    switches = r"--(recursive|check-leaks|colors?|forbid-only|full-trace|sort|inline-diffs)|-[cS]"
    title_filters = ("-g", "--grep", "-f", "--fgrep", "-i", "--invert")
    lists_without_running = True

    def selects(self, file: Path) -> bool:
        return True  # its listing loads only what the command would

    def options(self, files: Sequence[str], pattern: str) -> list[str]:
        # Any of the command's files may hold hooks or globals that the test needs.
        files = self.paths if self.setup.launch else files
        plain = ["--no-parallel", "--no-bail", "--retries=0", "--exit"]
        return [*files, *self.kept, *plain, "--reporter=json", f"--grep={pattern}"]

    def listing(self, files: Sequence[str]) -> list[str]:
        *options, everything = self.options(files, "^")
        return [*options, "--dry-run", *(self.title_options or [everything])]

    def batch_arguments(self, arguments: list[str], runs: int) -> list[str]:
        return [*arguments, f"--require={INSIDE / 'mocha_repeat.cjs'}"]

    def results(self, report: Any) -> Iterator[Reported]:
        tests = report["tests"]
        for test in tests:
            error = test["err"].get("stack") or test["err"].get("message") or ""
            error = error or _RETRIED * bool(test.get("currentRetry"))
            outcome = "failed" if error else "skipped" if test in report["pending"] else "passed"
            yield Reported(test.get("file") or "", (test["fullTitle"],), outcome, error)
        for hook in (one for one in report["failures"] if one not in tests):
            yield Reported(
                hook.get("file") or "", (), "failed", hook["err"].get("stack", hook["title"])
            )


class JasmineDriver(BatchedScript):
    runner = package = "jasmine"
    report_start = r'\{"flakybotJasmine"'
    kept_options = ("--config=", "--require=", "--helper=")
    shares_a_process = True
    replaced = r"--(reporter|parallel|random|seed|fail-fast)"
    switches = ".*"  # its values follow a `=`
    title_filters = ("--filter",)

    def selects(self, file: Path) -> bool:
        return True  # its listing loads only what the command would

    def options(self, files: Sequence[str], pattern: str) -> list[str]:
        files = self.paths if self.setup.launch else files
        reporter = f"--reporter={INSIDE / 'jasmine_reporter.cjs'}"
        return [*filter(None, files), *self.kept, reporter, "--random=false", f"--filter={pattern}"]

    def results(self, report: Any) -> Iterator[Reported]:
        for spec in report["flakybotJasmine"]:
            file = (spec.get("file") or "").removeprefix("file://")
            if "node_modules" in file or not Path(file).is_file():  # Jasmine 4 names no file
                file = str(self._named_file or "")
            outcome = spec["status"] if spec["status"] in ("passed", "failed") else "skipped"
            yield Reported(
                file, (spec["title"],) if "title" in spec else (), outcome, spec["error"]
            )


class PlaywrightDriver(BatchedScript):
    runner, package = "playwright", "@playwright/test"
    can_force = FROM_OUTSIDE  # its tests' work is done in a browser
    separator = " \u203a "
    report_start = r'\{\s+"config"'
    kept_options = ("--config=", "-c=")
    subcommands = ("test",)
    replaced = r"--(ui|fail-on-flaky-tests|last-failed|only-changed)|-x"
    replaced_with_value = r"-j|--(reporter|retries|workers|shard|repeat-each|max-failures)"
    switches = r"--(headed|quiet|forbid-only|fully-parallel|pass-with-no-tests|ignore-snapshots)"
    title_filters = ("-g", "--grep")
    lists_without_running = reloads = True
    _alone = threading.Lock()

    def batch_arguments(self, arguments: list[str], runs: int) -> list[str]:
        return [*arguments, f"--repeat-each={runs}", f"--workers={self.lanes}"]

    def judge_batch(self, finished: Finished, runs: int) -> Sequence[Execution]:
        results = self._read(finished.output) or []
        repeats = [[test for test in results if self._id(test) == case] for case in self.cases]
        if any(len(tests) != runs for tests in repeats) or not all(t.titles for t in results):
            return ()
        return [self.verdict(tests, Finished(0, "")) for tests in zip(*repeats, strict=True)]

    def run(self, trial: RunPlan) -> Execution:
        with self._alone:  # runs would share the port of its web server, and its folder of results
            return super().run(trial)

    def options(self, files: Sequence[str], pattern: str) -> list[str]:
        projects = {self._known[case].case for case in self.cases} - {""}
        paths = (literal(Path(file).as_posix()) + "$" for file in files)
        plain = ["--reporter=json", "--retries=0", "--workers=1", f"--grep={pattern}"]
        return [
            "test",
            *paths,
            *self.kept,
            *plain,
            *(f"--project={one}" for one in sorted(projects)),
        ]

    def listing(self, files: Sequence[str]) -> list[str]:
        paths = (literal(Path(file).as_posix()) + "$" for file in files)
        return ["test", *paths, *self.kept, *self.title_options, "--list", "--reporter=json"]

    def pattern(self, tests: Sequence[Reported]) -> str:
        """Return a `--grep` pattern for the tests, allowing for the file's name and for tags."""
        tags = r"(?: @\S+)*"
        names = (f"{tags} ".join(map(literal, one.titles)) for one in tests)
        return rf"\.[cm]?[jt]sx?{tags} +(?:{'|'.join(dict.fromkeys(names))}){tags}$"

    def results(self, report: Any) -> Iterator[Reported]:
        root, has_projects = report["config"]["rootDir"], len(report["config"]["projects"]) > 1

        def inside(suite: Any, file: str, groups: tuple[str, ...]) -> Iterator[Reported]:
            for spec, test in ((s, t) for s in suite["specs"] for t in s["tests"]):
                outcome = {"expected": "passed", "skipped": "skipped"}.get(test["status"], "failed")
                errors = [run["error"] for run in test["results"] if run.get("error")]
                error = "".join(one.get("stack") or one.get("message", "") for one in errors[:1])
                case = test["projectName"] if has_projects else ""
                yield Reported(file, (*groups, spec["title"]), outcome, error, case)
            for group in suite.get("suites", ()):
                yield from inside(group, file, (*groups, group["title"]))

        for suite in report["suites"]:
            yield from inside(suite, str(Path(root, suite["file"])), ())
        for error in report["errors"]:
            yield Reported("", (), "failed", error.get("stack") or error.get("message", ""))
