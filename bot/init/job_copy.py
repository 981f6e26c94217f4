"""Copy one CI job up to its last test step, with the jobs whose outputs or artifacts it uses."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from bot.errors import BadInput
from bot.init import steps as step_rules
from bot.init.conditions import (
    filters_changes,
    is_of_event,
    may_hold,
    references_of,
    undecided_terms,
)
from bot.init.finding_tests import sightings
from bot.init.job_settings import job_settings
from bot.init.job_values import JobValues, ci_events, id_of, source_of
from bot.init.steps import (
    CHECKOUT,
    DOWNLOAD,
    UPLOAD,
    OwnActions,
    Remarks,
    Step,
    action_of,
    in_sequence,
    label,
)
from bot.workflows.expressions import as_text
from bot.workflows.jobs import DEEPEST, Leg
from bot.workflows.matrices import fits_name
from bot.workflows.references import Reference, embedded, references, rewritten, terms_of
from bot.workflows.settings import CALLER
from bot.workflows.values import Yaml, listed, mapping

Ids = tuple[str, ...]

_DYNAMIC = ("inputs", "needs", "secrets")  # contexts that mean something else in the copy


@dataclass
class JobCopy:
    source: str  # as in `ci.yml: test`
    id: str
    workflow: str  # its file's stem, which starts the names of its legs
    remarks: Remarks = field(default_factory=Remarks)
    levels: list[Yaml] = field(default_factory=list)  # see `settings_of`
    job: dict[str, Any] = field(default_factory=dict)  # runs-on, container, env and so on
    set_up: list[Step] = field(default_factory=list)
    tests: list[Step] = field(default_factory=list)  # from the first test step to the last
    folder: str = "."  # of the checkout
    needs: dict[str, "JobCopy"] = field(default_factory=dict)  # by id

    def with_needed(self) -> dict[str, "JobCopy"]:
        """Return the jobs that it needs, directly or through others, and last itself, by id."""
        found: dict[str, JobCopy] = {}

        def visit(copy: JobCopy) -> None:
            if copy.id not in found:
                for needed in copy.needs.values():
                    visit(needed)
                found[copy.id] = copy

        visit(self)
        return found


class JobCopier:
    """Copies the jobs of one workflow. `jobs` holds a leg of each, by `Leg.ids`."""

    def __init__(self, jobs: Mapping[Ids, Leg], actions: OwnActions) -> None:
        self._jobs, self._actions = jobs, actions
        self._needed: dict[Ids, JobCopy] = {}
        self._under_way: list[Ids] = []

    def copy(self, leg: Leg, tests: Sequence[int]) -> JobCopy:
        """Copy a job up to its last test step.

        `tests` are the positions of the job's test steps. The copy has none if none can run.
        """
        steps = list(in_sequence(leg.job.get("steps")))
        event = self._event_of(leg, [steps[at] for at in tests])
        copy, values = self._begin(leg, event, id_of(leg))
        copy.levels = values.levels()
        lifted = {
            term for at in tests for term in terms_of(steps[at].get("if")) if is_of_event(term)
        }
        kept = self._copy_steps(copy, leg, values, steps[: tests[-1] + 1], tests, lifted)
        copy.set_up = [step for at, step in kept if at < tests[0]]
        copy.tests = [_as_test_step(step, at in tests) for at, step in kept if at >= tests[0]]
        if not any(at in tests for at, _ in kept):
            return JobCopy(copy.source, copy.id, copy.workflow)
        if later := steps[tests[-1] + 1 :]:
            copy.remarks.left_out.append(
                f"the steps after its tests: {', '.join(map(label, later))}"
            )
        self._finish(copy, leg, event)
        return copy

    def _copy_needed(self, leg: Leg, event: str) -> JobCopy:
        """Copy a whole job that another takes an output or an artifact from."""
        if leg.ids in self._needed:
            return self._needed[leg.ids]
        if leg.ids in self._under_way or len(self._under_way) > DEEPEST:
            raise BadInput(f"{leg.id} needs itself, or a chain of more than {DEEPEST} jobs")
        self._under_way.append(leg.ids)
        try:
            copy, values = self._begin(leg, event, f"before-{id_of(leg)}")
            values.keeps_strategy = True
            steps = list(in_sequence(leg.job.get("steps")))
            kept = self._copy_steps(copy, leg, values, steps, (), set())
            copy.set_up = [
                step | {"continue-on-error": True} if _names_a_runner(step) else step
                for _, step in kept
            ]
            own = {
                key: values.of(leg.job[key]) for key in ("strategy", "outputs") if key in leg.job
            }
            copy.job |= step_rules.without_secrets(own)
            if any(CALLER in ".".join(parts) for parts in references([copy.job, copy.set_up])):
                copy.remarks.to_check.append("it lacks the values of its caller's matrix")
            self._finish(copy, leg, event)
        finally:
            self._under_way.pop()
        self._needed[leg.ids] = copy
        return copy

    def _event_of(self, leg: Leg, tests: Sequence[Step]) -> str:
        """Return the first of the workflow's events on which the job runs most of its tests."""

        def tests_run(event: str) -> int:
            values = JobValues(leg, event, lambda *_: "${{ needs }}")
            holds = (may_hold(own.job.get("if"), values) for own in leg.with_callers())
            return all(holds) * sum(may_hold(step.get("if"), values) for step in tests)

        return max(ci_events(leg.with_callers()[-1].workflow) or ["push"], key=tests_run)

    def _begin(self, leg: Leg, event: str, id: str) -> tuple[JobCopy, JobValues]:
        copy = JobCopy(source_of(leg), id, PurePosixPath(leg.with_callers()[-1].path).stem)
        values = JobValues(leg, event, lambda *output: self._output(copy, event, *output))
        copy.job = job_settings(leg, values, copy.remarks)
        return copy, values

    def _output(self, copy: JobCopy, event: str, user: Leg, job: str, name: str) -> Any:
        """Return what stands for a job's output in the copy, which then needs that job's copy."""
        wanted = (*(id.lower() for id in user.ids[:-1]), job)
        legs = [leg for leg in self._jobs.values() if _starts_with(leg.ids, wanted)]
        if legs and len(legs[0].ids) > len(wanted):  # it calls a workflow, one of whose jobs has it
            inner = legs[0].with_callers()[-len(wanted) - 1]
            called = mapping(mapping(inner.workflow.get("on")).get("workflow_call"))
            outputs = {key.lower(): value for key, value in mapping(called.get("outputs")).items()}

            def of_inner_job(parts: Reference) -> tuple[int, Any] | None:
                is_output = parts[0] == "jobs" and len(parts) > 3
                return (
                    (4, self._output(copy, event, inner, parts[1], parts[3])) if is_output else None
                )

            return rewritten(mapping(outputs.get(name)).get("value"), of_inner_job)
        if not legs or "uses" in legs[0].job:
            copy.remarks.to_check.append(
                f"the output {name} of {job} cannot be copied, and is empty"
            )
            return ""
        needed = self._copy_needed(legs[0], event)
        copy.needs[needed.id] = needed
        if any(map(filters_changes, needed.set_up)):
            copy.remarks.to_check.append(
                f"the output {name} of {job} depends on which files changed"
            )
        return embedded(f"needs.{needed.id}.outputs.{name}")

    def _copy_steps(
        self,
        copy: JobCopy,
        leg: Leg,
        values: JobValues,
        steps: Sequence[Step],
        tests: Sequence[int],
        lifted: set[str],
    ) -> list[tuple[int, Step]]:
        """Return the steps that the copy keeps, each with its position in `steps`."""
        filters = self._change_filters(leg, steps) if tests else set()
        kept: list[tuple[int, Step]] = []
        for at, step in enumerate(steps):
            terms = []
            for term in terms_of(step.get("if")):
                if term in lifted or any(
                    parts[:2] in filters for parts in references(embedded(term))
                ):
                    copy.remarks.left_out.append(
                        f"the condition `{term}`, so that its steps always run"
                    )
                else:
                    terms.append(term)
            if (condition := undecided_terms(terms, values)) is None:
                copy.remarks.left_out.append(f"the step {label(step)}, whose condition is false")
                continue
            is_unchanged = terms_of(step.get("if")) == condition
            own = {key: value for key, value in step.items() if key != "if" or condition}
            own = {key: value if key == "if" else values.of(value) for key, value in own.items()}
            own |= {} if is_unchanged or not condition else {"if": embedded(" && ".join(condition))}
            safe = step_rules.made_safe(
                own, copy.remarks, runs_tests=at in tests, keeps_uploads=not tests
            )
            kept += [(at, safe)] if safe else []
        users = {(at in tests, parts[:2]) for at, step in kept for parts in references_of(step)}
        for at, step in list(kept):
            if (reference := ("steps", as_text(step.get("id")).lower())) not in filters:
                continue
            if (True, reference) in users:
                copy.remarks.to_check.append(f"it uses the files that {label(step)} finds changed")
            elif at not in tests and (False, reference) not in users:
                copy.remarks.left_out.append(f"the step {label(step)}, which lists changed files")
                kept.remove((at, step))
        return kept

    def _change_filters(self, leg: Leg, steps: Sequence[Step]) -> set[Reference]:
        """Return the steps and jobs whose outputs say which files changed."""
        own = {("steps", as_text(step["id"]).lower()) for step in steps if filters_changes(step)}
        return own | {
            ("needs", other.ids[len(leg.ids) - 1].lower())
            for other in self._earlier_jobs(leg)
            if other.ids[: len(leg.ids) - 1] == leg.ids[:-1]
            and any(map(filters_changes, in_sequence(other.job.get("steps"))))
        }

    def _earlier_jobs(self, leg: Leg) -> list[Leg]:
        needed = {(*own.ids[:-1], id) for own in leg.with_callers() for id in own.needs}
        return [
            other
            for ids, other in self._jobs.items()
            if any(ids[:length] in needed for length in range(1, len(ids) + 1))
        ]

    def _finish(self, copy: JobCopy, leg: Leg, event: str) -> None:
        steps = [*copy.set_up, *copy.tests]
        inner = [inside for step in steps for inside in self._actions.inside(step)]
        for step in [*steps, *inner]:
            if _downloads_an_artifact(step):
                self._need_artifact(copy, leg, step, event)
            elif self._earlier_jobs(leg) and _restores_this_runs_cache(step):
                copy.remarks.to_check.append(
                    f"{label(step)} restores what another job cached, and a rerun saves no cache"
                )
        copy.set_up, copy.folder = step_rules.at_the_commit(copy.set_up, copy.remarks)
        checks_out = [
            step for step in [*copy.tests, *inner] if action_of(step) == "actions/checkout"
        ]
        if not copy.folder and (copy.tests or checks_out):
            # flakybot reads its config and the commit there, also if an artifact has the tests.
            copy.set_up.insert(0, step_rules.at_the_commit([{"uses": CHECKOUT}], Remarks())[0][0])
            copy.folder = "."
            if not any(map(_downloads_an_artifact, steps)) and not checks_out:
                copy.remarks.to_check.append(
                    "it has no plain checkout, so one was put first. Make sure that no later step"
                    " checks out another commit"
                )
        if any("repository" not in mapping(step.get("with")) for step in checks_out):
            copy.remarks.to_check.append(
                "a checkout in an action, or among its tests, gets the default branch's head"
            )
        waits = step_rules.with_valid_waits([*copy.set_up, {}, *copy.tests])
        set_up = waits.index({})
        copy.set_up, copy.tests = waits[:set_up], waits[set_up + 1 :]
        if any("parallel" in mapping(step) for step in listed(leg.job.get("steps"))):
            copy.remarks.left_out.append("its `parallel` groups, whose steps now run in turn")
        _check_what_is_unset(copy, event)

    def _need_artifact(self, copy: JobCopy, leg: Leg, step: Step, event: str) -> None:
        given = mapping(step.get("with"))
        wanted = as_text(given.get("name") or given.get("pattern") or "*").replace(
            "*", "${{ any }}"
        )
        earlier = self._earlier_jobs(leg)
        makers = [
            job for job in earlier if any(_may_be(name, wanted) for name in self._uploads(job))
        ]
        # An action of someone else's may upload it.
        makers = makers or [job for job in earlier if not self._uploads(job)]
        if (
            {"run-id", "run_id", "workflow"} & given.keys()
            or not makers
            or any("uses" in maker.job for maker in makers)
        ):
            copy.remarks.to_check.append(
                f"the step {label(step)} needs an artifact that no copied job makes"
            )
            return
        for maker in makers:
            needed = self._copy_needed(maker, event)
            copy.needs[needed.id] = needed

    def _uploads(self, leg: Leg) -> list[str]:
        steps = list(in_sequence(leg.job.get("steps")))
        steps += [inner for step in list(steps) for inner in self._actions.inside(step)]
        uploads = (
            mapping(step.get("with")) for step in steps if action_of(step).startswith(UPLOAD)
        )
        return [as_text(given.get("name", "artifact")) for given in uploads]


