"""Find the job, platform, runner or setting where a test fails more than chance explains."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from bot.model.runs import Origin
from bot.triage.statistics import fisher_tail

RISK = 0.01  # of naming any place at all for a test that fails everywhere alike

_PLATFORMS = {
    "linux": r"linux|ubuntu|debian|centos|fedora|alpine|rhel|manylinux|musllinux",
    "windows": r"windows|win|msvc|mingw",
    "macos": r"macos|mac|macosx|osx|darwin",
}
_PLATFORM_WORDS = {
    name: re.compile(rf"(?<![a-z])(?:{words})(?![a-z])") for name, words in _PLATFORMS.items()
}
_BROADEST_FIRST = ("platform", "job", "runner", "setting")

Trait = tuple[str, str]  # a facet, and for a setting its name


@dataclass(frozen=True, slots=True, kw_only=True)
class Where:
    facet: str  # platform, job, runner, setting or parameter
    name: str = ""  # of the setting
    value: str
    failed: int
    runs: int
    failed_elsewhere: int
    runs_elsewhere: int


def platform_of(origin: Origin) -> str | None:
    """Return linux, windows or macos, from the machine's labels or else the job's name."""
    return _platform_named(origin.labels, origin.job)


def may_share_a_platform(first: Origin, other: Origin) -> bool:
    """Return whether neither the machines nor the job names show different platforms.

    A job may emulate another platform.
    """
    by_name = {_platform_named((), origin.job) for origin in (first, other)}
    return all(
        len(both - {None}) < 2 for both in ({platform_of(first), platform_of(other)}, by_name)
    )


@lru_cache(maxsize=1024)
def _platform_named(labels: tuple[str, ...], job: str) -> str | None:
    for text in (" ".join(labels).lower(), job.lower()):
        named = [name for name, words in _PLATFORM_WORDS.items() if words.search(text)]
        if named:
            return named[0] if len(named) == 1 else None
    return None


def places(failed: Sequence[Origin], passed: Sequence[Origin]) -> list[Where]:
    """Return where the failures concentrate, the strongest place first.

    Another is added only if it still stands out within the first.
    """
    found: list[Where] = []
    while len(found) < 2 and (where := _strongest(failed, passed)):
        found.append(where)
        trait = ((where.facet, where.name), where.value)
        failed, passed = ([o for o in side if trait in _traits(o)] for side in (failed, passed))
    return found


def _traits(origin: Origin) -> Iterator[tuple[Trait, str]]:
    yield ("job", ""), origin.job
    if platform := platform_of(origin):
        yield ("platform", ""), platform
    if origin.runner:
        yield ("runner", ""), origin.runner
    for name, value in origin.env.items():
        yield ("setting", name), value


def _count(origins: Sequence[Origin]) -> dict[Trait, Counter[str]]:
    counts: dict[Trait, Counter[str]] = defaultdict(Counter)
    # Most runs are alike, and stored ones share their settings, of which there can be hundreds.
    alike = defaultdict(list)
    for origin in origins:
        alike[origin.job, origin.labels, origin.runner, id(origin.env)].append(origin)
    for group in alike.values():
        for trait, value in _traits(group[0]):
            counts[trait][value] += len(group)
    return counts


def _strongest(failed: Sequence[Origin], passed: Sequence[Origin]) -> Where | None:
    failures, passes = _count(failed), _count(passed)
    candidates, comparisons = [], 0
    for trait, failing in failures.items():
        runs = failing + passes[trait]
        if len(runs) < 2:
            continue
        # A machine that is used once can never stand out, so it is not a comparison.
        comparisons += sum(count > 1 for count in runs.values())
        for value, count in failing.items():
            if count > 1:
                counts = (count, runs[value], failing.total() - count, runs.total() - runs[value])
                chance = float(f"{fisher_tail(*counts):.6g}")  # so that equal splits tie
                candidates.append((chance, _BROADEST_FIRST.index(trait[0]), trait, value, counts))
    if not candidates:
        return None
    chance, _, (facet, name), value, (count, total, others, other_runs) = min(candidates)
    if chance * comparisons >= RISK or count * other_runs < 2 * others * total:
        return None
    return Where(
        facet=facet,
        name=name,
        value=value,
        failed=count,
        runs=total,
        failed_elsewhere=others,
        runs_elsewhere=other_runs,
    )
