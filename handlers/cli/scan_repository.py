"""`scan OWNER/REPO`, and its findings as text and as JSON."""

import sys
from collections.abc import Callable
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from bot.errors import BadInput
from bot.jobs.survey.findings import Findings, FoundTest, age
from bot.jobs.survey.gaps import words_for
from bot.jobs.survey.past_runs import DAYS, RUNS
from bot.model.controls import CONTROLS
from bot.model.survey import OldSkip
from bot.model.verdicts import Call
from bot.scan.repository import Preview, open_repository
from bot.scan.scan import Scan
from bot.templates.words import count, day
from handlers.cli.personal_token import addresses, personal_token

SHOWN = 30


def scan_repository(
    name: str, days: int | None, runs: int | None, warn: Callable[[str], None]
) -> tuple[Scan, str, dict[str, Any]]:
    """The replayed history, and the findings as text and as JSON."""
    if (token := personal_token()) is None:
        raise BadInput(f"{name}: no such path; to scan the repository, put a token in GITHUB_TOKEN")
    settings, now = addresses(), datetime.now(UTC)
    project = open_repository(settings.github_api_url, settings.web_url, token, name, warn)
    preview = Preview(project, warn)
    print(f"Listing the workflow runs of {project.info.full_name}", file=sys.stderr)
    preview.read_runs(now, days or DAYS, runs or RUNS, _progress)
    print("Reading its skips and issues", file=sys.stderr)
    findings = preview.findings(days or DAYS)
    if findings.survey.problem:
        warn(findings.survey.problem)
    told = _as_text(findings, project.info.full_name, now)
    return preview.scan, told, {"repository": project.info.full_name, **_as_json(findings)}


def _as_text(findings: Findings, name: str, now: datetime) -> str:
    """The status issue's findings without its tables, in which a terminal would cut the names."""
    part = f"{findings.read:,} of " if findings.left else ""
    runs = count(findings.read + findings.left, "workflow run")
    flaky = sum(skip.flaky for skip in findings.survey.skips)
    sections = {
        "Flaky or broken, so each would get an issue when it next fails": [
            _test_lines(one) for one in findings.accused
        ],
        "Suspects, which failed but need more evidence, such as a pass on a retry": [
            one.test for one in findings.suspects
        ],
        "CI incidents, which accuse no test": [
            f"{day(one.runs[-1].finished_at)}  {_line(one.message)}" for one in findings.incidents
        ],
        f"Skips that people wrote, {flaky:,} of them for flakiness": [
            _skip_lines(skip, now) for skip in findings.survey.skips
        ],
        "Set-up that is missing": [
            "{problem}\n    To mend: {mend}".format_map(words_for(gap)) for gap in findings.gaps
        ],
    }
    lines = [f"Read {part}{runs} of {name}, counting re-runs, from the last {findings.days} days."]
    if findings.read and not findings.accused:
        lines.append("They show no test to be flaky or broken.")
    for heading, items in sections.items():
        if items:
            lines += ["", f"{heading}:", *(f"  {item}" for item in items[:SHOWN])]
        if items[SHOWN:]:
            lines.append(f"  And {len(items) - SHOWN:,} more, which --json lists.")
    return CONTROLS.sub("?", "\n".join(lines))  # a stranger's log must not drive the terminal


def _test_lines(found: FoundTest) -> str:
    runs = count(found.runs, "run")
    often = f"{runs} in a row" if found.call == Call.BROKEN else f"{found.failures:,} of {runs}"
    lines = [f"{found.test}: {found.call}, failed {often}", _line(found.message), found.last_url]
    if found.match:
        lines.append(f"It has issue #{found.match.issue.number}, {found.use}.")
    return "\n    ".join(filter(None, lines))


def _skip_lines(skip: OldSkip, now: datetime) -> str:
    facts = f"line {skip.line}, age {age(skip.since, now)}" + ", flaky" * skip.flaky
    return "\n    ".join(filter(None, [f"{skip.test}: {facts}", _line(skip.reason)]))


def _line(text: str) -> str:
    return text.partition("\n")[0][:160]


def _progress(done: int, total: int) -> None:
    if sys.stderr.isatty():
        print(f"\rRead {done} of {total}", end="\n" if done == total else "", file=sys.stderr)
    elif done % 25 == 0 or done == total:
        print(f"Read {done} of {total}", file=sys.stderr)


def _as_json(findings: Findings) -> dict[str, Any]:
    return {
        "attempts_read": findings.read,
        "attempts_left": findings.left,
        "tests": [_test(one) for one in findings.tests],
        "skips": [
            asdict(skip) | {"since": skip.since and skip.since.isoformat()}
            for skip in findings.survey.skips
        ],
        "setup": [{"kind": gap.kind, **words_for(gap)} for gap in findings.gaps],
    }


def _test(found: FoundTest) -> dict[str, Any]:
    match = found.match
    return {
        "test": found.test,
        "verdict": found.call,
        "failures": found.failures,
        "runs": found.runs,
        "message": found.message,
        "last_failure": found.last_at.isoformat(),
        "url": found.last_url,
        "existing_issue": match and {"number": match.issue.number, "use": match.use},
    }
