"""Render an issue's title, labels and body from plain values, for the server and `scan`."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from bot.config.repository import Config
from bot.jobs.issues.error_text import best_example, error_with_place, other_errors
from bot.jobs.issues.reproducing import MOST_REPEATS, commits_of, in_a_clone, runs_to_fail
from bot.lifecycle.decide import passes_since, steady_failures, why_no_passes
from bot.lifecycle.evidence import matches, quiet_since, wait_for
from bot.lifecycle.machine import SKIPPED, wants_open_issue
from bot.lifecycle.rare_flakes import earlier_alike
from bot.lifecycle.when_to_skip import may_skip, why_harmless
from bot.model.diagnoses import Diagnosed
from bot.model.frameworks import framework_named
from bot.model.names import key_of, short_name, without_case
from bot.model.results import Kind, Seed
from bot.model.runs import Failure, Trust
from bot.model.standing import FailureRecord, Standing, State
from bot.model.verdicts import Incident, Role, Sighting
from bot.reports.reproduce import reproduce
from bot.templates import render, say
from bot.templates.markdown import Markdown, inert
from bot.triage.diagnosis import diagnose
from bot.triage.history import History, counts_against
from bot.triage.packages import within

ROWS = 10
TITLE_LIMIT = 200
_OF_TIMING = (Kind.TIMEOUT, Kind.NETWORK)  # a seed does not bring these back


@dataclass(frozen=True, slots=True, kw_only=True)
class Subject:
    """A test of an issue."""

    key: str
    name: str
    standing: Standing
    record: FailureRecord
    path: str | None = None
    line: int | None = None
    framework: str = ""
    diagnosed: Diagnosed | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class IssueLinks:
    """What an issue can point to. Offline, none of it is known."""

    repo_url: str = ""
    branch: str = ""
    page_url: str = ""
    owners: Sequence[str] = ()
    earlier: int | None = None  # the number of the issue that this one follows
    earlier_is_deleted: bool = False


def title_of(kind: str, tests: Sequence[Subject], ambiguous: bool = False) -> str:
    name = tests[0].name if ambiguous else short_name(tests[0].name)
    if framework_named(tests[0].framework).needs_suite_in_title:
        name = tests[0].name.replace("::", ".")
    name = inert(" ".join(name.split()))
    name = name if len(name) <= TITLE_LIMIT else "…" + name[1 - TITLE_LIMIT :]
    others = f" and {len(tests) - 1} more" if len(tests) > 1 else ""
    return f"{kind.capitalize()} test: {name}{others}"


def labels_of(kind: str, tests: Sequence[Subject], config: Config) -> list[str]:
    labels = list(config.labels if kind == "flaky" else config.broken_labels)
    if any(test.standing.state == State.BROKEN for test in tests):
        labels += config.broken_labels
    if any(test.standing.marked for test in tests):
        labels.append(config.disabled_label)
    if config.kind_labels:
        labels += [f"failure: {name}" for name in tests[0].record.kinds if name != Kind.ERROR]
    return labels


def evidence_of(history: History, tests: Sequence[Subject], links: IssueLinks) -> Markdown | None:
    """Render the issue's evidence section. None if the history has nothing new."""
    lead = tests[0]
    verdict = history.judge(lead.key)
    broken = lead.standing.state == State.BROKEN or not lead.standing.flaky
    if broken and verdict.breakage is None:
        return None  # keep the text written during the breakage, which says more
    own = [s for s in verdict.sightings if s.role == Role.RERUN or counts_against(s)]
    sightings = steady_failures(verdict) if broken else own
    if not sightings:
        return None
    # What has come back since a fix may not be what was fixed.
    cutoff = lead.standing.cutoff
    since_fix = [s for s in sightings if cutoff and s.origin.finished_at > cutoff]
    shown = best_example(since_fix if since_fix and lead.standing.relapses else sightings)
    failure, seeds = shown.failure, _seeds_of(history, shown)
    is_repeatable = broken or failure.command or (seeds and failure.kind not in _OF_TIMING)
    times = 1 if is_repeatable else runs_to_fail(lead.record.rate)
    # A run is one row, however many of the test's cases failed in it.
    runs = list({sighting.origin.identity: sighting for sighting in sightings}.values())
    return render(
        "evidence",
        tests=tests,
        links=links,
        breakage=verdict.breakage if broken else None,
        jobs=[job for job, _ in Counter(run.origin.job for run in runs).most_common()],
        same_commit=all(_has_passed_too(history, s) for s in sightings if s.role == Role.RETRIED),
        repeats=[batch for batch in history.repeats_of(lead.key) if batch.trust == Trust.DEFAULT],
        shown=shown,
        error=error_with_place(failure),
        earlier=earlier_alike(lead.record, sightings),
        times=times,
        is_enough=times < MOST_REPEATS and bool(lead.record.rate),
        command=in_a_clone(reproduce_command(lead, failure, seeds, times), shown.origin),
        commits=commits_of(shown.origin),
        other_errors=other_errors(sightings, shown),
        diagnosis=diagnose(history, verdict),
        rows=[(run, _seeds_of(history, run)) for run in reversed(runs[-ROWS:])],
        has_more=len(runs) > ROWS,
    )


