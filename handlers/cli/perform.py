from pathlib import Path
from typing import Annotated

import typer

from bot.model.trials import ANSWER_FILE
from bot.runner.in_ci import answer_request


def command(
    output: Annotated[Path, typer.Option(help="Where to write the answer.")] = Path(ANSWER_FILE),
) -> None:
    """Carry out the server's request, inside a rerun workflow or Jenkins job.

    Reads the request from FLAKYBOT_REQUEST and the shard, counted from 1, from FLAKYBOT_SHARD.
    A test that fails or cannot be run is an answer too, and exits with 0.
    """
    print(answer_request(output))