def _as_test_step(step: Step, runs_tests: bool) -> Step:
    """Add `continue-on-error` to the step; if it runs tests, drop its timeout and `background`.

    A hooked runner is paused for the whole trial, and then fails.
    """
    dropped = ("timeout-minutes", "background") if runs_tests else ()
    return {key: step[key] for key in step if key not in dropped} | {"continue-on-error": True}


def _names_a_runner(step: Step) -> bool:
    return any(sighting.is_a_runner for sighting in sightings(step))


def _downloads_an_artifact(step: Step) -> bool:
    """Return whether the step downloads an artifact, judging by its action's name and inputs."""
    action = action_of(step)
    speaks_of_one = "artifact" in " ".join([action, *map(str, mapping(step.get("with")))])
    return action == DOWNLOAD or (
        speaks_of_one and bool(re.search("download|restore|checkout", action))
    )


def _restores_this_runs_cache(step: Step) -> bool:
    """Whether it needs a cache that an earlier job of the same run saves."""
    given = mapping(step.get("with"))
    if "restore-keys" in given or not re.search(r"actions/cache|restore", action_of(step)):
        return bool(given.get("fail-on-cache-miss"))
    keys = as_text([value for name, value in given.items() if "key" in name])
    is_of_this_run = re.search(r"inputs\.commit|github\.(?:sha|run_)|needs\.", keys)
    return bool(is_of_this_run or given.get("fail-on-cache-miss"))


