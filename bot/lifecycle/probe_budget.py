"""Divide a day's runner minutes between the tests that wait for a probe."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate

SHORTEST = 60  # seconds; a probe with less would spend them all on collecting tests
SLACK = 1.5  # a probe may be this much slower than the last one


@dataclass(frozen=True, slots=True, kw_only=True)
class Turn:
    test: int
    last: datetime | None = None  # of its last probe
    urgent: bool = False  # someone has said that it is fixed
    seconds: float | None = None  # what its batch should take, going by the last one
    setup: float = 0  # the seconds that its machines take before the first run


def share_out(turns: Sequence[Turn], seconds: float, longest: float) -> dict[int, float]:
    """Return each test's seconds, in starting order. Those left out go first the next day."""
    order = sorted(turns, key=lambda t: (not t.urgent, t.last.timestamp() if t.last else 0, t.test))
    costs = accumulate(turn.setup + SHORTEST for turn in order)
    order = order[: sum(cost <= seconds for cost in costs)]
    seconds -= sum(turn.setup for turn in order)

    def need(turn: Turn) -> float:
        return min(longest, SHORTEST + turn.seconds * SLACK if turn.seconds else longest)

    # Quick tests are served first, and what they leave is split between the slow ones.
    shares = {}
    for served, turn in enumerate(sorted(order, key=need)):
        shares[turn.test] = min(need(turn), seconds / (len(order) - served))
        seconds -= shares[turn.test]
    return {turn.test: shares[turn.test] for turn in order}
