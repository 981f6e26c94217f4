"""Define the base classes of log parsers, and the `@on` decorator that routes lines to them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

from bot.model.results import Ending, Kind, Outcome, Result
from bot.reports.failures import note_trouble, warn
from bot.reports.logs.log import Death, Failing, Log
from bot.reports.transcript import Transcript

Line = re.Match[str]
_LAST_WORDS = re.compile(
    r"(?:Check failed|what\(\): |Assertion .{1,300} failed|\b\w+Sanitizer: ).*"
)
Handler = TypeVar("Handler", bound=Callable[[Any, Line], bool])


@dataclass(frozen=True, slots=True)
class Rule:
    pattern: re.Pattern[str]
    cue: str
    handler: Callable[[Any, Line], bool]
    later: bool


def on(pattern: str, cue: str = "", *, later: bool = False) -> Callable[[Handler], Handler]:
    """Register a method to handle lines that start with `pattern`. It returns True to take one.

    Name every group. For a pattern that may begin anywhere in a line, give `cue`, some words
    that the line must hold. A `later` line is looked for only once its console has been awakened by
    another, so that it costs nothing in the logs of other runners.
    """

    def mark(handler: Handler) -> Handler:
        rule = Rule(re.compile(pattern), cue, handler, later)
        vars(handler).setdefault("rules", []).insert(0, rule)
        return handler

    return mark


class Listener:
    RULES: ClassVar[list[Rule]] = []
    FIRST_RULES: ClassVar[list[Rule]] = []
    is_awake = False

    def __init_subclass__(cls) -> None:
        own = [rule for item in vars(cls).values() for rule in getattr(item, "rules", ())]
        cls.RULES = own + cls.RULES
        cls.FIRST_RULES = [rule for rule in cls.RULES if not rule.later]

    def take(self, line: str) -> bool:
        for rule in self.RULES if self.is_awake else self.FIRST_RULES:
            if rule.cue:
                found = rule.pattern.search(line) if rule.cue in line else None
            else:
                found = rule.pattern.match(line)
            if found and rule.handler(self, found):
                self.is_awake = True
                return True
        return False


class Console(Listener):
    """The base class of a parser for one test runner's output.

    Lines that no rule takes are the output of whichever test `log.listen` names.
    """

    FRAMEWORK: ClassVar[str]
    OUTLIVES_TESTS: ClassVar[bool] = False  # it runs each test in a process of its own
    SUMS_UP_PARTS: ClassVar[bool] = False  # it prints totals for each package or repetition

    def __init__(self, log: Log) -> None:
        self.log = log
        self.framework = self.FRAMEWORK
        self.is_open = False  # it began a run and has not summed it up
        self.running: str | None = None
        self.output = Transcript()

    @property
    def name(self) -> str:
        """Return the name of the log format."""
        return self.framework if self.framework != "unknown" else type(self).__name__.lower()

    @property
    def holds_the_log(self) -> bool:
        """Return whether lines that look like another runner's are only a test's output."""
        return self.running is not None

    @property
    def is_mid_run(self) -> bool:
        """Return whether the run would be cut off if the log ended here."""
        return self.is_open

    def start(self, test: str) -> None:
        self.is_open = True
        self.running = test
        self.output = self.log.listen(Transcript())

    def result(self, test: str, outcome: Outcome, seconds: float | None = None) -> Result:
        return Result(test, outcome, seconds=seconds, framework=self.framework)

    def end(self, test: str, outcome: Outcome, seconds: float | None = None) -> Failing | None:
        output = self.output if self.running == test else None
        self.running = None
        self.log.listen()
        if outcome is Outcome.FAILED:
            return self.log.fail(self.result(test, outcome, seconds), output)
        self.log.add(self.result(test, outcome, seconds), output)
        return None

    def sum_up(self) -> None:
        """Mark the run as over, and reset the parser for the next."""
        if not self.SUMS_UP_PARTS:
            self.log.starts.end(finished=self.log.report.ending is Ending.FINISHED)
        self.is_open = False
        self.running = None
        self.log.death = None
        self.log.listen()

    def victim(self, death: Death | None) -> str | None:
        return self.running

    def close(self) -> None:
        """End the run. If it is still open, record that it died or was cut off."""
        if not self.is_open:
            return
        log, death = self.log, self.log.death
        test = None if death and death.blameless else self.victim(death)
        ending = death.ending if death else Ending.TRUNCATED
        log.report.stopped_early = True
        if test:
            output = self.output if test == self.running else log.sink
            failing = log.fail(self.result(test, Outcome.FAILED), output)
            failing.message = death.message if death else "The log ends while this test is running"
            if death and death.stack:
                failing.detail.add(f"{death.message}\n{death.stack}")
                failing.output = _before(death.message, output) if self.running else Transcript()
            elif death and (words := _LAST_WORDS.findall(output.text()[-3000:])):
                failing.message += f"\n{words[-1]}"
            log.died(ending, failing.result)
        else:
            log.died(ending)
            if death:
                note_trouble(log.report, death.message, kind_of_death(death))
        if not death:
            warn(log.report, f"the log ends before {self.name} finished")
        self.sum_up()


def kind_of_death(death: Death) -> Kind:
    if death.blameless:
        return Kind.INFRASTRUCTURE
    return Kind.TIMEOUT if death.ending is Ending.TIMEOUT else Kind.CRASH


def _before(words: str, output: Transcript) -> Transcript:
    """Return the end of the output that came before the dump of every thread."""
    kept = Transcript()
    kept.add(
        re.split(rf"{re.escape(words)}|\+{{5}} Timeout", output.text())[0][-3000:].partition("\n")[
            2
        ]
    )
    kept.seeds = output.seeds
    return kept