def _starts_with(ids: Ids, start: Ids) -> bool:
    return tuple(id.lower() for id in ids[: len(start)]) == start


def _may_be(uploaded: str, wanted: str) -> bool:
    """Whether two artifact names, either of which may hold expressions, can be equal."""
    return fits_name(uploaded, wanted) or fits_name(wanted, uploaded)


def _check_what_is_unset(copy: JobCopy, event: str) -> None:
    """Add a remark for each expression reference that has no value in the copy."""
    steps = [*copy.set_up, *copy.tests]
    used = {*references([copy.levels, copy.job]), *(r for s in steps for r in references_of(s))}
    ids = {as_text(step.get("id")).lower() for step in steps}
    needed = {id.lower() for id in copy.needs}
    for parts in sorted(used):
        name = ".".join(parts)
        if parts[0] == "steps" and parts[1:] and parts[1] not in ids:
            copy.remarks.to_check.append(f"`{name}` is of a step that was left out")
        elif parts[0] in _DYNAMIC and name != "inputs.commit" and not needed & set(parts[1:2]):
            copy.remarks.to_check.append(f"it uses `{name}` in a way that cannot be copied")
        elif event != "push" and re.match(r"github\.(?:head_ref|event\.(?!repository))", name):
            copy.remarks.left_out.append(f"the value of `{name}`, which a rerun does not have")
