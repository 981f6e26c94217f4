"""Format the results of `flakybot rerun` and `flakybot bisect` as text and as JSON."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from bot.model.controls import CONTROLS, without_colour
from bot.model.results import Seed
from bot.model.trials import Bisected, Cause, Replay
from bot.runner import seeds
from bot.runner.bisecting import CONFIRMATIONS, Bisection
from bot.runner.causes import causes_of
from bot.runner.drivers.base import Driver
from bot.runner.repeating import Repetition
from bot.runner.values import COMMAND
from bot.templates.words import count, duration, percent
from bot.triage.statistics import interval, upper_bound

SHOWN_CAUSES = 5
SHOWN_CASES = 5
SHOWN_SEEDS = 5
SHOWN_LINES = 12


def rerun_json(tally: Repetition, driver: Driver) -> dict[str, Any]:
    return {
        "test": driver.test,
        "runner": driver.runner,
        "isolate": driver.isolate,
        "shared_fixtures": driver.shared,
        "runs": tally.runs,
        "failed": tally.failed,
        "skipped": len(tally.skips),
        "partial": tally.partial,
        "interval": interval(tally.failed, tally.runs),
        "upper_bound": upper_bound(tally.failed, tally.runs),
        "seconds": round(driver.processes.seconds, 2),
        "failures": [
            {
                "outcome": run.outcome,
                "signature": signature,
                "test": run.case or driver.test,
                "message": run.message,
                "seeds": [asdict(seed) for seed in run.seeds],
                "reproduce": driver.reproduce(run.seeds, tally.earlier),
            }
            for signature, runs in tally.commonest_first()
            for run in runs
        ],
        "causes": [asdict(cause) for cause in causes_of(tally, driver)],
        "replays": [asdict(replay) for replay in tally.replays],
        "notes": list(_notes(tally, driver)),
    }


def rerun_text(tally: Repetition, driver: Driver) -> str:
    span = f"in {took(driver)}"
    if tally.failed:
        low, high = map(percent, interval(tally.failed, tally.runs))
        lines = [
            f"{driver.test} failed {tally.failed:,} of {count(tally.runs, 'run')} {span}.",
            f"Its failure rate is {percent(tally.failed / tally.runs)} "
            f"(95% interval: {low} to {high}).",
        ]
    else:
        bound = percent(upper_bound(0, tally.runs)).removeprefix("under ")
        lines = [
            f"{driver.test} failed 0 of {count(tally.runs, 'run')} {span}.",
            f"Run like this, its failure rate is below {bound}, with 95% confidence.",
        ]
    if (
        tally.runs == 1
        or driver.setup.changes
        or seeds.pinned_number(driver.setup, driver.setup.pinned)
    ):
        del lines[1]  # a rate says nothing of other seeds
    for cause in causes_of(tally, driver)[:SHOWN_CAUSES]:
        runs = tally.causes[cause.outcome, cause.signature]
        cases = Counter(run.case for run in runs if run.case and run.case != driver.test)
        lines += ["", *_cause(cause, tally.replays, cases)]
    if (hidden := len(tally.causes) - SHOWN_CAUSES) > 0:
        lines += ["", f"--json lists {count(hidden, 'more cause')}."]
    if notes := list(_notes(tally, driver)):
        lines += ["", *notes]
    return inert(lines)


def _cause(cause: Cause, replays: Sequence[Replay], cases: Counter[str]) -> Iterator[str]:
    noun = {"failed": ("failure", ""), "crash": ("crash", "crashes"), "timeout": ("hang", "")}
    headline = cause.message.strip().partition("\n")[0][:200]
    yield f"{count(cause.count, *noun[cause.outcome])}: {headline}"
    if excerpt := "\n".join(line[:200] for line in _around_error(cause)):
        yield textwrap.indent(excerpt, "    ")
    for case, times in cases.most_common(SHOWN_CASES):
        yield f"  In {case}: {times:,}"
    more = f" and {cause.count - SHOWN_SEEDS:,} more" if cause.count > SHOWN_SEEDS else ""
    shown = ", ".join(dict.fromkeys(map(_number, cause.seeds[:SHOWN_SEEDS])))
    own = [replay for replay in replays if replay.seeds in cause.seeds]
    decides = any(replay.failed == replay.runs for replay in own)
    if (decides or not own) and any(cause.seeds):
        yield f"  Seeds: {shown}{more}"
    if own:
        counts = (f"seed {_number(one.seeds)} fails {one.failed} of {one.runs}" for one in own)
        yield f"  Replayed: {', '.join(counts)}" + ": the seed does not decide it" * (not decides)
    if cause.reproduce:
        yield f"  Reproduce: {cause.reproduce}"


def _around_error(cause: Cause) -> list[str]:
    """Return the excerpt's last lines, or earlier ones if those would leave out the error."""
    lines = cause.excerpt.splitlines()
    error = cause.message.strip().partition("\n")[0].split(": ", 1)[-1]
    start = max(len(lines) - SHOWN_LINES, 0)
    if places := [n for n, line in enumerate(lines) if error and error in line]:
        start = min(start, max(places[-1] - 2, 0))
    return lines[start : start + SHOWN_LINES]


