"""Run a test under forced conditions, such as CPU load, a pause or a second copy of itself."""

import threading
import zlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from time import sleep

from bot.model.diagnoses import Trigger
from bot.model.pauses import Pause, pauses_in
from bot.model.redaction.credentials import without_credentials
from bot.model.results import Seed
from bot.model.trials import Problem
from bot.runner import seeds
from bot.runner.changes import kind_named, read_changes, value_of
from bot.runner.drivers.base import Driver
from bot.runner.load import crowded, delaying, stalling
from bot.runner.repeating import Progress, Repetition, skipped
from bot.runner.values import CannotRun, Execution, RunPlan, Stopped

STAGGER_SECONDS = 0.04  # the second copy starts while the first is held; see plugin/forcing.py


def run_forced(driver: Driver, plan: RunPlan) -> Execution:
    busy, stall, late = (value_of(kind, plan.changes) for kind in ("busy", "stall", "late"))
    born: list[int] = []
    with (
        crowded(driver.processes, driver.setup.folder, int(busy or 0)),
        stalling(driver.processes, stall),
        delaying(driver.processes, late, born),
    ):
        if late:
            run = driver.run(replace(plan, fresh=True))  # or our own fork might be counted
            return replace(run, seen={**run.seen, "processes": len(born)})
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
    has_length = any(pause.seconds for pause in pauses_in(setup.changes))
    if (has_length or value_of("collect", setup.changes)) and not paused:
        tally.missed_its_pause = True
        driver.notes["unforced"] = "No run reached the line to pause at, so nothing was forced."
    return tally


def paused_lines(changes: Sequence[str], folder: Path) -> tuple[str, ...]:
    """Return the line of source at which each `pause=` or `collect=` change acts."""
    places = filter(None, map(_place_of, changes))
    lines = ("".join(_source(folder / file)[number - 1 : number]) for file, number in places)
    return tuple(map(without_credentials, lines))


def relocated(trigger: Trigger, folder: Path) -> tuple[str, ...] | None:
    """Return the trigger's changes with each pause moved to where its line is now.

    Return None if such a line is gone.
    """
    changes, lines = [], iter(trigger.paused_lines)
    for change in read_changes(trigger.changes):
        if (place := _place_of(change)) and (line := next(lines, "")):
            file, was = place
            source = map(without_credentials, _source(folder / file))
            now = [number for number, text in enumerate(source, 1) if text == line]
            if not now:
                return None
            nearest = min((abs(number - was), number) for number in now)[1]
            change = change.replace(f"={file}:{was}", f"={file}:{nearest}", 1)
        changes.append(change)
    return tuple(changes)


def _place_of(change: str) -> tuple[str, int] | None:
    pause = Pause.parse(change)
    file, _, number = (pause.place if pause else value_of("collect", [change])).rpartition(":")
    return (file, int(number)) if file else None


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
