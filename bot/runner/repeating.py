"""Repeat a test with fresh seeds, count its failures, and replay the seeds that failed."""

import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from bot.model.redaction import redact, redact_failure
from bot.model.results import Seed
from bot.model.sent_fields import MAX_TEXT
from bot.model.trials import MAX_CAUSES, Problem, Replay
from bot.runner import seeds
from bot.runner.drivers.base import Driver
from bot.runner.values import CannotRun, Execution, RunPlan, Stopped
from bot.triage.signatures import signature

REPLAYED_FAILURES = 3
REPLAYS = 5
REPLAYS_OF_A_HANG = 2  # each takes the whole timeout
SKIPS_TO_GIVE_UP = 20
FRESH_SHARE = 0.75  # of the time that is left, once there is a failure to replay and check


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
    plain: bool = False  # the runs were plain ones, with no fork and no seed of ours
    missed_its_pause: bool = False  # a pause was to be forced, but no run reached its line
    doubted: bool = False  # cut short by a failure that did not come back in a run of its own

    @property
    def partial(self) -> bool:
        return self.runs + len(self.skips) < self.asked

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
            same = self.causes.setdefault((run.outcome, signature_of(run)), [])
            message, excerpt = redacted_texts(run)
            same.append(replace(run, message=message, excerpt="" if same else excerpt))


def sendable(words: str) -> str:
    """Redact a text, and cut it to the length that an answer may hold."""
    return redact(words)[:MAX_TEXT]


def redacted_texts(run: Execution) -> tuple[str, str]:
    """Return a failure's message and excerpt, redacted as those of a CI report are."""
    redacted = redact_failure(run.message, run.excerpt)
    return redacted.message[:MAX_TEXT], redacted.output[-MAX_TEXT:]


def signature_of(run: Execution) -> str:
    return signature(*redacted_texts(run))


Progress = Callable[[Repetition], object]


def repeat(
    driver: Driver,
    runs: int,
    jobs: int,
    earlier: Sequence[str] = (),
    progress: Progress = lambda _: None,
    plain: bool = False,
) -> Repetition:
    """Run the test `runs` times and return the tally, which is partial if it is stopped early.

    While runs overlap or share fixtures, each new kind of failure is replayed at once, without
    either. If it does not come back every time, the count ends there as `doubted`.
    """
    tally = Repetition(runs, min(jobs, runs), tuple(earlier), plain=plain)
    processes = driver.processes
    until = FRESH_SHARE * processes.budget + (1 - FRESH_SHARE) * processes.seconds
    replayed: dict[int, Replay] = {}

    def replay_once(run: Execution) -> Replay:
        if id(run) not in replayed:
            times = REPLAYS_OF_A_HANG if run.outcome == "timeout" else REPLAYS
            replayed[id(run)] = replay(driver, run.seeds, earlier, times)
        return replayed[id(run)]

    def is_doubtful(run: Execution) -> bool:
        if tally.jobs == 1 and not driver.shared:
            return False
        again = replay_once(run)
        return not again.runs or again.failed < again.runs

    while not tally.doubted and _run_until_news(driver, tally, until, progress):
        firsts = [same[0] for same in tally.causes.values()][:MAX_CAUSES]
        tally.doubted = any(map(is_doubtful, firsts))
    if not tally.runs:
        if tally.skips:
            raise skipped(driver, tally.skips[0])
        raise Stopped(processes.stopped)
    if runs > 1 and not plain and not tally.doubted:
        if not seeds.pinned_number(driver.setup, driver.setup.pinned):
            tally.replays = [one for one in map(replay_once, _first_failures(tally)) if one.runs]
        if tally.jobs > 1 or driver.shared:
            tally.doubted = any(one.failed < one.runs for one in tally.replays)
    return tally


def _run_until_news(driver: Driver, tally: Repetition, until: float, progress: Progress) -> bool:
    """Add runs to the tally, and return whether they paused early for a new kind of failure."""
    trial = RunPlan(driver.setup.pinned, tally.earlier, plain=tally.plain)
    lock, known = threading.Lock(), len(tally.causes)
    left = tally.asked - tally.runs - len(tally.skips)

    def has_news() -> bool:
        return len(tally.causes) > known and (tally.jobs > 1 or bool(driver.shared))

    def may_go_on() -> bool:
        nonlocal left
        with lock:
            left -= 1
            saving_time = tally.failed and driver.processes.seconds > until
            only_skips = not tally.runs and len(tally.skips) >= SKIPS_TO_GIVE_UP
            return left >= 0 and not (saving_time or only_skips or has_news())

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
    return has_news()


def replay(
    driver: Driver, pinned: tuple[Seed, ...], earlier: Sequence[str], times: int = REPLAYS
) -> Replay:
    """Rerun the test with these seeds, singly and isolated as the reproduce command will."""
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
    """Return how many runs it takes to see a failure of this rate 99 times in 100."""
    return 1 if failed == runs else math.ceil(math.log(0.01) / math.log(1 - failed / runs))


def _first_failures(tally: Repetition) -> list[Execution]:
    """Pick the failures to replay: one of each cause before a second of any."""
    causes = [runs for _, runs in tally.commonest_first()]
    firsts = [runs[0] for runs in causes]
    seconds = [run for runs in causes for run in runs[1:3] if run.outcome != "timeout"]
    return (firsts + seconds)[:REPLAYED_FAILURES]
