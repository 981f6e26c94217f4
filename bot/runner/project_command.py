"""Run the project's own test command with hooks that pause each test runner as it starts.

The other end is hooks/report.py. A runner stays paused while flakybot uses what it learnt from it,
so whatever the command set up first, such as a server or a temporary environment, is still there.
"""

import json
import shlex
import shutil
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from bot.model.controls import without_colour
from bot.model.trials import Problem
from bot.runner import arming, endings
from bot.runner.drivers.jvm import GradleDriver, MavenDriver
from bot.runner.hooks.report import GO_ON, RUN
from bot.runner.processes import Processes, tail
from bot.runner.values import CannotRun, Clock, Launch

LONGEST_WAIT = 6 * 3600  # seconds for the next runner: as long as a job on GitHub may take
CLEAN_UP_SECONDS = 10
_POLL = 0.01
_BUILDS = ("maven", "gradle")  # later parts of the command may need what these make


class Listener:
    """Reads the launches that the hooks in `folder` report."""

    def __init__(
        self, folder: Path, ending: Callable[[], str | None], words: Sequence[str] = ()
    ) -> None:
        self.words = tuple(words)  # empty in CI, where the command is a step of the workflow
        self.used: Launch | None = None  # the last one that held a test
        self._folder = folder
        self._ending = ending  # how the command ended, or None while it runs
        self._seen: list[Launch] = []
        self._paused: Path | None = None

    @property
    def is_paused(self) -> bool:
        return bool(self._paused)

    def launches(self, clock: Clock) -> Iterator[Launch]:
        """Yield the runner launches seen so far, then let the command go on to each further one."""
        yield from list(self._seen)
        while launch := self._next(clock):
            yield launch

    def unreached(self, error: CannotRun | None) -> CannotRun:
        """Return the error for a command that ended without reaching the test.

        `error` is a runner's, if any was started.
        """
        command = f"`{shlex.join(self.words)}`" if self.words else "CI's test step"
        ending = f" ({said})" if (said := self._ending()) else ""
        if not error:
            detail = f"{command} started no runner that flakybot can hook for this test{ending}"
            return CannotRun(Problem.ERROR, detail)
        if error.problem is not Problem.UNKNOWN:
            return error
        detail = f"{command} never reached the test{ending}: {error.detail}"
        unknown = CannotRun(error.problem, detail, error.candidates)
        unknown.listed = error.listed
        return unknown

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Keep touching the `listening` file during the block, and delete it afterwards.

        Hooks wait for as long as that file is fresh, and fail their runner once it is gone.
        """
        sign, done = self._folder / "listening", threading.Event()
        sign.touch()

        def keep_fresh() -> None:
            while not done.wait(5):
                sign.touch()

        (thread := threading.Thread(target=keep_fresh, daemon=True)).start()
        try:
            yield
        finally:
            done.set()
            thread.join()
            sign.unlink(missing_ok=True)

    def _next(self, clock: Clock) -> Launch | None:
        self._release()
        until = time.monotonic() + LONGEST_WAIT
        with clock.clock_stopped():
            while time.monotonic() < until:
                clock.check()
                has_ended = self._ending() is not None
                if file := min(self._folder.glob("*.launch"), default=None):
                    return self._read(file)
                if has_ended:
                    break
                time.sleep(_POLL)
        return None

    def _read(self, file: Path) -> Launch:
        said = json.loads(file.read_text())
        file.unlink()
        environment = arming.disarmed(self._folder, said["environment"])
        words = tuple(said["words"])
        launch = Launch(said["runner"], words, Path(said["folder"]), environment, said["details"])
        if launch.runner == "go":  # which deletes the binary once it has run
            kept = Path(shutil.copy(words[0], file.with_suffix(".test.exe")))
            launch = replace(launch, words=(str(kept), *words[1:]))
        self._seen.append(launch)
        self._paused = file
        return launch

    def _release(self) -> None:
        if file := self._paused:
            code = RUN if self._seen[-1].runner in _BUILDS else GO_ON
            file.with_suffix(".answer").write_text(str(code))
            file.with_suffix(".answer").replace(file.with_suffix(".reply"))
            self._paused = None


def may_be_jvm(folder: Path) -> bool:
    names = (*MavenDriver.build_files, *GradleDriver.build_files)
    return any(any(folder.glob(depth + name)) for depth in ("", "*/") for name in names)


@contextmanager
def running(words: Sequence[str], top: Path, for_jvm: bool) -> Iterator[Listener | None]:
    """Start the command in `top`, if there is one, and end it afterwards."""
    if not words:
        yield None
        return
    with Processes() as processes:
        folder = processes.scratch().resolve()
        arming.write_hooks(folder, processes, for_jvm)

        def ending() -> str | None:
            if (code := child.process.poll()) is None:
                return None
            with (folder / "output").open("rb") as file:
                said = endings.gist(without_colour(tail(file)))
            return f"it exited with {code}: {said}" if code else ""

        listener = Listener(folder, ending, words)
        with (folder / "output").open("ab") as output:
            variables = arming.armed(folder, processes.environment)
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            child = processes.start(words, top, variables, **streams)
        try:
            with listener.listening():
                yield listener
        finally:
            # The paused runner now fails, and the command gets time for its own clean-up.
            with suppress(subprocess.TimeoutExpired):
                child.process.wait(CLEAN_UP_SECONDS if listener.is_paused else 0)
