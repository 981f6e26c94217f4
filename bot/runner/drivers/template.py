"""Rerun a test of any framework by filling in and running the config's `rerun.command`."""

import re
import shlex
from collections.abc import Sequence
from functools import cached_property

import regex

from bot.model.names import short_name
from bot.model.reproduce_commands import literal
from bot.model.results import Outcome, Seed
from bot.model.trials import Problem
from bot.runner import endings, seeds
from bot.runner.drivers.program import Program, results_in
from bot.runner.processes import Finished, Processes
from bot.runner.values import COMMAND, CannotRun, Execution, Setup

_SHELL_SIGNAL = 128
# Many runners exit with 0 when their filter matches nothing.
_RAN_NOTHING = re.compile(
    r"\bno tests? (ran|found|to run|were found|matche[sd]|is available)|\bran 0 tests"
    r"|\b0 (passing|examples|runs,)|\btests run: 0\b|^Tests: +\d+ skipped, \d+ total"
    r"|^OK \(skipped=1\)|^# pass 0$",
    re.IGNORECASE | re.MULTILINE,
)
_ABSENT = "NoSuchTest"


class Template(Program):
    runner = COMMAND

    def __init__(self, name: str, setup: Setup, processes: Processes) -> None:
        super().__init__(setup, processes)
        if not setup.config.rerun.command:
            raise CannotRun(Problem.ERROR, "set rerun.command in .github/flakybot.yml")
        self.test, self.cases = name, [name]
        self._words = shlex.split(setup.config.rerun.command)
        self._values = self._values_for(name)
        if any(value.startswith("-") for value in self._values.values()):
            raise CannotRun(Problem.UNKNOWN, f"{name} would be taken for an option")
        if not self._values["file"] and "{file}" in setup.config.rerun.command:
            raise CannotRun(Problem.UNKNOWN, f"rerun.command needs a file; write FILE::{name}")

    def _values_for(self, name: str) -> dict[str, str]:
        container, mark, _ = name.partition("::")
        return {
            "test": name,
            "name": short_name(name),
            "pattern": f"^{literal(short_name(name))}$",
            "file": self.setup.file or container * bool(mark),
            "dotted": name.replace("::", "."),
        }

    def arguments(self, run_seeds: Sequence[Seed], earlier: Sequence[str]) -> list[str]:
        return self._filled(self._values, run_seeds)

    def _filled(self, names: dict[str, str], run_seeds: Sequence[Seed]) -> list[str]:
        number = seeds.pinned_number(self.setup, run_seeds) or seeds.draw(self.setup)
        values = names | {"seed": number}
        fill = re.compile(r"\{(" + "|".join(values) + r")\}")
        words = [fill.sub(lambda found: values[found[1]], word) for word in self._words]
        has_variables = re.match(r"\w+=", self._words[0])
        return ["env"] * bool(has_variables) + words + seeds.flags(run_seeds, self.setup.framework)

    def judge(self, finished: Finished) -> Execution:
        code, output = finished.code, finished.output
        if code is None or code < 0:
            return self.died(finished)
        if _SHELL_SIGNAL < code < _SHELL_SIGNAL + 32:
            return self.died(Finished(_SHELL_SIGNAL - code, output))
        if code in (126, 127):
            raise CannotRun(Problem.ERROR, f"rerun.command did not start: {endings.gist(output)}")
        if code:
            return self.failure(finished) if self._ran(output, failing=True) else _NOT_RUN
        if not self._ran(output, failing=False):
            return _NOT_RUN
        is_proven = self.setup.config.rerun.passed or _steady(output) != self._output_for_no_test
        return Execution("passed") if is_proven else _UNPROVEN

    @cached_property
    def _output_for_no_test(self) -> str | None:
        """Return what the command prints for a test that does not exist, if it exits with 0."""
        head, _, tail = self.test.rpartition(name := short_name(self.test))
        absent = self._values_for(head + name[:1] + _ABSENT + name[1:] + tail)
        if not any(re.search(r"\{(test|name|pattern|dotted)\}", word) for word in self._words):
            return None
        command = self._filled(absent, ())
        finished = self.processes.run(command, self.folder, timeout=self.setup.timeout)
        return _steady(finished.output.replace(_ABSENT, "")) if finished.code == 0 else None

    def _ran(self, output: str, failing: bool) -> bool:
        if not failing and (pattern := self.setup.config.rerun.passed):
            return bool(regex.search(pattern, output, regex.MULTILINE, timeout=10))
        outcomes = {result.outcome for result in results_in(output)}
        if outcomes:
            return outcomes != {Outcome.SKIPPED} or failing
        counted = re.search(r"(?i)\b[1-9]\d* (failing|failed|failures?)\b|# fail [1-9]", output)
        return bool(counted) or not _RAN_NOTHING.search(output)


def _steady(output: str) -> str:
    """Strip times and seeds from the output, but keep counts, so that runs can be compared."""
    return re.sub(r"\d+(?:[.:]\d+)+|\d+ ?[m\u00b5n]?s\b|\d{4,}|\d+%", "", output)


_UNPROVEN = Execution(
    "skipped",
    message="rerun.command does just the same for a test that is not there; "
    "if it did run, set rerun.passed",
)
_NOT_RUN = Execution("skipped", message="rerun.command skipped it, or selected no test")
