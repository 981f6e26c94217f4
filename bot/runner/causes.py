"""Summarize a rerun's failures by cause, each with a command that reproduces it."""

from bot.model.results import Kind, usable_seeds
from bot.model.sent_fields import MAX_SEED_SETS, MAX_TEXT
from bot.model.trials import MAX_CAUSES, Cause
from bot.reports.kinds import kind_of
from bot.runner.drivers.base import Driver
from bot.runner.repeating import Repetition, runs_to_see
from bot.runner.values import Execution, Isolate


def causes_of(tally: Repetition, driver: Driver) -> tuple[Cause, ...]:
    common = tally.commonest_first()[:MAX_CAUSES]
    return tuple(_cause(signature, runs, tally, driver) for signature, runs in common)


def _cause(signature: str, runs: list[Execution], tally: Repetition, driver: Driver) -> Cause:
    first = runs[0]
    replays = {replay.seeds: replay.failed / replay.runs for replay in tally.replays}
    # The seeds that proved themselves come first, and those that were not tried next.
    best = sorted(runs[:MAX_SEED_SETS], key=lambda run: -replays.get(run.seeds, 0.999))
    tried = [replays[run.seeds] for run in best if run.seeds in replays]
    if driver.setup.changes:
        command = driver.command(tally.asked, driver.setup.pinned, tally.earlier)
    elif not tally.plain and (not tried or max(tried) == 1):
        command = driver.reproduce(best[0].seeds, tally.earlier)
    else:
        enough, more = runs_to_see(len(runs), tally.runs), []
        if driver.isolate is Isolate.NONE:  # it may take all those runs to build up
            enough, more = max(enough, tally.runs), ["--isolate", "none"]
        command = driver.command(enough, driver.setup.pinned, tally.earlier, *more)
    kind = kind_of(first.message, first.excerpt) if first.outcome == "failed" else first.outcome
    return Cause(
        signature=signature,
        outcome=first.outcome,
        count=len(runs),
        message=first.message,
        excerpt=first.excerpt,
        kind=Kind(kind),
        seeds=tuple(usable_seeds(run.seeds) for run in best),
        reproduce=command if len(command) <= MAX_TEXT else "",
    )
