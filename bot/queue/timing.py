"""The queue's intervals and timeouts, from FLAKYBOT_QUEUE_* variables."""

from pydantic import PositiveFloat, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from bot.errors import BadInput

DAY = 24 * 3600


class Timing(BaseSettings):
    """In seconds."""

    model_config = SettingsConfigDict(
        env_prefix="FLAKYBOT_QUEUE_", env_ignore_empty=True, allow_inf_nan=False
    )

    poll: PositiveFloat = 0.25  # between two checks for jobs that another process stored
    lease: PositiveFloat = 20  # of silence, after which a worker counts as dead
    backoff: PositiveFloat = 2  # before the first retry
    patience: PositiveFloat = DAY  # of transient errors, before a job is given up
    drain: PositiveFloat = 20  # for running jobs to finish after SIGTERM
    keep: PositiveFloat = 10 * DAY  # a finished job's id, which must outlast a weekly timer's


def load_timing() -> Timing:
    try:
        return Timing()
    except ValidationError as error:
        first = error.errors()[0]
        raise BadInput(f"FLAKYBOT_QUEUE_{str(first['loc'][0]).upper()}: {first['msg']}") from None
