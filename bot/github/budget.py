"""Rank kinds of work by urgency, to share out the hourly API rate limit."""

from enum import IntEnum

USUAL_LIMIT = 5000  # an App's or a person's. A workflow's GITHUB_TOKEN has 1,000


class Need(IntEnum):
    """Each value is the number of calls that such work leaves for what is more urgent.

    A limit below the usual one scales them down. Commands, checks, issues and pull requests may
    spend the last call.
    """

    RED = 100  # red jobs, and retries, which tell a flake from a breakage
    RUN_LOGS = 500  # the one call that brings all the logs of a green run
    UPKEEP = 900  # work that a timer or an install starts: daily looks, surveys, digests
    AWAITED = 1000  # green jobs that a verdict waits for
    GREEN = 1700
    PAST = 2000  # the backfill
