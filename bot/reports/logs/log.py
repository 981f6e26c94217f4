"""Collect the results, output, seeds and crashes that the parsers find in one CI log."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field

from bot.model.frameworks import framework_named
from bot.model.results import Ending, Kind, Report, Result, Seed
from bot.reports.excerpts import error_in
from bot.reports.failures import death_in, describe
from bot.reports.limits import MAX_EXCERPTS, MAX_SEEDS
from bot.reports.logs.invocations import Starts
from bot.reports.seeds import Scope, SeedFinder, SeedLine, bears_on
from bot.reports.transcript import Transcript

MAX_STACK = 30_000
LOOK_BACK = 3000
MAX_SHARED_SEEDS = 20_000


@dataclass(slots=True)
class Death:
    """Signs that a process died. They count only if the runner is not heard from again."""

    ending: Ending
    message: str
    at: int  # characters into the log
    blameless: bool = False  # the machine went away, whatever test was running
    stack: str | None = None  # Python's dump of the thread that ran the test


@dataclass(slots=True)
class Failing:
    """A failed result, and what has been printed about it so far."""

    result: Result
    place: int  # how many results came before it
    in_order: bool  # whether it was named as it ran, and not only in a summary
    output: Transcript = field(default_factory=Transcript)  # while it ran
    detail: Transcript = field(default_factory=Transcript)  # in the runner's account afterwards
    message: str = ""  # in place of what the output says
    fallback: str = ""  # for want of any output


class Log:
    def __init__(self, finder: SeedFinder) -> None:
        self.finder = finder
        self.report = Report("log")
        self.results = self.report.results
        self.starts = Starts(self.report)
        self.sink = Transcript()  # where plain lines go
        self.in_test = False  # whether the sink is one test's
        self.file = ""  # the file whose tests are running, where the runner says
        self.death: Death | None = None
        self.size = 0  # up to the end of the line that is being read
        self.block = self.before_block = ""
        self.block_start = 0
        self.failures = 0
        self.failing: list[Failing] = []
        self.shed = MAX_EXCERPTS
        self.shared: dict[SeedLine, list[tuple[int, str, Seed]]] = {}  # with its place and file
        self.seeds: dict[Seed, None] = {}

    def begin_block(self, block: str) -> int:
        self.before_block, self.block = (
            self.block[: self.size - self.block_start][-LOOK_BACK:],
            block,
        )
        self.block_start = self.size
        return self.size

    def lines_since(self, size: int) -> list[str]:
        """Return the last few lines between offset `size` and the line that is being read."""
        end = self.size - self.block_start
        start = max(size - self.block_start, end - LOOK_BACK)
        text = self.before_block[start:] + self.block[:end] if start < 0 else self.block[start:end]
        return text.split("\n")[1:-1]

    def write(self, text: str) -> None:
        self.sink.add(text)
        if (death := self.death) and death.stack is not None and len(death.stack) < MAX_STACK:
            death.stack += text[:MAX_STACK]

    def listen(self, sink: Transcript | None = None) -> Transcript:
        """Send what follows to a test's transcript, or with None to nobody's."""
        self.in_test = sink is not None
        self.sink = sink or Transcript()
        return self.sink

    def add(self, result: Result, output: Transcript | None = None) -> None:
        """Record a pass or a skip."""
        if output and output.seeds:
            result.seeds = tuple(output.seeds.values())
        self.results.append(result)
        self.death = None

    def fail(
        self, result: Result, output: Transcript | None = None, *, in_order: bool = True
    ) -> Failing:
        failing = Failing(result, len(self.results), in_order, output or Transcript())
        self.failures += 1
        self.failing.append(failing)
        self.results.append(result)
        self.death = None
        return failing

    def counted(self, failures: int, *, ran_to_end: bool = True) -> None:
        """Record the runner's own count of all that went wrong. Call it before its start ends."""
        start = self.starts.current
        start.counted += failures
        start.ran_to_end = ran_to_end and start.ran_to_end is not False

    def drop(self, results: Iterable[Result]) -> None:
        """Take back what turned out to be no result. Those of an earlier start stay."""
        if gone := set(map(id, results)):
            at = self.starts.results_before
            gone &= set(map(id, self.results[at:]))
            self.results[at:] = [result for result in self.results[at:] if id(result) not in gone]
            self.failing = [failure for failure in self.failing if id(failure.result) not in gone]

    def died(self, ending: Ending, result: Result | None = None) -> None:
        """Record that the run crashed, timed out, was killed or was cut off.

        The later of two deaths names the ending, but a mere cut-off hides no death.
        """
        if ending is not Ending.TRUNCATED or self.report.ending is Ending.FINISHED:
            self.report.ending = ending
            self.report.died_in = result.test if result else None
        if result and ending is not Ending.TRUNCATED:
            result.kind = Kind.TIMEOUT if ending is Ending.TIMEOUT else Kind.CRASH

    def note_seed(self, seed: Seed, line: SeedLine) -> None:
        if self.in_test and line.scope is not Scope.RUN_ABOVE:
            self.sink.seeds[seed.name] = seed
            if line.scope in (Scope.TEST, Scope.OWN):
                return
        if len(self.seeds) < MAX_SEEDS:
            self.seeds[seed] = None
        shared = self.shared.setdefault(line, [])
        if line.scope is not Scope.TEST and len(shared) < MAX_SHARED_SEEDS:
            shared.append((len(self.results), self.file, seed))

    def shed_output(self) -> None:
        """Shorten the output of failures past the first thousand, which get no excerpt."""
        end = max(len(self.failing) - 10, self.shed)  # the latest may still be printing
        for failing in self.failing[self.shed : end]:
            failing.output.shrink()
            failing.detail.shrink()
        self.shed = end

    def describe(self, failing: Failing, *, brief: bool) -> None:
        result = failing.result
        detail, output = failing.detail.text().strip("\n"), failing.output.text().strip("\n")
        both = detail.strip() and output.strip()
        text = f"{detail}\n----- Captured output -----\n{output}" if both else detail or output
        message = failing.message or ("" if detail.strip() else failing.fallback)
        describe(result, text, message, brief=brief)
        errors_come_last = framework_named(result.framework).errors_come_last
        if errors_come_last and not (detail.strip() or message or error_in(text)):
            result.message = ""  # the run died before its errors were reported; this is only output
        result.seeds = tuple((failing.output.seeds | failing.detail.seeds).values())
        failing.output, failing.detail = Transcript(), Transcript()
        if (ending := death_in(result.message)) and self.report.ending is Ending.FINISHED:
            self.died(ending, result)

    def finish(self) -> Report:
        for n, failing in enumerate(self.failing):
            self.describe(failing, brief=n >= MAX_EXCERPTS)
        for line, shared in self.shared.items():
            is_single = len({seed for _, _, seed in shared}) == 1
            by_file = {file: seed for _, file, seed in shared if file}
            for failing in self.failing:
                result, place, in_order = failing.result, failing.place, failing.in_order
                if not bears_on(line, result.framework):
                    continue
                if line.scope is Scope.MODULE and by_file:
                    seed = by_file.get(result.file or "")
                elif in_order or is_single or line.scope in (Scope.RUN, Scope.RUN_ABOVE):
                    seed = _in_force(shared, place, line.scope)
                else:
                    continue
                if seed and all(seed.name != known.name for known in result.seeds):
                    result.seeds += (seed,)
        self.report.seeds = tuple(self.seeds)
        self.starts.close()
        return self.report


def _in_force(shared: list[tuple[int, str, Seed]], place: int, scope: Scope) -> Seed | None:
    n = bisect_right(shared, place, key=lambda entry: entry[0]) - (scope is not Scope.RUN_ABOVE)
    return shared[n][2] if 0 <= n < len(shared) else None
