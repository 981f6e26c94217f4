"""Run a test under forced conditions, such as CPU load, a pause or a second copy of itself."""

import sys
import threading
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from subprocess import DEVNULL
from time import sleep

from bot.model.diagnoses import Trigger
from bot.model.redaction.credentials import without_credentials
from bot.model.results import Seed
from bot.model.trials import Problem
from bot.runner import seeds
from bot.runner.changes import kind_named, read_changes, value_of
from bot.runner.drivers.base import Driver
from bot.runner.processes import cores
from bot.runner.repeating import Progress, Repetition, skipped
from bot.runner.values import CannotRun, Execution, RunPlan, Stopped

STAGGER_SECONDS = 0.04  # the second copy starts while the first is held; see plugin/forcing.py
MOST_SPINNERS = 64
_SPIN = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: pass"


def run_forced(driver: Driver, plan: RunPlan) -> Execution:
    with _contention(driver, int(value_of("busy", plan.changes) or 0)):
        if not (copies := value_of("copies", plan.changes)):
            return driver.run(plan)
        plans = [plan, _as_its_copy(plan)]
        runs = _together(driver, plans) if copies == "together" else list(map(driver.run, plans))
        return next((run for run in runs if run.failed), runs[0])


def repeat_forced(
    driver: Driver,
    runs: int,
    earlier: Sequence[str] = (),
    progress: Progress = lambda _: None,
) -> Repetition:
    """Repeat the test under the set-up's forced changes, singly and each in a new process."""
    setup, tally = driver.setup, Repetition(runs, 1, tuple(earlier))
    if unknown := sorted(set(map(kind_named, setup.changes)) - driver.can_force):
        raise CannotRun(
            Problem.ERROR, f"{unknown[0]}=... cannot be forced on {driver.runner} tests"
        )
    plan = RunPlan(setup.pinned, tally.earlier, fresh=True, changes=setup.changes)
    paused = False
    with suppress(Stopped):
        for _ in range(runs):
            tally.add(run := run_forced(driver, plan))
            paused |= run.failed or bool(run.seen.get("pauses"))
            progress(tally)
    if not tally.runs:
        raise skipped(driver, tally.skips[0]) if tally.skips else Stopped(driver.processes.stopped)
    if value_of("pause", setup.changes) and not paused:
        tally.missed_its_pause = True
        driver.notes["unforced"] = "No run reached the line to pause at, so nothing was forced."
    return tally


def paused_line(change: str, folder: Path) -> str:
    """Return the line of source at which a `pause=` change pauses."""
    file, number = _place_of(change)
    return "".join(_source(folder / file)[number - 1 : number])


def relocated(trigger: Trigger, folder: Path) -> tuple[str, ...] | None:
    """Return the trigger's changes with each pause moved to where its line is now.

    Return None if such a line is gone.
    """
    changes, lines = [], iter(trigger.paused_lines)
    for change in read_changes(trigger.changes):
        if kind_named(change) == "pause" and (line := next(lines, "")):
            file, was = _place_of(change)
            source = map(without_credentials, _source(folder / file))
            now = [number for number, text in enumerate(source, 1) if text == line]
            if not now:
                return None
            nearest = min((abs(number - was), number) for number in now)[1]
            change = change.replace(f"{file}:{was},", f"{file}:{nearest},")
        changes.append(change)
    return tuple(changes)


def _place_of(change: str) -> tuple[str, int]:
    file, _, number = change.removeprefix("pause=").rsplit(",", 2)[0].rpartition(":")
    return file, int(number)


def _source(file: Path) -> list[str]:
    try:
        lines = file.read_bytes().splitlines()
    except OSError:
        return []
    return [line.decode("utf-8-sig", "replace").strip()[:200] for line in lines]


def _as_its_copy(plan: RunPlan) -> RunPlan:
    """Return the plan with other seeds, or both copies would pick one "random" port or name."""
    number = str(zlib.crc32(repr([one.value for one in plan.pinned]).encode()) % 2**31)
    pinned = tuple(Seed(one.name, number) if one.name == seeds.OURS else one for one in plan.pinned)
    return replace(plan, pinned=pinned, changes=(*plan.changes, f"draws={number}"))


def _together(driver: Driver, plans: list[RunPlan]) -> list[Execution]:
    both_ready = threading.Barrier(len(plans))

    def run(index: int) -> Execution:
        def wait() -> None:
            with suppress(threading.BrokenBarrierError):
                both_ready.wait()
            if driver.runner == "pytest":
                sleep(index * STAGGER_SECONDS)

        try:
            return driver.run(replace(plans[index], when_ready=wait))
        except BaseException:
            both_ready.abort()
            raise

    with ThreadPoolExecutor(len(plans)) as pool:
        return list(pool.map(run, range(len(plans))))


@contextmanager
def _contention(driver: Driver, per_core: int) -> Iterator[None]:
    command, processes = [sys.executable, "-I", "-S", "-c", _SPIN], driver.processes
    spinners = [
        processes.start(command, driver.setup.folder, {}, stdin=DEVNULL, stdout=DEVNULL)
        for _ in range(min(per_core * cores(), MOST_SPINNERS))
    ]
    try:
        yield
    finally:
        for spinner in spinners:
            processes.end(spinner)
