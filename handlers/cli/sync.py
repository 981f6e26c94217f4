import json
import logging
import os
from contextlib import closing, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from bot.errors import BadInput
from bot.github.actions_values import WorkflowRun
from bot.github.values import at
from bot.logs import start_logging
from bot.model import sync_workflow
from bot.settings import Settings, load_settings
from bot.sync import files
from bot.sync.artifact import StateArtifacts
from bot.sync.run import SyncBot, only_sync_in, sync
from bot.sync.summary import summary_text
from handlers.cli.personal_token import addresses, one_repository

log = logging.getLogger(__name__)


def command(
    restore: Annotated[
        bool,
        typer.Option("--restore", help="Start from the state that the workflow uploaded last."),
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON document.")] = False,
) -> None:
    """Read what is new in one repository, do all that is due, and exit.

    It needs GITHUB_TOKEN and GITHUB_REPOSITORY, and keeps its state in FLAKYBOT_DATA_DIR.
    `flakybot init --no-server` writes the workflow that runs it.
    """
    if not (name := os.environ.get("GITHUB_REPOSITORY", "").strip()):
        raise BadInput("set GITHUB_REPOSITORY to OWNER/REPO")
    settings = _settings()
    start_logging(settings)
    with one_repository(name) as (github, repo, info), only_sync_in(settings.data_dir):
        if restore and not (settings.data_dir / files.DATABASE).exists():
            artifacts = StateArtifacts(repo, info, _own_workflow())
            if artifacts.restore(settings.data_dir):
                artifacts.delete_older()
            else:
                log.info("No earlier state was found, so it is built from what GitHub holds")
        bot = SyncBot(settings, github)
        with closing(bot.db):
            text = summary_text(bot, sync(bot, info, _announced_run(info.id)))
    if file := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(file).open("a", encoding="utf-8") as summary:
            print(text, file=summary)
    problems = list(bot.outcome.problems.values())
    document = asdict(bot.outcome) | {"problems": list(map(asdict, problems)), "markdown": text}
    print(json.dumps({"repository": info.full_name, **document}) if as_json else text)
    if any(problem.is_lasting for problem in problems):
        raise typer.Exit(1)


def _settings() -> Settings:
    """Return the operator's settings, without those that belong to a server."""
    github = addresses()
    urls = {"github_api_url": github.github_api_url, "github_web_url": github.web_url}
    return load_settings().model_copy(update=urls | {"app_id": None, "public_url": None})


def _own_workflow() -> str:
    """Return the path of the workflow that runs us, from OWNER/REPO/PATH@REF."""
    reference = os.environ.get("GITHUB_WORKFLOW_REF", "").partition("@")[0]
    return reference.split("/", 2)[-1] or sync_workflow.PATH


def _announced_run(repository_id: int) -> WorkflowRun | None:
    with suppress(KeyError, OSError, ValueError):
        event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
        if at(event, "workflow_run", "repository", "id") == repository_id:
            return WorkflowRun.from_json(event["workflow_run"])
    return None
