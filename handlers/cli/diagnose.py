import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from bot.errors import BadInput
from bot.runner.diagnosis import output
from bot.runner.diagnosis.diagnosing import diagnose
from bot.runner.diagnosis.lab import Lab
from bot.runner.orders import read_failures, read_order
from bot.templates.words import count, duration
from bot.triage.signatures import signature
from handlers.cli import project_command, rerun_options

Parser = project_command.Parser
Report = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="CI's report or log, for its error, seeds and order."),
]
Errors = Annotated[list[str] | None, typer.Option(metavar="TEXT", help="The error that CI saw.")]
Hosts = Annotated[
    list[str] | None, typer.Option(metavar="HOST", help="A host that the test may reach.")
]


def command(
    ctx: typer.Context,
    test: rerun_options.Test,
    budget: Annotated[
        float, typer.Option(metavar="S", help="Stop after this many seconds in all.")
    ] = 120,
    report: Report = None,
    error: Errors = None,
    allow_host: Hosts = None,
    timeout: rerun_options.Timeout = None,
    python: rerun_options.Python = None,
    runner: rerun_options.WhichRunner = None,
    binary: rerun_options.Binaries = None,
    as_json: rerun_options.Json = False,
) -> None:
    """Make a flaky test fail on purpose, and say why it does.

    Tries pauses, seeds, hash orders, other tests, repeats, file orders, clocks and copies, each
    against a control. Exits with 1 if it found no cause. Ctrl-C gives the result so far.
    """
    inform = evidence(report, error)
    hosts = tuple(allow_host or ())
    how = {"python": python, "runner": runner, "diagnosing": True, "hosts": hosts}
    with (
        rerun_options.progress_line() as show,
        rerun_options.found(ctx, test, None, timeout, budget, binary, **how) as driver,
    ):
        lab = inform(Lab(driver, progress=lambda lab: show(lambda: _progress(lab))))
        explanation = diagnose(lab)
        if as_json:
            result = json.dumps(output.diagnosis_json(explanation, lab), indent=2)
        else:
            result = output.diagnosis_text(explanation, lab)
    print(result)
    raise typer.Exit(0 if explanation.found else 1)


def evidence(report: Path | None, errors: list[str] | None) -> Callable[[Lab], Lab]:
    """Return a function that adds to a lab what these options say of CI's failure."""
    if any(not text.strip() for text in errors or ()):
        raise BadInput("--error is empty; give the first line of the error that CI saw")
    order = read_order(report) if report else []

    def inform(lab: Lab) -> Lab:
        failures = read_failures(report, lab.driver) if report else []
        signatures = [signature(failure.message, failure.excerpt) for failure in failures]
        tracebacks = [f"{failure.message}\n{failure.excerpt}" for failure in failures[:3]]
        return replace(
            lab,
            signatures=frozenset([*signatures, *map(signature, errors or ())]),
            recorded_seeds=[failure.seeds for failure in failures if failure.seeds],
            recorded_order=order,
            recorded_error="\n".join([*(errors or ()), *tracebacks]),
        )

    return inform


def _progress(lab: Lab) -> str:
    processes = lab.driver.processes
    doing = "Confirming" if lab.is_confirming else "Trying"
    return (
        (f"{doing} {lab.trying}" if lab.trying else "Looking for a run that passes")
        + f": {count(lab.runs.total(), 'run')} so far, "
        + f"at most {duration(max(processes.budget - processes.seconds, 0))} left"
    )
