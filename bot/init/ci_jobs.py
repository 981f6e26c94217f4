"""Choose the jobs of a repository's workflows that run tests, and account for all the others."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from bot.errors import BadInput
from bot.init.finding_tests import Sighting, is_named_for_tests, sightings
from bot.init.job_copy import Ids, JobCopier, JobCopy
from bot.init.job_values import ci_events, source_of
from bot.init.steps import OwnActions, Step, action_of, in_sequence, label
from bot.model import sync_workflow
from bot.workflows.expressions import EMBEDDED, as_text, value_of
from bot.workflows.jobs import Leg, Read, legs_of
from bot.workflows.matrices import fits_name
from bot.workflows.settings import by_name, settings_of
from bot.workflows.values import Yaml, mapping

FOLDER = ".github/workflows/"
WHOLE = "*"  # in `Evidence`: any of the job's steps may run tests
_VARIABLE = re.compile(r"\$\{?(\w+)\}?")

# By job, as in `ci.yml: test`: the headings of the steps under which its logs show tests.
Evidence = Mapping[str, Sequence[str]]


@dataclass
class CopiedJob:
    copy: JobCopy
    # Matrix values by the name that the server gives a leg. None if only a run can work them out.
    legs: dict[str, Yaml] | None
    runners: list[Sighting]
    essence: str  # all that bears on a test, to notice a change by


@dataclass(frozen=True)
class SkippedJob:
    source: str
    why: str
    needs_a_hand: bool = False


@dataclass
class CopiedCi:
    jobs: list[CopiedJob] = field(default_factory=list)  # the main one first
    skipped: list[SkippedJob] = field(default_factory=list)
    evidence: dict[str, Sequence[str]] = field(default_factory=dict)  # where it changed the choice


def workflow_paths(paths: Iterable[str]) -> list[str]:
    workflows = (path for path in paths if re.fullmatch(rf"{FOLDER}[^/]+\.ya?ml", path))
    return sorted(set(workflows) - {sync_workflow.PATH})


def copy_ci(paths: Iterable[str], read: Read, evidence: Evidence | None = None) -> CopiedCi:
    """Copy each workflow job that runs tests, and record why others were skipped.

    `paths` are the repository's files, or at least its workflows.
    """
    ci, actions, ranks = CopiedCi(), OwnActions(read), {}
    for path in workflow_paths(paths):
        jobs: dict[Ids, list[Leg]] = {}
        try:
            for leg in legs_of(path, read):
                jobs.setdefault(leg.ids, []).append(leg)
        except BadInput as error:
            ci.skipped.append(SkippedJob(path.removeprefix(FOLDER), str(error), needs_a_hand=True))
        copier = JobCopier({ids: legs[0] for ids, legs in jobs.items()}, actions)
        for legs in jobs.values():
            source, events = source_of(legs[0]), ci_events(legs[0].with_callers()[-1].workflow)
            seen = (evidence or {}).get(source)
            if not (events or seen):
                continue
            is_rare = events in ([], ["schedule"])
            ranks[source] = (is_rare, not is_named_for_tests(" ".join(legs[0].ids)), -len(legs))
            try:
                _choose(ci, legs, copier, actions, seen)
            except BadInput as error:
                ci.skipped.append(SkippedJob(source, str(error), needs_a_hand=True))
    ci.jobs.sort(key=lambda job: ranks[job.copy.source])
    return ci


def _choose(
    ci: CopiedCi,
    legs: list[Leg],
    copier: JobCopier,
    actions: OwnActions,
    seen: Sequence[str] | None,
) -> None:
    leg, source = legs[0], source_of(legs[0])
    name = f"{' '.join(leg.ids)} {as_text(leg.job.get('name'))}"
    if leg.id in ("build", "main", "run"):  # then the file's name says what it is for
        name += f" {PurePosixPath(leg.path).stem}"
    if uses := as_text(leg.job.get("uses")):
        may_test = (
            bool(seen) or is_named_for_tests(f"{name} {uses}") or "ci" in re.split(r"\W", uses)
        )
        why = f"it calls {uses}, which is not in this repository"
        ci.skipped.append(SkippedJob(source, why, needs_a_hand=may_test and seen != []))
        return
    steps = list(in_sequence(leg.job.get("steps")))
    found = [_sightings(step, legs, actions, name) for step in steps]
    tests = guessed = [at for at, some in enumerate(found) if some]
    is_a_guess = False
    if seen is not None:
        tests = _by_evidence(steps, found, actions, seen)
        ci.evidence |= {source: seen} if tests != guessed else {}
    elif not tests and is_named_for_tests(name) and any("checkout" in action_of(s) for s in steps):
        tests, is_a_guess = _all_commands(steps), True
    if not tests:
        why = "no step looks like a test run" if seen is None else "its logs show no tests"
        ci.skipped.append(SkippedJob(source, why))
        return
    copy = copier.copy(leg, tests)
    if not copy.tests:
        ci.skipped.append(SkippedJob(source, "its test steps never run on a change"))
        return
    runners = [sighting for at in tests for sighting in found[at]]
    essence = as_text([_essence(own) for own in copy.with_needed().values()])
    job = CopiedJob(copy, _legs_by_name(copy), runners, essence)
    remarks = job.copy.remarks
    if is_a_guess:
        remarks.notes.append("No step looks like a test run, so flakybot watches them all")
    if unreached := [at for at in tests if not all(own.is_in_reach for own in found[at])]:
        remarks.to_check.append(
            f"flakybot cannot reach the tests that {label(steps[unreached[0]])} runs in a"
            " container, as another user or on another machine"
        )
    if any(other.copy.id.lower() == job.copy.id.lower() for other in ci.jobs):
        job.copy.id += f"-{len(ci.jobs)}"
    ci.jobs.append(job)


def _sightings(step: Step, legs: Sequence[Leg], actions: OwnActions, name: str) -> list[Sighting]:
    """Return the step's commands that may run tests.

    Matrix values, which may hold the command, are filled in, and local actions are searched too.
    """
    condition = as_text(step.get("if"))
    if (
        re.search(r"(?<![! ])\s*\bfailure\(\)|^failure\(\)", condition)
        and "success()" not in condition
    ):
        return []
    tried = legs[: 1 + 50_000 // len(as_text(step))]  # a long step gets fewer
    own = {as_text(filled): filled for leg in tried if (filled := _filled_in(step, leg))}
    return [
        sighting
        for variant in (*own.values(), *actions.inside(step))
        for sighting in sightings(variant, name)
    ]


def _filled_in(step: Step, leg: Leg) -> Step:
    """Return the step with what is known of its expressions and its script's variables."""
    envs = (mapping(part.get("env")) for part in (leg.workflow, leg.job, step))
    env = value_of({name: value for own in envs for name, value in own.items()}, leg.contexts)
    filled: Step = value_of(step, {**leg.contexts, "env": env})
    if "run" in filled:
        script = as_text(filled["run"])
        filled["run"] = _VARIABLE.sub(lambda name: as_text(env.get(name[1], name[0]))[:200], script)
    return filled


