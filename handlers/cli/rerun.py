import json
import re
from typing import Annotated, Any

import typer

from bot.errors import BadInput
from bot.model.sent_fields import MAX_RUNS
from bot.runner import orders, output
from bot.runner.changes import read_changes
from bot.runner.forced_runs import repeat_forced
from bot.runner.processes import cores
from bot.runner.repeating import Repetition
from bot.runner.ruling_out import checked_repeat
from bot.runner.values import Isolate
from bot.templates.words import duration
from handlers.cli import project_command, rerun_options

Parser = project_command.Parser


def command(
    ctx: typer.Context,
    test: rerun_options.Test,
    count: Annotated[str, typer.Argument(metavar="COUNT", help="Runs, as in 1000x.")] = "100x",
    isolate: Annotated[
        Isolate | None,
        typer.Option(help="What separates pytest runs: nothing, a fork (default) or a process."),
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, max=1024, help="Runs at a time.  [default: all cores]")
    ] = None,
    seed: rerun_options.Seeds = None,
    timeout: rerun_options.Timeout = None,
    budget: rerun_options.Budget = None,
    after: Annotated[
        list[str] | None, typer.Option(metavar="TEST", help="Run this test first, each time.")
    ] = None,
    after_earlier: Annotated[
        bool, typer.Option("--after-earlier", help="Run all the tests before it first, each time.")
    ] = False,
    after_file: Annotated[
        bool, typer.Option("--after-file", help="Run the earlier tests of its file first.")
    ] = False,
    order: rerun_options.Order = None,
    force: Annotated[
        list[str] | None,
        typer.Option(metavar="KIND=VALUE", help="Force a change, as `diagnose` spells it."),
    ] = None,
    python: rerun_options.Python = None,
    runner: rerun_options.WhichRunner = None,
    binary: rerun_options.Binaries = None,
    as_json: rerun_options.Json = False,
) -> None:
    """Repeat a test of the project in this folder, with a fresh seed each time.

    Reports its failure rate, its failures by cause, and a command that reproduces each.
    Exits with 1 if any run failed. Ctrl-C gives the result so far.
    """
    runs = _read_count(count)
    if sum(map(bool, (after, after_earlier, after_file, order))) > 1:
        raise BadInput("give only one of --after, --after-earlier, --after-file and --order")
    recorded = orders.read_order(order) if order else []
    how: dict[str, Any] = {"python": python, "runner": runner, "isolate": isolate, "runs": runs}
    how["changes"] = changes = read_changes(force or ())
    if changes and isolate:
        raise BadInput("--force starts a process for each run, so it does not go with --isolate")
    has_company = bool(after or after_earlier or order)
    with (
        rerun_options.progress_line() as show,
        rerun_options.found(
            ctx, test, seed, timeout, budget, binary, whole_suite=has_company, **how
        ) as driver,
    ):
        earlier = driver.before() if after_earlier else orders.named(after or (), driver)
        earlier += (
            driver.before_in_its_file() if after_file else orders.earlier_in(recorded, driver)
        )
        jobs = jobs or (1 if isolate is Isolate.NONE else driver.setup.config.rerun.jobs or cores())
        began = driver.processes.seconds

        def progress(tally: Repetition) -> None:
            show(lambda: _progress(tally, driver.processes.seconds - began))

        if changes:
            tally = repeat_forced(driver, runs, earlier, progress)
        else:
            tally = checked_repeat(driver, runs, jobs, earlier, progress)
        if as_json:
            result = json.dumps(output.rerun_json(tally, driver), indent=2)
        else:
            result = output.rerun_text(tally, driver)
    print(result)
    raise typer.Exit(1 if tally.failed else 0)


def _read_count(text: str) -> int:
    found = re.fullmatch(r"x?([0-9][0-9,_]{0,19})x?", text.strip().lower())
    runs = int(re.sub("[,_]", "", found[1])) if found else 0
    if not 1 <= runs <= MAX_RUNS:
        raise BadInput(f"{text!r} is not a count from 1x to {MAX_RUNS:,}x")
    return runs


def _progress(tally: Repetition, seconds: float) -> str:
    done = tally.runs + len(tally.skips)
    left = duration(seconds / done * (tally.asked - done))
    return f"{done:,} of {tally.asked:,} runs, {tally.failed:,} failed, about {left} left"
