"""The loop: many runs with fresh seeds, then a few with the seeds that failed."""

import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from bot.model.redaction import redact
from bot.model.results import Seed
from bot.model.trials import MAX_TEXT, Problem, Replay
from bot.runner import seeds
from bot.runner.drivers.base import Driver
from bot.runner.values import CannotRun, Execution, RunPlan, Stopped
from bot.triage.signatures import signature

REPLAYED_FAILURES = 3
REPLAYS = 5
REPLAYS_OF_A_HANG = 2  # each takes the whole timeout
SKIPS_TO_GIVE_UP = 20
FRESH_SHARE = 0.85  # of the time budget, once there is a failure to replay


@dataclass
class Repetition:
    asked: int
    jobs: int
    earlier: tuple[str, ...] = ()
    runs: int = 0  # passed or failed
    failed: int = 0
    skips: list[str] = field(default_factory=list)
    causes: dict[tuple[str, str], list[Execution]] = field(
        default_factory=dict
    )  # (outcome, signature)
    hash_seeds: set[str] = field(default_factory=set)
    replays: list[Replay] = field(default_factory=list)

    @property
    def partial(self) -> bool:
        return self.runs + len(self.skips) < self.asked

    @property
    def may_have_collided(self) -> bool:
        """Whether it fails beside itself too often to have passed every replay by chance."""
        tries = sum(replay.runs for replay in self.replays if not replay.recorded)
        if self.jobs == 1 or not tries or any(replay.failed for replay in self.replays):
            return False
        return (1 - self.failed / self.runs) ** tries < 0.05

    def commonest_first(self) -> list[tuple[str, list[Execution]]]:
        return sorted(
            ((key[1], runs) for key, runs in self.causes.items()), key=lambda c: -len(c[1])
        )

    def add(self, run: Execution) -> None:
        if run.outcome == "skipped":
            self.skips.append(run.message)
            return
        self.runs += 1
        self.hash_seeds.update(seed.value for seed in run.seeds if seed.name == seeds.HASH)
        if run.failed:
            self.failed += 1
            message, excerpt = redact(run.message)[:MAX_TEXT], redact(run.excerpt)[-MAX_TEXT:]
            same = self.causes.setdefault((run.outcome, signature(message, excerpt)), [])
            same.append(replace(run, message=message, excerpt="" if same else excerpt))


Progress = Callable[[Repetition], object]


def repeat(
    driver: Driver,
    runs: int,
    jobs: int,
    earlier: Sequence[str] = (),
    progress: Progress = lambda _: None,
) -> Repetition:
    """Returns what it has when it is stopped, unless that is nothing."""
    tally = Repetition(runs, min(jobs, runs), tuple(earlier))
    trial = RunPlan(driver.setup.pinned, tally.earlier)
    processes, lock, left = driver.processes, threading.Lock(), runs

    def may_go_on() -> bool:
        nonlocal left
        with lock:
            left -= 1
            saving_time = tally.failed and processes.seconds > FRESH_SHARE * processes.budget
            only_skips = not tally.runs and len(tally.skips) >= SKIPS_TO_GIVE_UP
            return left >= 0 and not saving_time and not only_skips

    def lane(_: int) -> None:
        nonlocal left
        try:
            while may_go_on():
                run = driver.run(trial if tally.jobs > 1 else replace(trial, more=left))
                with lock:
                    tally.add(run)
                    progress(tally)
        except Stopped:
            pass
        finally:
            with lock:
                left = 0

    with ThreadPoolExecutor(tally.jobs) as pool:
        list(pool.map(lane, range(tally.jobs)))
    if not tally.runs:
        if tally.skips:
            raise skipped(driver, tally.skips[0])
        raise Stopped(processes.stopped)
    if runs > 1 and not seeds.pinned_number(driver.setup, trial.pinned):
        for run in _first_failures(tally):
            times = REPLAYS_OF_A_HANG if run.outcome == "timeout" else REPLAYS
            if (tried := replay(driver, run.seeds, earlier, times)).runs:
                tally.replays.append(tried)
    return tally


def replay(
    driver: Driver, pinned: tuple[Seed, ...], earlier: Sequence[str], times: int = REPLAYS
) -> Replay:
    """One at a time and isolated, as the reproduce command will run it."""
    runs = failed = 0
    try:
        for _ in range(times):
            run = driver.run(RunPlan(pinned, tuple(earlier), isolated=True))
            runs += run.outcome != "skipped"
            failed += run.failed
    except Stopped:
        pass
    return Replay(pinned, runs, failed)


def skipped(driver: Driver, reason: str) -> CannotRun:
    return CannotRun(
        Problem.SKIPPED, f"{driver.test} was skipped, so nothing ran: {redact(reason)}"
    )


def runs_to_see(failed: int, runs: int) -> int:
    """Enough to see a failure of that rate 99 times in 100."""
    return 1 if failed == runs else math.ceil(math.log(0.01) / math.log(1 - failed / runs))


def _first_failures(tally: Repetition) -> list[Execution]:
    """One of each cause before a second of any."""
    causes = [runs for _, runs in tally.commonest_first()]
    firsts = [runs[0] for runs in causes]
    seconds = [run for runs in causes for run in runs[1:3] if run.outcome != "timeout"]
    return (firsts + seconds)[:REPLAYED_FAILURES]
