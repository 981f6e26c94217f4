"""Write patches by rule for a pytest test's weakness. The proof decides which one is a fix."""

from collections.abc import Callable, Iterator

from bot.model.diagnoses import FlakeCause
from bot.runner.fixing.rules import brittle, clocks, leaks, paths, ports, sorting, tolerances, waits
from bot.runner.fixing.rules.case import Candidate, Case

# Each yields its smallest patch first.
RULES: dict[FlakeCause, list[Callable[[Case], Iterator[Candidate]]]] = {
    FlakeCause.POLLUTED: [paths.temporary, leaks.put_back],
    FlakeCause.REPEAT: [paths.temporary, leaks.put_back],
    FlakeCause.BRITTLE: [brittle.own_set_up],
    FlakeCause.FILE_ORDER: [sorting.sort],
    FlakeCause.HASH_ORDER: [sorting.sort],
    FlakeCause.CONCURRENT: [ports.free, paths.temporary],
    FlakeCause.CLOCK: [clocks.hold_still],
    FlakeCause.TIMING: [waits.wait_for_it],
    FlakeCause.SEED: [tolerances.widen],
}
