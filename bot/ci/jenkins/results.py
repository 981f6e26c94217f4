"""Read a finished Jenkins build into one run for each stage that ran tests or failed."""

import io
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from typing import IO, BinaryIO, cast
from urllib.parse import quote

from bot.ci.jenkins.builds import Build, attempt_of, code_of
from bot.ci.jenkins.findings import (
    StageFindings,
    after_retries,
    has_failure,
    has_tests,
    place_report,
)
from bot.ci.jenkins.junit import read_test_report
from bot.ci.jenkins.server import Jenkins, Missing, Refused
from bot.ci.jenkins.stages import Stage, log_path, read_stages
from bot.ci.provider import Collected
from bot.ci.sandbox import Stopped, merge_limited, run_limited
from bot.config.seeds import SeedPattern
from bot.model.results import Ending, Report
from bot.model.runs import Origin
from bot.reports.reading import NotAReport, read_report

PROVIDER = "jenkins"
MAX_LOG = 2**30  # of the console, and of each step
MAX_STEPS = 1000  # whose logs are fetched, at one request each
EDGE = 2 * 2**20  # how much of the console's two ends is searched for Jenkins's own lines

_NOTE = re.compile(rb"\x1b\[8mha:[^\x1b]*\x1b\[0m")  # markup that Jenkins keeps inside a log
_MACHINE = re.compile(r"Running on (.{1,200}?) in \S*[/\\]|Building remotely on (\S{1,200})")
_TIMED_OUT = re.compile(r"Timeout has been exceeded|Build timed out \(after")


def collect(
    jenkins: Jenkins, build: Build, sha: str, seeds: Sequence[SeedPattern] = ()
) -> Collected:
    """Read a build's logs and test report into runs. `sha` is the commit that got its status.

    Each run counts as a fork's until GitHub has been asked.
    """
    return _Reading(jenkins, build, seeds).collect(sha)


