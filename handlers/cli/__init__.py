"""The command line. Each command is the function `command` of a module here.

A module is imported only when its command runs, so that `parse` never pays for the server.
"""

import importlib
import sys
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from bot.errors import BadInput

COMMANDS = {
    "serve": "Migrate the database, then run the server, workers and timers.",
    "worker": "Run workers and timers without the server.",
    "sync": "Do all that is due in one repository, with a token and no server.",
    "take-over": "Move the state of `sync` into a server's database.",
    "pages": "Write the pages as a static site.",
    "migrate": "Bring the database up to date.",
    "doctor": "Check the set-up and say how to mend it.",
    "jobs": "Show the jobs that were set aside, or retry them.",
    "backup": "Copy the database while the server runs.",
    "token": "Make, list or revoke a repository's upload tokens.",
    "digest": "Print this week's digest so far, and post nothing.",
    "init": "Write a config and a rerun workflow for this project.",
    "upload": "Send a CI job's reports and logs to the server.",
    "parse": "Show what the bot reads in a report or log.",
    "scan": "Show the issues that the bot would open for a history of runs.",
    "rerun": "Repeat a test, and report its failure rate and failing seeds.",
    "bisect": "Find the earlier tests that make a test fail.",
    "diagnose": "Make a flaky test fail on purpose, and say why.",
    "fix": "Fix a flaky test, and prove that the patch is a fix.",
    "verify": "Try the tests that this branch adds or edits for flakiness.",
    "disable": "Add a skip marker to a test.",
    "enable": "Lift a test's skip marker.",
    "select": "Find a CI job's matrix values, inside a rerun workflow.",
    "arm": "Hook the test steps of a rerun workflow.",
    "perform": "Carry out the server's request, inside a rerun workflow.",
}


class Commands(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        """Enough for the list in --help."""
        return TyperCommand(cmd_name, help=COMMANDS[cmd_name]) if cmd_name in COMMANDS else None

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, _, rest = super().resolve_command(ctx, args)
        one = typer.Typer(add_completion=False, rich_markup_mode=None)
        module = importlib.import_module(f"handlers.cli.{name}".replace("-", "_"))
        one.command(name, cls=getattr(module, "Parser", TyperCommand))(module.command)
        return name, typer.main.get_command(one), rest


app = typer.Typer(cls=Commands, add_completion=False, rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def top(
    ctx: typer.Context, version: bool = typer.Option(False, "--version", help="Print the version.")
) -> None:
    """Find flaky tests, report them, skip them, and bring them back."""
    if version:
        from importlib.metadata import version as version_of

        print(f"flakybot {version_of('flakybot')}")
        raise typer.Exit
    if ctx.invoked_subcommand is None:
        print(ctx.get_help())


def run() -> None:
    for stream in (sys.stdout, sys.stderr):
        # A test's name may hold what the terminal's encoding cannot.
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="backslashreplace")
    try:
        sys.exit(typer.main.get_command(app).main(prog_name="flakybot", standalone_mode=False))
    except BadInput as error:
        cause = str(error)
    except typer.TyperException as error:
        cause = error.format_message()
    print(f"flakybot: {' '.join(cause.splitlines())}", file=sys.stderr)
    sys.exit(2)
