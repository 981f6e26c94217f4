from pathlib import Path
from typing import Annotated

import typer

from bot.model.trials import ANSWER_FILE
from bot.runner.in_ci import answer_request
from handlers.cli import project_command

Parser = project_command.Parser


def command(
    ctx: typer.Context,
    output: Annotated[Path, typer.Option(help="Where to write the answer.")] = Path(ANSWER_FILE),
) -> None:
    """Carry out the server's request, inside a rerun workflow or Jenkins job.

    Reads the request from FLAKYBOT_REQUEST and the shard, counted from 1, from FLAKYBOT_SHARD.
    After `flakybot arm` it collects the answer. With -- COMMAND, that starts the test's runner.
    A test that fails or cannot be run is an answer too, and exits with 0.
    """
    print(answer_request(output, project_command.words(ctx)))
