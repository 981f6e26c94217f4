import json

import typer

from bot.errors import BadInput
from bot.runner import orders, output
from bot.runner.bisecting import bisect
from bot.templates.words import count
from handlers.cli import project_command, rerun_options

Parser = project_command.Parser


def command(
    ctx: typer.Context,
    test: rerun_options.Test,
    order: rerun_options.Order = None,
    seed: rerun_options.Seeds = None,
    timeout: rerun_options.Timeout = None,
    budget: rerun_options.Budget = None,
    python: rerun_options.Python = None,
    runner: rerun_options.WhichRunner = None,
    binary: rerun_options.Binaries = None,
    as_json: rerun_options.Json = False,
) -> None:
    """Find the earlier tests that make a test fail, and confirm them.

    Searches the tests collected before it and then all others, or those of --order.
    Exits with 1 if no test is to blame.
    """
    recorded = orders.read_order(order) if order else None
    how = {"python": python, "runner": runner, "whole_suite": True}
    with (
        rerun_options.progress_line() as show,
        rerun_options.found(ctx, test, seed, timeout, budget, binary, **how) as driver,
    ):
        earlier = None if recorded is None else orders.earlier_in(recorded, driver)
        if earlier == []:
            raise BadInput(f"{order} names no test of this project before {driver.test}")
        found = bisect(
            driver, earlier, lambda size: show(lambda: f"Trying it after {count(size, 'test')}")
        )
        if as_json:
            result = json.dumps(output.bisect_json(found, driver), indent=2)
        else:
            result = output.bisect_text(found, driver)
    print(result)
    raise typer.Exit(0 if found.tests else 1)
