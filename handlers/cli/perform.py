import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from bot.errors import BadInput
from bot.model.trials import ANSWER_FILE, Answer, Problem, Request
from bot.runner.perform import checked_out, perform
from bot.runner.processes import Processes


def command(
    output: Annotated[Path, typer.Option(help="Where to write the answer.")] = Path(ANSWER_FILE),
) -> None:
    """Carry out the server's request, inside a rerun workflow or Jenkins job.

    Reads the request from FLAKYBOT_REQUEST and the shard, counted from 1, from FLAKYBOT_SHARD.
    A test that fails or cannot be run is an answer too, and exits with 0.
    """
    if not (asked := os.environ.get("FLAKYBOT_REQUEST")):
        raise BadInput("FLAKYBOT_REQUEST is not set; to repeat a test by hand, use flakybot rerun")
    request, folder = Request.from_json(asked), Path.cwd()
    shard = os.environ.get("FLAKYBOT_SHARD") or "1"
    if shard not in map(str, range(1, request.shards + 1)):
        raise BadInput(f"FLAKYBOT_SHARD must be from 1 to {request.shards}")

    # This stands if the process is killed, or has a fault of its own.
    answer = Answer(request.nonce, checked_out(folder), int(shard))
    unfinished = "flakybot perform did not finish; see the job's log"
    _write(output, replace(answer, problem=Problem.ERROR, detail=unfinished))
    with Processes(request.seconds) as processes, processes.stopping_on_signals():
        answer = perform(request, int(shard), folder, processes, _lift)
        _write(output, answer)
    # No word from the test: Actions would obey a line of it that began with `::`.
    summary = answer.problem or answer.finding or f"{answer.failed} of {answer.runs} runs failed"
    if answer.explanation:
        found = answer.explanation.found
        summary = f"the cause is {found.cause}" if found else "no cause was found"
    print(f"Wrote {output}: {summary.replace('_', ' ')}")


def _lift(folder: Path, request: Request) -> list[str]:
    from bot.markers.tree import enable_in
    from bot.markers.values import CannotMark, Target

    try:
        return enable_in(folder, Target(request.test, request.framework, request.file))
    except CannotMark:
        return []  # if it is still skipped, or is not there, the runner will say so


def _write(output: Path, answer: Answer) -> None:
    try:
        output.write_text(answer.to_json())
    except OSError as error:
        raise BadInput(f"cannot write {output}: {error.strerror}") from None
