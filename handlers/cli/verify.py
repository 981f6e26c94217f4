import json
from contextlib import nullcontext
from typing import Annotated

import typer

from bot.errors import BadInput
from bot.model.trials import Problem
from bot.model.verification import Verification
from bot.runner.branch import base_of, changed_since
from bot.runner.output import inert
from bot.runner.processes import Processes
from bot.runner.verify_output import verify_json, verify_text
from bot.runner.verifying import verify
from handlers.cli import project_command, rerun_options

Parser = project_command.Parser


def command(
    ctx: typer.Context,
    base: Annotated[
        str | None,
        typer.Option(metavar="REF", help="What the branch left; by default, the default branch."),
    ] = None,
    budget: Annotated[
        float | None,
        typer.Option(metavar="S", help="Stop after this many seconds in all.  [default: 120]"),
    ] = None,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="HOST", help="A host that experiments may reach.")
    ] = None,
    timeout: rerun_options.Timeout = None,
    python: rerun_options.Python = None,
    binary: rerun_options.Binaries = None,
    as_json: rerun_options.Json = False,
) -> None:
    """Try the tests that this branch adds or edits for flakiness.

    Repeats each, and then tries the experiments of `diagnose`. Exits with 1 if a plain repeat
    failed; a failure that was only forced is a warning. Ctrl-C gives the result so far.
    """
    hosts = tuple(allow_host or ())
    setup = rerun_options.setup_here(timeout, budget, binary, python=python, hosts=hosts)
    base = base_of(setup.folder, base)
    changed = changed_since(setup.folder, base)
    with (
        Processes(budget or setup.config.verify.seconds) as processes,
        processes.stopping_on_signals(),
        rerun_options.progress_line() as show,
        rerun_options.through_command(ctx, setup) if changed.tests else nullcontext(setup) as setup,
    ):
        result = Verification(
            verify(changed.tests, setup, processes, lambda doing: show(lambda: inert([doing])[:78]))
        )
        told = (result, base, changed.unread, processes.seconds)
    print(json.dumps(verify_json(*told), indent=2) if as_json else verify_text(*told))
    if result.flaky or result.failing:
        raise typer.Exit(1)
    for test in result.not_run:
        if test.problem is not Problem.SKIPPED or not result.passed:
            raise BadInput(inert([f"{test.test} could not be run: {test.message}"]))
    if result.tests and not result.passed:
        raise BadInput("no run of any test ended in time; give a larger --budget")
