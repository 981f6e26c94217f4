"""Carry out the server's request to rerun, bisect, diagnose, fix or verify tests here."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bot.config.reading import local_config
from bot.errors import BadInput
from bot.model import trials
from bot.model.frameworks import framework_named
from bot.model.results import Seed, usable_seeds
from bot.model.sent_fields import MAX_ID, MAX_NAMED, MAX_TEXT
from bot.model.trials import Answer, Bisected, Company, Mode, Problem, Replay, Request
from bot.runner import orders, seeds
from bot.runner.bisecting import bisect
from bot.runner.branch import git
from bot.runner.causes import causes_of
from bot.runner.choose_driver import driver_for
from bot.runner.diagnosis.diagnosing import diagnose
from bot.runner.diagnosis.lab import Lab
from bot.runner.drivers.base import Driver
from bot.runner.fixing.in_ci import answer_fix, answer_proof
from bot.runner.forced_runs import relocated, repeat_forced
from bot.runner.processes import Processes, cores
from bot.runner.project_command import Listener
from bot.runner.repeating import replay, sendable
from bot.runner.ruling_out import blames_forking, checked_repeat
from bot.runner.values import CannotRun, Setup, Stopped
from bot.runner.verifying import verify

REPLAY_SHARE = 0.5  # of the budget, after which no more recorded seeds are begun


def perform(
    request: Request,
    shard: int,
    folder: Path,
    processes: Processes,
    lifted: bool = False,
    command: Listener | None = None,
) -> Answer:
    """Carry out one shard of the request, and return the answer.

    Whatever goes wrong with the test is in the answer, and not raised.
    """
    answer = Answer(request.nonce, checked_out(folder), shard)
    try:
        answer = _carry_out(request, answer, folder, processes, lifted, command)
    except Stopped:
        finding = Bisected.UNFINISHED if request.mode is Mode.BISECT else None
        answer = replace(answer, partial=True, finding=finding)
    except CannotRun as error:
        candidates = tuple(one[:MAX_ID] for one in error.candidates[:MAX_NAMED])
        answer = replace(
            answer, problem=error.problem, detail=sendable(error.detail), candidates=candidates
        )
    except BadInput as error:
        answer = replace(answer, problem=Problem.ERROR, detail=sendable(str(error)))
    return replace(answer, seconds=round(processes.seconds, 2))


def checked_out(folder: Path) -> str:
    return (git(folder, "rev-parse", "--verify", "--quiet", "HEAD") or b"").decode().strip()


def _carry_out(
    request: Request,
    answer: Answer,
    folder: Path,
    processes: Processes,
    lifted: bool,
    command: Listener | None,
) -> Answer:
    if answer.commit and not answer.commit.startswith(request.commit):
        raise BadInput(f"the checkout is at {answer.commit}, not at {request.commit}")
    config, is_bisect = local_config(folder), request.mode is Mode.BISECT
    if request.verify:
        setup = Setup(folder, config, config.rerun.timeout, command=command)
        verified = verify(request.verify, setup, processes)
        # Those that failed are kept, if there are too many.
        verified.sort(key=lambda one: not (one.failed or one.weakness))
        return replace(answer, verified=tuple(verified[: trials.MAX_VERIFIED]))
    is_diagnosis = request.diagnose and not is_bisect
    trigger = None if is_diagnosis or is_bisect else request.trigger
    pinned = seeds.read_seeds([request.seed] if request.seed else [])
    setup = Setup(
        folder,
        config,
        config.rerun.timeout,
        # Without a driver the checkout decides: `rerun.command`, or what its files suggest.
        runner=request.framework if framework_named(request.framework).driver else None,
        framework=request.framework,
        file=request.file,
        pinned=pinned or (request.replay[0] if is_bisect and request.replay else ()),
        runs=1 if is_bisect else request.runs_of(answer.shard),
        whole_suite=is_bisect or request.company is Company.ORDER,
        lifted=lifted,
        takes_its_time=True,
        command=command,
    )
    carry_out = _bisect if is_bisect else _rerun
    watched = replace(setup, pinned=(), whole_suite=False, diagnosing=True, hosts=request.hosts)
    if request.fix:
        return answer_fix(request, answer, watched, processes)
    if trigger and request.prove_since:
        return answer_proof(request, answer, watched, processes)
    if is_diagnosis:
        setup, carry_out = watched, _diagnose
    elif trigger and (changes := relocated(trigger, folder)) is not None:
        setup = replace(
            setup,
            pinned=trigger.seeds,
            changes=changes,
            timeout=trigger.timeout or setup.timeout,
            whole_suite=bool(trigger.earlier),
        )
        carry_out = _under_trigger
    elif trigger:
        answer = replace(answer, triggered=False)
    with driver_for(request.test, setup, processes) as driver:
        answer = replace(answer, test=driver.test[:MAX_ID], framework=driver.runner)
        answer = carry_out(request, answer, driver)
        return replace(answer, notes=tuple(map(sendable, driver.notes.values()))[:10])


def _bisect(request: Request, answer: Answer, driver: Driver) -> Answer:
    found = bisect(driver, orders.earlier_in(request.earlier, driver) if request.earlier else None)
    return replace(
        answer,
        finding=found.finding,
        polluters=tuple(test[:MAX_ID] for test in found.polluters),
        detail=found.message,
        reproduce=found.reproduce if len(found.reproduce) <= MAX_TEXT else "",
        partial=found.finding is Bisected.UNFINISHED,
    )


def _diagnose(request: Request, answer: Answer, driver: Driver) -> Answer:
    explanation = diagnose(Lab(driver).informed_by(request))
    is_cut_short = not explanation.found and bool(driver.processes.stopped)
    return replace(answer, explanation=explanation, partial=is_cut_short)


def _under_trigger(request: Request, answer: Answer, driver: Driver) -> Answer:
    assert request.trigger
    wanted = request.trigger.earlier
    earlier, runs = orders.earlier_in(wanted, driver), max(driver.setup.runs, request.trigger.runs)
    tally = repeat_forced(driver, runs, earlier)
    return replace(
        answer,
        runs=tally.runs,
        failed=tally.failed,
        causes=causes_of(tally, driver),
        partial=tally.runs < runs,
        triggered=len(earlier) >= len(wanted) and not tally.missed_its_pause,
    )


def _rerun(request: Request, answer: Answer, driver: Driver) -> Answer:
    earlier, runs = _company(request, driver), driver.setup.runs
    recorded = _replay_recorded(request, driver, earlier) if answer.shard == 1 else ()
    answer = replace(answer, replays=recorded)
    if not runs:
        return answer
    try:
        tally = checked_repeat(driver, runs, driver.setup.config.rerun.jobs or cores(), earlier)
    except Stopped:
        return replace(answer, partial=True)
    own = (replace(one, seeds=usable_seeds(one.seeds)) for one in tally.replays)
    return replace(
        answer,
        runs=tally.runs,
        failed=tally.failed,
        causes=causes_of(tally, driver),
        replays=(*recorded, *own),
        partial=tally.runs < runs,
    )


def _company(request: Request, driver: Driver) -> list[str]:
    if request.company is Company.FILE:
        return driver.before_in_its_file()
    if request.company is Company.ORDER:
        return orders.earlier_in(request.earlier, driver) if request.earlier else driver.before()
    return []


def _replay_recorded(request: Request, driver: Driver, earlier: list[str]) -> tuple[Replay, ...]:
    replays = []
    for pinned in request.replay:
        if driver.processes.seconds > REPLAY_SHARE * driver.processes.budget:
            break
        try:
            before = earlier or _drawn_from_first(pinned, driver)
            tried = replay(driver, pinned, before)
            if tried.failed == tried.runs > 0 and blames_forking(driver, pinned, before):
                tried = replay(driver, pinned, before)
        except CannotRun as error:  # such as the flag of a plugin that is not installed here
            named = " ".join(map(seeds.spelt, pinned))
            driver.notes["replay"] = f"Could not replay {named}: {error.detail}"
            continue
        if tried.runs:
            replays.append(replace(tried, recorded=True))
    return tuple(replays)


def _drawn_from_first(pinned: Sequence[Seed], driver: Driver) -> list[str]:
    """Return the earlier tests of the file if the seeds hold only a module's seed, or else none.

    A module's seed gives a test its own only after the earlier tests have drawn theirs.
    """
    names = {seed.name for seed in pinned}
    derives = any(own not in names and wide in names for own, wide in seeds.DERIVED_FROM.items())
    return driver.before_in_its_file() if derives else []
