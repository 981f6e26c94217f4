"""Any other runner, through the config's `rerun.command`."""

import re
import shlex
from collections.abc import Sequence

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


class Template(Program):
    runner = COMMAND

    def __init__(self, name: str, setup: Setup, processes: Processes) -> None:
        super().__init__(setup, processes)
        if not setup.config.rerun.command:
            raise CannotRun(Problem.ERROR, "set rerun.command in .github/flakybot.yml")
        self.test, self.cases = name, [name]
        container, mark, _ = name.partition("::")
        self._words = shlex.split(setup.config.rerun.command)
        self._values = {
            "test": name,
            "name": short_name(name),
            "pattern": f"^{literal(short_name(name))}$",
            "file": setup.file or container * bool(mark),
            "dotted": name.replace("::", "."),
        }
        if any(value.startswith("-") for value in self._values.values()):
            raise CannotRun(Problem.UNKNOWN, f"{name} would be taken for an option")
        if not self._values["file"] and "{file}" in setup.config.rerun.command:
            raise CannotRun(Problem.UNKNOWN, f"rerun.command needs a file; write FILE::{name}")

    def arguments(self, run_seeds: Sequence[Seed], earlier: Sequence[str]) -> list[str]:
        number = seeds.pinned_number(self.setup, run_seeds) or seeds.draw(self.setup)
        values = self._values | {"seed": number}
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
        return Execution("passed") if self._ran(output, failing=False) else _NOT_RUN

    def _ran(self, output: str, failing: bool) -> bool:
        if not failing and (pattern := self.setup.config.rerun.passed):
            return bool(regex.search(pattern, output, regex.MULTILINE, timeout=10))
        outcomes = {result.outcome for result in results_in(output)}
        if outcomes:
            return outcomes != {Outcome.SKIPPED} or failing
        counted = re.search(r"(?i)\b[1-9]\d* (failing|failed|failures?)\b|# fail [1-9]", output)
        return bool(counted) or not _RAN_NOTHING.search(output)


_NOT_RUN = Execution("skipped", message="rerun.command skipped it, or selected no test")
