"""Find and rerun tests under Django's or unittest's runner: collect once, fork for each run."""

import threading
from contextlib import nullcontext
from pathlib import Path

from bot.model.trials import Problem
from bot.runner import pytest_files
from bot.runner.drivers.pytest import PytestDriver
from bot.runner.drivers.pytest_search import CollectedTest, look
from bot.runner.drivers.worker import PytestProcess, Start
from bot.runner.values import CannotRun, Execution, RunPlan, Setup


class UnittestDriver(PytestDriver):
    """Runs a test through the project's own unittest command. Without one, pytest is used."""

    runner = "unittest"
    collects_by_file = False

    def _search(self, name: str) -> CollectedTest:
        self._one_at_a_time: threading.Lock | None = None
        self._may_share = False
        name = name.removeprefix("__main__.")
        found = look(self._start(Start((), self.setup.pinned)), name, None, self.setup.folder)
        if found.worker.hello["has_database"]:
            # Two processes would make, and then destroy, test databases of the same name.
            self._one_at_a_time = threading.Lock()
            self.can_force -= {"copies"}
        return found

    def run(self, trial: RunPlan) -> Execution:
        with self._one_at_a_time or nullcontext():
            return super().run(trial)

    def _start(self, start: Start) -> PytestProcess:
        if self._one_at_a_time:
            self.close()
        return super()._start(start)


class DjangoDriver(UnittestDriver):
    runner = "django"

    @staticmethod
    def suits(setup: Setup) -> bool:
        return any(map(_is_djangos, _scripts(setup.folder)))

    def _search(self, name: str) -> CollectedTest:
        if not self.entry:
            self.entry = self._manage_py(name)
        return super()._search(name)

    def _manage_py(self, name: str) -> dict[str, object]:
        """Return the entry for `manage.py test`, of only the test's module if that will do."""
        top = self.setup.folder
        scripts = list(filter(_is_djangos, _scripts(top)))
        if not scripts:
            problem = "found no manage.py; give the project's test command after --"
            raise CannotRun(Problem.UNKNOWN, problem)
        file = pytest_files.named_file(name, top) or pytest_files.defining_file(name, top)
        above = [script for script in scripts if (top / (file or "")).is_relative_to(script.parent)]
        script = (above or scripts)[-1]
        labels = []
        if file and above and not self.setup.whole_suite:
            labels = [".".join((top / file).relative_to(script.parent).with_suffix("").parts)]
        folder = str(script.parent)
        return {"entry": [str(script)], "arguments": ["test", *labels], "started_in": folder}


def _scripts(folder: Path) -> list[Path]:
    return [path for depth in range(3) for path in sorted(folder.glob("*/" * depth + "manage.py"))]


def _is_djangos(script: Path) -> bool:
    return b"django" in script.read_bytes().lower()
