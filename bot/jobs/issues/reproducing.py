"""Build the steps that reproduce a failure: what to check out, and how often to run the test."""

import math
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from bot.jobs.issues.subject import Subject
from bot.model.frameworks import framework_named
from bot.model.names import key_of
from bot.model.results import Kind, Seed
from bot.model.runs import Failure, Origin, Trust
from bot.reports.reproduce import reproduce, through_flakybot
from bot.triage.packages import within

# Git wants a name for the merge's commit, and a new machine has none.
_MERGE = "git -c user.name=flakybot -c user.email=flakybot@localhost merge --no-edit"

_REPEATS = (10, 20, 50, 100, 200, 500, 1000)
_OF_TIMING = (Kind.TIMEOUT, Kind.NETWORK)  # a seed does not bring these back
_RUNS_FLAKYBOT = re.compile(r"\bflakybot(?:\.pyz?)?'? rerun ")


@dataclass(frozen=True, slots=True, kw_only=True)
class Reproduction:
    command: str | None  # to run in a fresh clone
    commits: tuple[str, ...]  # where it failed, as `commits_of` gives them
    times: int  # that it runs the test at most
    is_enough: bool  # to be 95% sure of a failure


def reproduction(
    test: Subject, failure: Failure, seeds: Sequence[Seed], origin: Origin, repeat: bool = True
) -> Reproduction:
    """Return the command for a failure. With `repeat`, it runs the test until it is likely to fail.

    A skipped test is run by `flakybot rerun`, or else at the commit where it failed.
    """
    is_seeded = seeds and failure.kind not in _OF_TIMING
    is_repeatable = test.record.is_breakage or failure.command or is_seeded
    times = runs_to_fail(test.record.rate) if repeat and not is_repeatable else 1
    # A trial's own command also sets the seeds that only flakybot can set.
    command = failure.command or _command(test, failure, seeds, times)
    return Reproduction(
        command=in_a_clone(command, origin, test.is_skipped),
        commits=commits_of(origin),
        times=times,
        is_enough=times < _REPEATS[-1] and bool(test.record.rate),
    )


def _command(test: Subject, failure: Failure, seeds: Sequence[Seed], times: int) -> str | None:
    # A crash may name a method without its class, unless the source has confirmed the id.
    is_confirmed = test.line and key_of(failure.case) == key_of(test.name)
    file, died = test.path or failure.file, failure.died and not is_confirmed
    package = failure.package
    case, file = within(package, failure.case), file and file.removeprefix(f"{package}/")
    command = None
    if test.is_skipped and not (test.keeps_skip or died):
        command = through_flakybot(case, failure.framework, file, seeds, times)
    if not command:
        command = reproduce(case, failure.framework, file, seeds, died=died)
        if command and times > 1:
            command = f"(for _ in $(seq {times}); do {command} || exit; done)"
    return command and _in_folder(package, command)


def diagnose_command(test: str, framework: str, package: str | None) -> str | None:
    """Return the `flakybot diagnose` command, or None if flakybot cannot run such a test."""
    if not framework_named(framework).driver or test.startswith("-"):
        return None
    return _in_folder(package, shlex.join(["flakybot", "diagnose", within(package, test)]))


def _in_folder(folder: str | None, command: str) -> str:
    return f"cd {shlex.quote(folder)} && {command}" if folder else command


def runs_to_fail(rate: float | None) -> int:
    """Return a round number of runs in which a test with this failure rate is 95% sure to fail."""
    if not rate:
        return 100
    needed = math.log(0.05) / math.log1p(-rate) if rate < 1 else 1
    return next((runs for runs in _REPEATS if runs >= needed), _REPEATS[-1])


def commits_of(origin: Origin) -> tuple[str, ...]:
    """Return the commit to check out, and then any to merge into it.

    CI tests a pull request in a merge commit that no branch holds, so its two parents stand for it.
    """
    if origin.trust == Trust.DEFAULT or not origin.head or origin.in_queue:
        return (origin.commit,) if origin.commit else ()
    return (origin.base, origin.head) if origin.base else (origin.head,)


def in_a_clone(command: str | None, origin: Origin, is_skipped: bool = False) -> str | None:
    """Prefix `command` with the git steps that fetch the code that failed.

    A clone has the default branch already, and stays at its head if the test runs there.
    """
    commits = commits_of(origin)
    are_whole = commits and all(re.fullmatch("[0-9a-f]{40,64}", commit) for commit in commits)
    if not command or not are_whole:
        return command
    if origin.trust == Trust.DEFAULT:
        return despite_a_skip(command, commits[0]) if is_skipped else command
    steps = [f"git fetch origin {' '.join(commits)}", f"git checkout --detach {commits[0]}"]
    return " &&\n".join([*steps, *(f"{_MERGE} {head}" for head in commits[1:]), command])


def despite_a_skip(command: str, commit: str) -> str:
    """Make the command go back to a commit of the default branch, unless it lifts a skip itself."""
    if not command or _RUNS_FLAKYBOT.search(command):
        return command
    return f"git checkout --detach {shlex.quote(commit)} &&\n{command}"
