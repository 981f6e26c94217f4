"""Find the random seeds that test runners print in their output."""

import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING

from bot.model.frameworks import FRAMEWORKS, PYTHON
from bot.model.redaction.credentials import without_credentials
from bot.model.results import Seed
from bot.reports.limits import MB

if TYPE_CHECKING:
    from bot.config.seeds import SeedPattern

PATTERN_SECONDS = 1.0
PATTERN_SECONDS_PER_MB = 0.05


class Scope(Enum):
    TEST = auto()
    MODULE = auto()
    RUN = auto()
    RUN_ABOVE = auto()  # printed when the run ends
    OWN = auto()  # a repository's: the test's if one is running, or else the run's


@dataclass(frozen=True, slots=True)
class SeedLine:
    name: str  # a variable, a flag, or (with @) something to write into the source
    pattern: str
    scope: Scope = Scope.RUN
    frameworks: tuple[str, ...] = ()  # whose failures it bears on; empty for any
    needs: tuple[str, ...] = ()  # flags without which it does nothing
    context: str = ""  # words that must be near, where other programs print the same line
    shuffles: bool = False  # it sets the order of the tests


_PYTHON = tuple(row.id for row in FRAMEWORKS.values() if row.language is PYTHON)
_OTHER = ("unknown",)
_JAVA = ("maven", "gradle", "unknown")

LINES = (
    SeedLine("MXNET_MODULE_SEED", r"MXNET_MODULE_SEED=(\d+)", Scope.MODULE),
    SeedLine("MXNET_TEST_SEED", r"MXNET_TEST_SEED=(\d+)", Scope.TEST),
    SeedLine(
        "--randomly-seed", r"Using --randomly-seed=(\d+)", frameworks=("pytest",), shuffles=True
    ),
    SeedLine("--random-order-bucket", r"Using --random-order-bucket=(\w+)", frameworks=("pytest",)),
    SeedLine(
        "--random-order-seed",
        r"Using --random-order-seed=(?:default:)?(\w+)",
        frameworks=("pytest",),
        shuffles=True,
    ),
    SeedLine("--hypothesis-seed", r"pytest with --hypothesis-seed=(\d+)", Scope.TEST),
    SeedLine("@reproduce_failure", r"@reproduce_failure\(('[\d.]+', b'[\w+/=]+')\)", Scope.TEST),
    SeedLine("PYTHONHASHSEED", r"PYTHONHASHSEED(?:=|: )['\"]?(\d+)", frameworks=_PYTHON),
    SeedLine(
        "SKLEARN_TESTS_GLOBAL_RANDOM_SEED",
        r"SKLEARN_TESTS_GLOBAL_RANDOM_SEED=\"?(\d+(?:-\d+)?|all)",
        frameworks=("pytest",),
    ),
    SeedLine(
        "--randseed",
        r"Using random seed:? (\d+)",
        frameworks=_OTHER,
        context=r"== CPython |load avg: |Run (?:\d+ )?tests? (?:sequentially|in parallel)",
    ),
    SeedLine(
        "--gtest_random_seed",
        r"Randomizing tests' orders with a seed of (\d+)",
        frameworks=("gtest", "ctest"),
        needs=("--gtest_shuffle",),
        shuffles=True,
    ),
    SeedLine("--rng-seed", r"Randomness seeded to: (\d+)", frameworks=("ctest", "unknown")),
    SeedLine("-shuffle", r"-test\.shuffle (\d+)", frameworks=("go",), shuffles=True),
    SeedLine("--shuffle", r"Using shuffle seed: (-?\d+)", frameworks=("django",), shuffles=True),
    # In a pipe that line may come after the results, as this one always does.
    SeedLine(
        "--shuffle", r"Used shuffle seed: (-?\d+)", Scope.RUN_ABOVE, ("django",), shuffles=True
    ),
    SeedLine("-ginkgo.seed", r"Random Seed: (\d+)", frameworks=("ginkgo",), shuffles=True),
    # RSpec, Jasmine, minitest and ExUnit
    SeedLine(
        "--seed",
        r"Randomized with seed (\d+)",
        frameworks=("rspec", "jasmine", "unknown"),
        shuffles=True,
    ),
    SeedLine(
        "--seed",
        r"[Rr]un options:? .{0,200}?--seed[ =](\d+)",
        frameworks=("minitest", "unknown"),
        shuffles=True,
    ),
    SeedLine("--seed", r"Running ExUnit with seed: (\d+)", frameworks=_OTHER),
    SeedLine(
        "--seed",
        r"Seed: {8}(-?\d+)",
        Scope.RUN_ABOVE,
        ("jest",),
        needs=("--randomize",),
        shuffles=True,
    ),
    SeedLine(
        "--sequence.seed",
        r'Running tests with seed "(-?\d+)"',
        frameworks=("vitest",),
        needs=("--sequence.shuffle",),
        shuffles=True,
    ),
    SeedLine(
        "-Djunit.jupiter.execution.order.random.seed",
        r"(?:Orderer\.Random default seed: |order\.random\.seed\] with value \[)(-?\d+)",
        frameworks=_JAVA,
        shuffles=True,
    ),
    SeedLine(
        "--test-random-seed",
        r"Randomized test order seed: (\d+)",
        frameworks=("node",),
        shuffles=True,
    ),
    SeedLine(
        "--shuffle-seed",
        r"running \d+ tests? \(shuffle seed: (\d+)\)",
        frameworks=("cargo",),
        needs=("-Zunstable-options",),
        shuffles=True,
    ),
    # Lucene and Elasticsearch
    SeedLine("-Dtests.seed", r"-[DP]tests\.seed=([0-9A-Fa-f:-]+)", Scope.OWN, _JAVA),
    SeedLine("@proptest", r"\bcc ([0-9a-f]{64})\b", Scope.TEST),
    SeedLine("@fast-check", r'\{ (seed: -?\d+, path: "[\d:]*"), endOnFailure', Scope.TEST),
    SeedLine("--random-order-seed", r"Random [Ss]eed: {3}(\d+)", frameworks=_OTHER),  # PHPUnit
)
# Every line above holds one of these, which are far quicker to look for.
CUES = ("seed", "Seed", "SEED", "order-bucket=", "@reproduce_failure", "-test.shuffle", "\ncc ")

