import json
from contextlib import closing
from dataclasses import replace
from typing import Annotated

import typer

from bot.errors import BadInput
from bot.runner.fixing import output
from bot.runner.fixing.agent import Agent
from bot.runner.fixing.checkout import Checkout
from bot.runner.fixing.fixing import fix
from bot.runner.fixing.patches import UNPATCHED, Patch
from bot.runner.temporary_edits import temporary_edits
from bot.runner.unskipping import unskip
from bot.templates.words import duration
from handlers.cli import diagnose, project_command, rerun_options

Parser = project_command.Parser

SECONDS, SECONDS_WITH_AGENT = 300, 1800


def command(
    ctx: typer.Context,
    test: rerun_options.Test,
    agent_command: Annotated[
        str | None,
        typer.Option(
            "--with",
            metavar="COMMAND",
            help="A coding agent's shell command, for what no rule fixes. It reads a brief.",
        ),
    ] = None,
    budget: Annotated[
        float | None,
        typer.Option(
            metavar="S",
            help=f"Stop after this many seconds in all.  [default: {SECONDS}, or "
            f"{SECONDS_WITH_AGENT} with --with]",
        ),
    ] = None,
    report: diagnose.Report = None,
    error: diagnose.Errors = None,
    allow_host: diagnose.Hosts = None,
    timeout: rerun_options.Timeout = None,
    python: rerun_options.Python = None,
    runner: rerun_options.WhichRunner = None,
    as_json: rerun_options.Json = False,
) -> None:
    """Fix a flaky test, and prove that the patch is a fix.

    Leaves a proven patch in the working tree, or else leaves the tree as it was and exits with 1.
    """
    if agent_command is not None and not agent_command.strip():
        raise BadInput("--with is empty; give the command that starts a coding agent")
    inform = diagnose.evidence(report, error)
    how = {"python": python, "runner": runner, "diagnosing": True, "hosts": tuple(allow_host or ())}
    setup = rerun_options.setup_here(timeout, budget, None, **how)
    with (
        rerun_options.progress_line() as show,
        rerun_options.stoppable(
            budget or (SECONDS_WITH_AGENT if agent_command else SECONDS)
        ) as processes,
        temporary_edits(setup.folder) as edits,
    ):
        lifted = unskip(edits, test)
        with (
            rerun_options.through_command(ctx, replace(setup, lifted=lifted)) as setup,
            closing(Checkout(test, setup, processes, edits)) as checkout,
        ):
            checkout.progress = lambda doing: show(
                lambda: f"{doing}: at most {duration(max(checkout.seconds_left, 0))} left"
            )
            agent = Agent(agent_command, checkout) if agent_command else None
            try:
                outcome = fix(checkout, inform, agent)
            finally:
                aside = agent and agent.close()
            kept = UNPATCHED
            if outcome.proven:
                checkout.use(outcome.proven.patch)
                kept = Patch(
                    before := edits.originals(), {path: edits.read(path) for path in before}
                )
                edits.keep()
    if lifted:
        outcome.notes.append(
            "The patch also lifts flakybot's skip."
            if outcome.proven
            else "Line numbers are those of the source without flakybot's skip."
        )
    if aside:
        outcome.notes.append(
            f"Each file that the command changed is kept, old and new, in {aside}."
        )
    facts = checkout.test, outcome, kept, processes.seconds
    print(json.dumps(output.fix_json(*facts), indent=2) if as_json else output.fix_text(*facts))
    raise typer.Exit(0 if outcome.proven else 1)
