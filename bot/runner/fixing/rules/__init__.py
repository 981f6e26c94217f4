"""Write patches by rule for a pytest test's weakness. The proof decides which one is a fix."""

from collections.abc import Callable, Iterator

from bot.model.diagnoses import FlakeCause
from bot.runner.fixing.rules import (
    brittle,
    cleanups,
    clocks,
    leaks,
    paths,
    ports,
    sorting,
    tolerances,
    waits,
)
from bot.runner.fixing.rules.case import Candidate, Case

Rule = Callable[[Case], Iterator[Candidate]]  # which yields its smallest patch first

_FOR_LEAKS: list[Rule] = [
    cleanups.new_event_loop,
    paths.temporary,
    leaks.put_back,
    cleanups.undo_calls,
]
RULES: dict[FlakeCause, list[Rule]] = {
    FlakeCause.POLLUTED: _FOR_LEAKS,
    FlakeCause.REPEAT: _FOR_LEAKS,
    FlakeCause.BRITTLE: [brittle.own_set_up],
    FlakeCause.FILE_ORDER: [sorting.sort],
    FlakeCause.HASH_ORDER: [sorting.sort],
    FlakeCause.CONCURRENT: [ports.free, paths.temporary],
    FlakeCause.CLOCK: [clocks.hold_still],
    FlakeCause.TIMING: [waits.wait_for_it],
    FlakeCause.SEED: [tolerances.widen],
}
