"""Rank kinds of work by urgency, to share out an installation's hourly API rate limit.

The limit is at least 5,000 calls.
"""

from enum import IntEnum


class Need(IntEnum):
    """Each value is the number of calls that such work leaves for what is more urgent.

    Commands, checks, issues and pull requests may spend the last call.
    """

    RED = 100  # red jobs, and retries, which tell a flake from a breakage
    RUN_LOGS = 500  # the one call that brings all the logs of a green run
    UPKEEP = 900  # work that a timer or an install starts: daily looks, surveys, digests
    AWAITED = 1000  # green jobs that a verdict waits for
    GREEN = 1700
    PAST = 2000  # the backfill