_COMPILED = [(line, re.compile(line.pattern)) for line in LINES]

Found = tuple[int, Seed, SeedLine]  # with its place in the text


class SeedFinder:
    """Finds the seeds of one file. A repository's pattern that proves slow is dropped."""

    def __init__(self, patterns: "Sequence[SeedPattern]" = ()) -> None:
        self.own = {SeedLine(p.name, p.pattern, Scope.OWN): PATTERN_SECONDS for p in patterns}
        self.warnings: list[str] = []

    def find(self, text: str) -> list[Found]:
        found = [
            *_known(text),
            *(seed for line in list(self.own) for seed in self._own(line, text)),
        ]
        return sorted(found, key=lambda seed: seed[0])

    def in_failure(self, text: str) -> tuple[Seed, ...]:
        """Return the last seed of each name, since a repeated test stops at the failing round."""
        return tuple({seed.name: seed for _, seed, _ in self.find(text)}.values())

    def _own(self, line: SeedLine, text: str) -> list[Found]:
        import regex

        allowed = self.own[line] + PATTERN_SECONDS_PER_MB * len(text) / MB
        started = time.thread_time()
        try:
            pattern = regex.compile(line.pattern, regex.MULTILINE)
            matches = list(pattern.finditer(text, timeout=max(allowed, 0.001)))
        except (TimeoutError, MemoryError):
            del self.own[line]
            self.warnings.append(f"the seed pattern for {line.name} is too slow and was dropped")
            return []
        self.own[line] = allowed - (time.thread_time() - started)
        return [
            (match.start(1), Seed(line.name, match[1]), line)
            for match in matches
            if match[1] and _is_seed(match[1])
        ]


def lines_named(name: str, framework: str) -> list[SeedLine]:
    return [line for line in LINES if line.name == name and bears_on(line, framework)]


def is_of_run(seed: Seed, framework: str) -> bool:
    """Return whether a seed that no test printed holds for every test of a framework."""
    lines = [line for line in LINES if line.name == seed.name]
    return not lines or any(
        line.scope not in (Scope.TEST, Scope.MODULE) and bears_on(line, framework) for line in lines
    )


def bears_on(line: SeedLine, framework: str) -> bool:
    return not line.frameworks or (framework or "unknown") in line.frameworks


def _known(text: str) -> Iterator[Found]:
    starts = set()
    for cue in CUES:
        at = text.find(cue)
        while at >= 0:
            starts.add(text.rfind("\n", 0, at + 1) + 1)
            at = text.find("\n", at + 1)
            at = text.find(cue, at) if at >= 0 else at
    nearby: dict[str, bool] = {"": True}
    for start in starts:
        end = end if (end := text.find("\n", start)) >= 0 else len(text)
        for line, pattern in _COMPILED:
            if (match := pattern.search(text, start, end)) and len(match[1]) <= 2000:
                if line.context not in nearby:
                    nearby[line.context] = bool(re.search(line.context, text))
                if nearby[line.context]:
                    yield match.start(1), Seed(line.name, match[1]), line


def _is_seed(value: str) -> bool:
    return len(value) <= 200 and value.isprintable() and without_credentials(value) == value
