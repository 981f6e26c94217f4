"""Who may spend an installation's calls when the hour's limit, 5,000 at least, runs short."""

from enum import IntEnum


class Need(IntEnum):
    """Each value is the number of calls that such work leaves for what is more urgent.

    Commands, checks, issues and pull requests may spend the last call.
    """

    RED = 100  # red jobs, and retries, which tell a flake from a breakage
    AWAITED = 750  # green jobs that a verdict waits for
    GREEN = 1500
    PAST = 2000  # the backfill