def _by_evidence(
    steps: Sequence[Step], found: Sequence[list[Sighting]], actions: OwnActions, seen: Sequence[str]
) -> list[int]:
    """Return the steps that the logs show to run tests, and those that name a runner.

    A runner may print nothing, as Gradle does, or run only in legs whose logs were not read.
    """

    def is_seen(step: Step) -> bool:
        own = (heading_of(inner) for inner in (step, *actions.inside(step)))
        # A heading that is only an expression would fit any other.
        fixed = (heading for heading in own if EMBEDDED.sub("", heading).strip())
        return any(fits_name(heading, shown) for heading in fixed for shown in seen)

    shown = [at for at, step in enumerate(steps) if is_seen(step)]
    if WHOLE in seen:
        return _all_commands(steps)
    if seen and not shown:
        return [at for at, some in enumerate(found) if some] or _all_commands(steps)
    return [
        at
        for at, some in enumerate(found)
        if at in shown
        or any(sighting.is_a_runner or (seen and "if" in steps[at]) for sighting in some)
    ]


def heading_of(step: Yaml) -> str:
    """Return what follows `Run` at the top of the step's part of a log."""
    return as_text(step.get("uses") or step.get("run")).strip().partition("\n")[0].strip()[:200]


def _all_commands(steps: Sequence[Step]) -> list[int]:
    checkout = next((at for at, step in enumerate(steps) if "checkout" in action_of(step)), -1)
    later = list(range(checkout + 1, len(steps)))
    return [at for at in later if "run" in steps[at]] or later[-1:]


def _legs_by_name(copy: JobCopy) -> dict[str, Yaml] | None:
    settings = settings_of(copy.levels, {})
    if settings is None:
        return None
    legs, shared = by_name(copy.workflow, settings, copy.job.get("runs-on"), {})
    if shared:
        copy.remarks.to_check.append(
            f"several of its legs are called {shared[0].partition(' / ')[2]!r}, so none of"
            " those can be rerun. Put their matrix values in the job's `name`"
        )
    return None if "${{" in as_text(legs) else legs


def _essence(copy: JobCopy) -> object:
    """Return what bears on a test. A step's name or an action's version does not."""
    steps = [{**step, "name": "", "uses": action_of(step)} for step in (*copy.set_up, *copy.tests)]
    return [copy.levels, copy.job, steps]
