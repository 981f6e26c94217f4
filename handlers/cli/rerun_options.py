"""The options and the progress line that the commands which run tests share."""

import math
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from bot.config.reading import local_config
from bot.errors import BadInput
from bot.runner.choose_driver import DRIVERS, driver_for
from bot.runner.drivers.base import Driver
from bot.runner.processes import Processes
from bot.runner.project_command import may_be_jvm, running
from bot.runner.seeds import read_seeds
from bot.runner.unskipping import unskipped
from bot.runner.values import Setup, Stopped
from handlers.cli import project_command

Test = Annotated[str, typer.Argument(metavar="TEST", help="A bare name, dotted name or node id.")]
Seeds = Annotated[
    list[str] | None,
    typer.Option("--seed", metavar="NAME=VALUE", help="Pin a seed: a variable, a flag or a value."),
]
Timeout = Annotated[
    float | None,
    typer.Option(metavar="S", help="Seconds after which a run is a hang.  [default: 600]"),
]
Budget = Annotated[
    float | None, typer.Option(metavar="S", help="Stop after this many seconds in all.")
]
Python = Annotated[
    str | None, typer.Option(metavar="PATH", help="The project's Python, if not the one on PATH.")
]
Runner = StrEnum("Runner", list(DRIVERS))  # type: ignore[misc]
WhichRunner = Annotated[Runner | None, typer.Option(help="The test runner, if the guess is wrong.")]
Binaries = Annotated[
    list[str] | None, typer.Option("--binary", metavar="PATH", help="A GoogleTest binary.")
]
Order = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A report, log or list that says which tests ran before it."),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]

TERMINAL_PAUSE = 0.1
LOG_PAUSE = 15


def setup_here(
    timeout: float | None, budget: float | None, binaries: list[str] | None, **how: Any
) -> Setup:
    for option, seconds in (("--timeout", timeout), ("--budget", budget)):
        if seconds is not None and not 0 < seconds < math.inf:
            raise BadInput(f"{option} must be a number of seconds above 0")
    config = local_config(Path.cwd())
    return Setup(
        Path.cwd(),
        config,
        timeout or config.rerun.timeout,
        binaries=tuple(binaries or ()),
        program="flakybot" if shutil.which("flakybot") else str(Path(sys.argv[0]).absolute()),
        **how,
    )


@contextmanager
def through_command(ctx: typer.Context, setup: Setup) -> Iterator[Setup]:
    """Start the command after `--`, if there is one. Drivers then start from its runners."""
    words = project_command.words(ctx)
    if words and (setup.python or setup.binaries):
        raise BadInput("the command after -- decides what runs, so give no --python or --binary")
    with running(words, setup.folder, bool(words) and may_be_jvm(setup.folder)) as listener:
        yield replace(setup, command=listener)


@contextmanager
def found(
    ctx: typer.Context,
    test: str,
    seeds: list[str] | None,
    timeout: float | None,
    budget: float | None,
    binaries: list[str] | None,
    **how: Any,
) -> Iterator[Driver]:
    setup = setup_here(timeout, budget, binaries, pinned=read_seeds(seeds or ()), **how)
    with (
        stoppable(budget) as processes,
        unskipped(setup.folder, test) as lifted,
        through_command(ctx, replace(setup, lifted=lifted)) as setup,
        driver_for(test, setup, processes) as driver,
    ):
        if lifted:
            driver.notes["skip"] = (
                "flakybot's skip was taken off for these runs. Line numbers are those of the "
                "source without it."
            )
        yield driver


@contextmanager
def stoppable(budget: float | None) -> Iterator[Processes]:
    """Yield the owner of a command's processes, which stops on Ctrl-C or at the budget's end."""
    try:
        with Processes(budget) as processes, processes.stopping_on_signals():
            yield processes
    except Stopped as reason:
        raise BadInput(f"stopped ({reason}) before any run had finished") from None


@contextmanager
def progress_line() -> Iterator[Callable[[Callable[[], str]], None]]:
    """On standard error: one line that is rewritten, or in a log a new one now and then."""
    is_terminal = sys.stderr.isatty()
    due = time.monotonic() + (0 if is_terminal else LOG_PAUSE)

    def show(words: Callable[[], str]) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + (TERMINAL_PAUSE if is_terminal else LOG_PAUSE)
            sys.stderr.write(f"\r{words()}\x1b[K" if is_terminal else f"{words()}\n")
            sys.stderr.flush()

    if is_terminal:
        sys.stderr.write("Starting...")
        sys.stderr.flush()
    try:
        yield show
    finally:
        sys.stderr.write("\r\x1b[K" * is_terminal)
        sys.stderr.flush()