class _Reading:
    def __init__(self, jenkins: Jenkins, build: Build, seeds: Sequence[SeedPattern]) -> None:
        self._jenkins, self._build, self._seeds = jenkins, build, seeds
        self._attempt = attempt_of(jenkins, build)
        self._collected = Collected((PROVIDER, str(self._attempt.first), self._attempt.number))
        self._steps_left = MAX_STEPS
        self._machine, self._timed_out = build.node, False
        self._labels: dict[str, tuple[str, ...]] = {"": ()}

    def collect(self, sha: str) -> Collected:
        build = self._build
        stages = read_stages(self._jenkins, build.place)
        aborted = build.result == "ABORTED" or any(stage.aborted for stage in stages)
        whole, beginning, end = self._console(read=not stages, to_the_end=aborted)
        # Jenkins also says ABORTED of what hung until its time was up.
        self._timed_out = aborted and bool(_TIMED_OUT.search(beginning + end))
        if named := _MACHINE.search(beginning):
            self._machine = self._machine or named[1] or named[2]
        origin = Origin(
            provider=PROVIDER,
            run=str(self._attempt.first),
            attempt=self._attempt.number,
            job=build.project,
            **asdict(code_of(build, beginning, sha)),
            started_at=self._attempt.first_started_at,
            finished_at=build.finished_at,
            url=self._jenkins.url(build.place),
            cancelled=build.result in ("ABORTED", "NOT_BUILT") and not self._timed_out,
        )
        found = [StageFindings(stage, self._stage_log(stage)) for stage in stages]
        found = found or [StageFindings(Stage((), aborted=build.result == "ABORTED"), whole)]
        with self._noting("The test report"):
            documents = read_test_report(self._jenkins, build.place)
            order = {one.stage.names: index for index, one in enumerate(found)}
            for names in sorted(documents, key=lambda names: order.get(names, len(order))):
                if junit := self._read(io.BytesIO(documents[names]), "The test report"):
                    place_report(junit, names if stages else (), found)
        self._add_runs(origin, found)
        return self._collected

    def _console(self, read: bool, to_the_end: bool) -> tuple[Report | None, str, str]:
        """Download the console log. Return its report if `read` is set, its start and its end."""
        limit = MAX_LOG if read or to_the_end else EDGE
        path = f"{self._build.place.path}consoleText"
        with self._noting("The console"), self._jenkins.download(path, limit) as file:
            report = self._read(file, "The console") if read else None
            file.seek(0)
            beginning = file.read(EDGE)
            file.seek(max(0, file.seek(0, io.SEEK_END) - EDGE))
            return report, beginning.decode(errors="replace"), file.read().decode(errors="replace")
        return None, "", ""

    def _stage_log(self, stage: Stage) -> Report | None:
        earlier, last = self._logs(stage.retried), self._logs(stage.steps)
        return after_retries(earlier, merge_limited(last, self._note)) if last else None

    def _logs(self, steps: list[str]) -> list[Report]:
        reports: list[Report] = []
        for step in steps:
            self._steps_left -= 1
            if self._steps_left < 0:
                self._note(f"Only the logs of the first {MAX_STEPS:,} steps were read")
                break
            with self._noting(what := f"The log of step {step}"), self._log(step) as file:
                reports += filter(None, [self._read(file, what)])
        return reports

    @contextmanager
    def _log(self, step: str) -> Iterator[IO[bytes]]:
        """Open a step's log without Jenkins's markup. It is empty if the step printed nothing."""
        path = log_path(self._build.place, step)
        with tempfile.SpooledTemporaryFile(2**20) as plain:
            with suppress(Missing), self._jenkins.download(path, MAX_LOG) as stored:
                while chunk := stored.read(2**20) + stored.readline(2**20):
                    plain.write(_NOTE.sub(b"", chunk))
            plain.seek(0)
            yield plain

    def _read(self, file: IO[bytes], what: str) -> Report | None:
        with suppress(NotAReport), self._noting(what):  # most steps run no tests
            return run_limited(read_report, cast(BinaryIO, file), seed_patterns=self._seeds)
        return None

    def _add_runs(self, origin: Origin, found: list[StageFindings]) -> None:
        runs, failed = self._collected.runs, self._build.result in ("FAILURE", "UNSTABLE")
        for one in found:
            report = merge_limited([part for part in (one.junit, one.log) if part], self._note)
            red = one.stage.red or one.stage.aborted or (failed and has_failure(report))
            if has_tests(report) or (red and self._build.result != "SUCCESS"):
                if one.stage.aborted and self._timed_out and report.ending != Ending.FINISHED:
                    report.ending = Ending.TIMEOUT
                runs.append((self._origin(origin, one.stage, red), report))
        if failed and not any(origin.red for origin, _ in runs):
            # Something else broke, so a retry must not be promised for the tests' sake alone.
            plain = [index for index, (one, _) in enumerate(runs) if one.job == origin.job]
            if plain:
                runs[plain[0]] = replace(runs[plain[0]][0], red=True), runs[plain[0]][1]
            else:
                runs.append((self._origin(origin, Stage(()), True), Report(format="none")))
        seconds = (self._build.finished_at - self._build.started_at).total_seconds()
        runs[:] = [(replace(one, seconds=seconds / len(runs)), report) for one, report in runs]

    def _origin(self, origin: Origin, stage: Stage, red: bool) -> Origin:
        machine = self._machine if not stage.names else ""
        if stage.agent:
            with self._noting("A machine's name"), self._log(stage.agent) as file:
                named = _MACHINE.search(file.read(EDGE).decode(errors="replace"))
                machine = named[1] if named else ""
        return replace(
            origin,
            job=" / ".join([origin.job, *stage.names]),
            runner=machine,
            labels=self._labels_of(machine),
            red=red and self._build.result != "SUCCESS",
            # `failFast` aborts the other branches of a build that then says FAILURE.
            cancelled=origin.cancelled or (stage.aborted and not self._timed_out),
        )

    def _labels_of(self, machine: str) -> tuple[str, ...]:
        """Return an agent's labels, or none if it was made for one build and is gone."""
        if machine not in self._labels:
            self._labels[machine] = ()
            with suppress(Refused):
                path = f"computer/{quote(machine, safe='')}/"
                given = self._jenkins.api(path, "assignedLabels[name]").get("assignedLabels", [])
                self._labels[machine] = tuple(sorted({one["name"] for one in given} - {machine}))
        return self._labels[machine]

    @contextmanager
    def _noting(self, what: str) -> Iterator[None]:
        try:
            yield
        except (Refused, Stopped) as error:
            self._note(f"{what} cannot be read: {error}")

    def _note(self, problem: str) -> None:
        if problem not in self._collected.problems:
            self._collected.problems.append(problem)