def _has_passed_too(history: History, sighting: Sighting) -> bool:
    """Return whether the test also passed on this very commit, not only on the same tree."""
    failed = history.index.records[sighting.origin.identity]
    others = history.index.commit[sighting.origin.commit]
    return any(other.passed(sighting.failure.test, failed) for other in others)


def reproduce_command(
    test: Subject, failure: Failure, seeds: Sequence[Seed], times: int = 1
) -> str | None:
    """Return the shell command that runs the test until it fails, `times` times at most."""
    if failure.command:  # it also sets the seeds that only flakybot can set
        return failure.command
    # A crash may name a method without its class, unless the source has confirmed the id.
    is_confirmed = test.line and key_of(failure.case) == key_of(test.name)
    file, died = test.path or failure.file, failure.died and not is_confirmed
    package = failure.package
    case, file = within(package, failure.case), file and file.removeprefix(f"{package}/")
    command = reproduce(case, failure.framework, file, seeds, died=died)
    if command and times > 1:
        command = f"(for _ in $(seq {times}); do {command} || exit; done)"
    return f"cd {shlex.quote(package)} && {command}" if command and package else command


def _seeds_of(history: History, sighting: Sighting) -> tuple[Seed, ...]:
    run = history.index.records.get(sighting.origin.identity)
    return run.run.seeds_of(sighting.failure) if run else sighting.failure.seeds


def outlook_of(history: History, test: Subject, config: Config) -> dict[str, Any]:
    """Return the values that templates/next.md needs. The server adds to `back`."""
    standing, record = test.standing, test.record
    days, needed = wait_for(standing, record, config.fixed)[0]
    running = standing.state not in SKIPPED
    return {
        "test": test,
        "state": standing.state,
        "back": {},
        "days": days,
        "needed": needed,
        "passes": passes_since(history, test.key, standing, record) if running else 0,
        "no_passes": why_no_passes(history, test.key) if running else "",
        "harmless": why_harmless(history.judge(test.key, standing.cutoff).flakes, config),
        "since": quiet_since(standing, record),
        "is_held": standing.held or bool(standing.deleted_at and running),
        "listed": matches(test.name, config.ignore),
        "may_skip": may_skip(test.name, config) and not standing.keep_enabled,
    }


def body_of(
    evidence: str, outlooks: Sequence[dict[str, Any]], config: Config, links: IssueLinks
) -> Markdown:
    return render(
        "issue",
        evidence=Markdown(evidence),
        outlooks=outlooks,
        is_open=any(wants_open_issue(outlook["test"].standing) for outlook in outlooks),
        config=config,
        links=links,
    )


def incident_text(incident: Incident, links: IssueLinks) -> tuple[str, str]:
    """Return the title and body of an incident's issue."""
    jobs = [job for job, _ in Counter(origin.job for origin in incident.runs).most_common()]
    cause = " ".join(incident.message.partition("\n")[0].split())[:120]
    if incident.kind == "dying-suite":
        where = " ".join(jobs[0].split())[:120] if len(jobs) == 1 else "one test after another"
        cause = f"the suite dies in {where}"
    struck = Counter(without_case(sighting.failure.case) for sighting in incident.struck)
    body = say(
        "incident",
        "body",
        incident=incident,
        jobs=jobs,
        struck=struck.most_common(),
        links=links,
        most=ROWS,
    )
    return f"CI incident: {inert(cause)[:TITLE_LIMIT] or 'many tests fail at once'}", body
