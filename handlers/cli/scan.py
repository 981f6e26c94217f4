import gc
import json
import re
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from bot.ci.files import runs_in
from bot.config.reading import local_config
from bot.errors import BadInput
from bot.model.standing import State
from bot.scan.files import to_runs
from bot.scan.scan import Scan
from bot.templates.words import count

_REPOSITORY = re.compile(r"\w[\w-]*/(?!\.+$)[\w.-]+", re.ASCII)
_REPORT = re.compile(r"\.(?:xml|log|txt|jsonl?|trx|gz|zip)$", re.IGNORECASE)


def command(
    targets: Annotated[list[str], typer.Argument(metavar="PATH...|OWNER/REPO", show_default=False)],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON document.")] = False,
    full: Annotated[bool, typer.Option("--full", help="Print every issue's body.")] = False,
    default_branch: Annotated[
        str | None, typer.Option(help="In a runs.jsonl, if it is not main or master.")
    ] = None,
    days: Annotated[
        int | None, typer.Option(min=1, max=90, help="Of a repository: how far back (30).")
    ] = None,
    runs: Annotated[
        int | None, typer.Option(min=1, max=5000, help="Of a repository: the most runs (300).")
    ] = None,
) -> None:
    """Show the issues that the bot would open. Nothing is written anywhere.

    Give reports, logs or folders of them, each file a run of the same code, or one runs.jsonl.

    Or give OWNER/REPO, with a personal token in GITHUB_TOKEN, to read its recent workflow runs,
    its skips and its issues.
    """
    gc.set_threshold(100_000)  # a history is many objects that stay, which need not be swept often
    warnings: list[str] = []
    if name := _repository_in(targets):
        from handlers.cli.scan_repository import scan_repository

        scan, summary, more = scan_repository(name, days, runs, warnings.append)
    elif days or runs:
        raise BadInput("--days and --runs are for OWNER/REPO, not for files")
    else:
        config, summary, more = local_config(Path()), "", {}
        scan, paths = Scan(config), [Path(target) for target in targets]
        scan.read(to_runs(runs_in(paths, config.seeds, default_branch, warnings.append)))
    gc.freeze()  # nor swept at the exit
    for warning in warnings:
        print(f"warning: {warning}", file=sys.stderr)
    if as_json:
        print(json.dumps(_as_json(scan) | more | {"warnings": warnings}, indent=2))
    elif not name:
        _show(scan, full)
    else:
        bodies = [f"# {issue.title}\n\n{issue.body}" for issue in scan.issues() if issue.open]
        hint = ["Add --full to read the issues that flakybot would write."] if bodies else []
        print("\n\n".join([summary, *(bodies if full else hint)]))


def _repository_in(targets: list[str]) -> str | None:
    """What exists is a path, and so is a mistyped report's name."""
    found = _REPOSITORY.fullmatch(targets[0]) if len(targets) == 1 else None
    if found is None or _REPORT.search(found[0]) or Path(targets[0]).exists():
        return None
    return found[0]


def _as_json(scan: Scan) -> dict[str, Any]:
    return {
        "runs": scan.runs,
        "issues": list(map(asdict, scan.issues())),
        "tracked": _tracked(scan),
        "suspects": _suspects(scan),
    }


def _tracked(scan: Scan) -> list[str]:
    return [test.name for test in scan.tests() if test.standing.held]


def _suspects(scan: Scan) -> list[str]:
    return [test.name for test in scan.tests() if test.state == State.SUSPECT]


def _show(scan: Scan, full: bool) -> None:
    issues, suspects = scan.issues(), _suspects(scan)
    print(f"In {count(scan.runs, 'run')}, flakybot would open {count(len(issues), 'issue')}.")
    full = full or len(issues) <= 3
    for issue in issues:
        title = issue.title + ("" if issue.open else " (closed again)")
        print(f"\n# {title}\n\n{issue.body}" if full else f"  {title}")
    if not full:
        print("Add --full to read them.")
    if tracked := _tracked(scan):
        print("\nRare flakes, which are tracked, and get an issue when they fail again:")
        print("\n".join(f"  {test}" for test in tracked))
    if suspects:
        print("\nSuspects, which failed but need more evidence, such as a pass on a retry:")
        print("\n".join(f"  {test}" for test in suspects))