def _notes(tally: Repetition, driver: Driver) -> Iterator[str]:
    yield from driver.notes.values()
    if tally.partial:
        reason = driver.processes.stopped or "out of time"
        yield f"Stopped ({reason}) after {tally.runs:,} of {count(tally.asked, 'run')}."
    if tally.skips:
        yield f"Not counted: {count(len(tally.skips), 'skipped run')} ({tally.skips[0][:200]})."
    if tally.failed == tally.runs > 5 and not driver.setup.changes:
        yield "Every run failed, so it is broken here rather than flaky."
    if not tally.failed and tally.runs > 1 and not driver.setup.changes:
        if 0 < len(tally.hash_seeds) < min(tally.runs, 8) and not seeds.own_hash_seed(driver.setup):
            yield (
                f"The runs shared {count(len(tally.hash_seeds), 'value')} of {seeds.HASH}; "
                "--isolate process gives each its own."
            )
        if not tally.earlier and driver.runner != COMMAND:
            yield "If it fails only among other tests, try `flakybot bisect`."


def bisect_json(found: Bisection, driver: Driver) -> dict[str, Any]:
    return {
        "test": driver.test,
        "finding": found.finding,
        "polluters": found.polluters,
        "cumulative": found.finding is Bisected.CUMULATIVE,
        "earlier": found.tests,
        "message": found.message,
        "reproduce": found.reproduce or None,
        "searched": found.searched,
        "trials": found.trials,
        "seconds": round(driver.processes.seconds, 2),
        "notes": list(driver.notes.values()),
    }


def bisect_text(found: Bisection, driver: Driver) -> str:
    test, many = driver.test, len(found.tests) > 1
    rate = f"Measure it: {driver.command(100, driver.setup.pinned, ())}"
    lines = {
        Bisected.POLLUTERS: [
            f"{test} fails after" + f" these {len(found.tests)} together" * many + ":",
            *(
                f"  {one}" + " (importing it is enough)" * one.endswith(".py")
                for one in found.tests
            ),
        ],
        Bisected.CUMULATIVE: [
            f"The cause is cumulative: {test} fails after {count(len(found.tests), 'test')}, "
            "but no few of them are to blame.",
            "Look for something that builds up, such as memory, threads or open files.",
        ],
        Bisected.FAILS_ALONE: [f"{test} fails alone, so no other test is to blame.", rate],
        Bisected.PASSES: [
            f"{test} passes alone and after {count(found.searched, 'other test')}, "
            "singly and together.",
            "Give the order in which it failed with --order REPORT, and its seeds with --seed.",
        ],
        Bisected.UNSTEADY: [f"{test} both passes and fails in one order: it is chance.", rate],
        Bisected.UNFINISHED: [f"Stopped ({driver.processes.stopped}) before it had an answer."],
    }[found.finding]
    if found.tests:
        lines += [
            "",
            "Failure: " + found.message.strip().partition("\n")[0][:200],
            f"Confirmed: it fails {CONFIRMATIONS} of {CONFIRMATIONS} times like this and passes "
            f"{CONFIRMATIONS} of {CONFIRMATIONS} alone ({count(found.trials, 'trial')} among "
            f"{count(found.searched, 'suspect')}, {took(driver)}).",
            f"Reproduce: {found.reproduce}",
        ]
    return inert([*lines, *driver.notes.values()])


def _number(run_seeds: Sequence[Seed]) -> str:
    return next((seed.value for seed in run_seeds if seed.name == seeds.OURS), "none")


def took(driver: Driver) -> str:
    seconds = driver.processes.seconds
    return f"{seconds:.1f} s" if seconds < 10 else duration(seconds)


def inert(lines: Sequence[str]) -> str:
    """Join the lines, without colours or control characters that could drive the terminal."""
    return CONTROLS.sub("", without_colour("\n".join(lines)))
