"""Parse and draw random seeds, and pass them to a test run as variables and flags.

A run has one fresh number, under every name that the project may read.
"""

import re
import shlex
from collections.abc import Iterable, Sequence

from bot.errors import BadInput
from bot.model.results import MAX_SEEDS, SEED_NAME, Seed, usable_seeds
from bot.reports.seeds import lines_named
from bot.runner.values import Setup

OURS = "FLAKYBOT_SEED"
HASH = "PYTHONHASHSEED"
RANDOMLY = "--randomly-seed"
KNOWN = ("MXNET_TEST_SEED",)
# Setting the first would override the seeds that the project derives from the second.
DERIVED_FROM = {"MXNET_TEST_SEED": "MXNET_MODULE_SEED"}


def read_seeds(texts: Iterable[str]) -> tuple[Seed, ...]:
    """Parse seeds written `NAME=VALUE`, or as a bare `VALUE` for every seed at once."""
    seeds = {}
    for text in texts:
        name, mark, value = text.partition("=")
        seed = Seed(name, value) if mark else Seed(OURS, text)
        if not usable_seeds([seed]):
            raise BadInput(f"{text!r} is not a seed; write 123, NAME=123 or --flag=123")
        if seed.name == HASH and not (value.isdecimal() and int(value) < 2**32):
            raise BadInput(f"{HASH} must be a whole number below 2**32")
        seeds[seed.name] = seed
    if len(seeds) > MAX_SEEDS // 2:
        raise BadInput(f"give at most {MAX_SEEDS // 2} seeds")
    return tuple(seeds.values())


def configured(setup: Setup) -> list[str]:
    names = (seed.name for seed in setup.config.seeds)
    return [n for n in names if re.fullmatch(SEED_NAME, n) and not n.startswith("-") and n != HASH]


def names(setup: Setup) -> tuple[str, ...]:
    """Return the names of the variables that hold a run's seed."""
    return (OURS, *KNOWN, *configured(setup))


def pinned_number(setup: Setup, pinned: Sequence[Seed]) -> str | None:
    """Return the run's seed if it is pinned under any of its names, or else None."""
    values = {seed.name: seed.value for seed in pinned}
    return next((values[name] for name in (*names(setup), RANDOMLY) if name in values), None)


def own_hash_seed(setup: Setup) -> str | None:
    """Return the PYTHONHASHSEED that the project's environment sets, if it sets a number."""
    value = setup.environment.get(HASH, "")
    return value if value.isdecimal() else None


def draw(setup: Setup) -> str:
    return str(setup.random.randrange(1, 2**31))


def variables(setup: Setup, pinned: Sequence[Seed], number: str) -> dict[str, str]:
    given = {seed.name: seed.value for seed in pinned}
    names = [n for n in (*KNOWN, *configured(setup), OURS) if DERIVED_FROM.get(n) not in given]
    names = [name for name in names if name == OURS or name not in setup.environment]
    own = {name: value for name, value in given.items() if not name.startswith("-")}
    return own | {name: number for name in names if name not in own}


def flags(seeds: Sequence[Seed], framework: str = "pytest") -> list[str]:
    """Return the seeds that are flags, with the flags that they need, such as `--gtest_shuffle`."""
    given = [seed for seed in seeds if seed.name.startswith("-")]
    lines = [line for seed in given for line in lines_named(seed.name, framework)]
    return [*(flag for line in lines for flag in line.needs), *map(spelt, given)]


def spelt(seed: Seed) -> str:
    return f"{seed.name}={seed.value}"


def as_seeds(values: dict[str, str]) -> tuple[Seed, ...]:
    return tuple(Seed(name, value) for name, value in values.items())


def shell_line(seeds: Sequence[Seed], command: Sequence[str]) -> str:
    names = [spelt(seed) for seed in seeds if not seed.name.startswith("-")]
    return " ".join([*names, shlex.join(command)])
