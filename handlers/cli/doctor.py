import json
from collections.abc import Iterator
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Annotated

import typer

from bot.doctor.checklist import SERVER, Checklist
from bot.doctor.checks import Check, Severity, problem
from bot.errors import BadInput
from bot.github.repo_api import repo_path
from bot.logs import hide_secrets, scrub
from bot.settings import load_settings
from bot.templates.words import count
from handlers.startup import checked_settings


def command(
    repository: Annotated[
        str | None, typer.Argument(metavar="[OWNER/REPO]", help="Check only this repository.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON document.")] = False,
) -> None:
    """Check the set-up and say how to mend it. Nothing is changed.

    Run it with the server's settings and in its folder. It exits with 1 if it finds a problem.
    """
    if repository:
        repo_path(repository)
    found: list[tuple[str, Check]] = []
    for subject, check in _checks(repository):
        if not as_json:
            _show(subject, check, found[-1][0] if found else None)
        found.append((subject, check))
    problems, warnings = (
        sum(check.status == status for _, check in found)
        for status in (Severity.PROBLEM, Severity.WARNING)
    )
    if as_json:
        checks = [{"subject": subject, **asdict(check)} for subject, check in found]
        print(json.dumps({"ok": not problems, "checks": checks}, indent=2))
    else:
        print(f"\n{count(problems, 'problem')}, {count(warnings, 'warning')}.")
    if problems:
        raise typer.Exit(1)


def _checks(repository: str | None) -> Iterator[tuple[str, Check]]:
    mend = "Mend that setting. The server refuses to start with it."
    try:
        settings = load_settings()
    except BadInput as error:
        yield SERVER, problem("settings", f"{error}.", mend)
        return
    hide_secrets(settings)
    try:
        checked_settings()
    except BadInput as error:
        yield SERVER, problem("settings", f"{error}.", mend)
    yield from Checklist(settings, datetime.now(UTC), repository).checks()


def _show(subject: str, check: Check, last_subject: str | None) -> None:
    if subject != last_subject:
        print(f"\n{subject}" if last_subject else subject)
    status = check.status.upper() if check.status == Severity.PROBLEM else check.status
    print(f"  {status:<8} {check.name}: {scrub(check.message)}", flush=True)
    if check.mend:
        print(f"  {'':<8} To mend: {check.mend}", flush=True)
