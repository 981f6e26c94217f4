"""Work out which platforms and parameter cases of a test fail, to skip and probe only those."""

import re
from collections.abc import Iterable, Sequence

from bot.model.frameworks import framework_named
from bot.model.names import without_case
from bot.model.redaction import MARK
from bot.model.runs import Failure, Origin
from bot.store.tables.skips import Reach
from bot.store.tables.tests import Test
from bot.triage.diagnosis import scope
from bot.triage.history import History, counts_against
from bot.triage.places import platform_of

# As bot.reports writes it: `Suite.Case: error`, or `SegFault in Suite.Case`.
_GTEST_CASE = re.compile(r"^([\w/]+\.[\w/]+): |\A[\w ]+ in ([\w/]+\.[\w/]+)$", re.MULTILINE)
_GTEST_OUTPUT = re.compile(r"\[ +(?:RUN|FAILED) +\] ([\w/]+\.[\w/]+)")


def narrowest(history: History, test: Test) -> Reach:
    """Return the narrowest skip (platform, cases) that the test's failures allow."""
    verdict = history.judge(test.key)
    found = scope(history, verdict)
    own = [one for one in verdict.sightings if counts_against(one)] or verdict.sightings
    inside = _only(gtest_case_of(one.failure) for one in own)
    cases = _unless_masked(respelt(case, test) for case in found.cases)
    return Reach(platform=found.platform, cases=cases, gtest_case=inside)


def common_to(test: Test, failures: Sequence[tuple[Origin, Failure]]) -> Reach:
    """Return the platform that all these failures share, if any, and the cases that failed."""
    cases = dict.fromkeys(respelt(failure.case, test) for _, failure in failures)
    return Reach(
        platform=_only(platform_of(origin) for origin, _ in failures),
        cases=() if test.name in cases else _unless_masked(cases),
    )


def _unless_masked(cases: Iterable[str]) -> tuple[str, ...]:
    """Return the cases, or none (meaning the whole test) if any holds a redacted secret."""
    named = tuple(cases)
    return () if any(MARK in case for case in named) else named


def covers(reach: Reach, test: Test, origin: Origin, failure: Failure) -> bool:
    return (
        reach.platform in (None, platform_of(origin))
        and reach.gtest_case in (None, gtest_case_of(failure))
        and (not reach.cases or is_among(failure.case, reach.cases, test))
    )


def is_among(case: str, cases: Iterable[str], test: Test) -> bool:
    return respelt(case, test) in {respelt(one, test) for one in cases}


def respelt(case: str, test: Test) -> str:
    """Return a case's id under the test's present name. XML spells it otherwise, and tests move."""
    bare = without_case(case)
    return test.name + case.removeprefix(bare) if case.startswith(bare) else case


def gtest_case_of(failure: Failure) -> str | None:
    """Return the GoogleTest case that failed inside a ctest target, if the output shows one."""
    is_a_program = framework_named(failure.framework).runs_programs
    named = _GTEST_CASE.search(failure.message) if is_a_program else None
    case = named and (named[1] or named[2])
    return case if case in _GTEST_OUTPUT.findall(failure.excerpt) else None


def _only(values: Iterable[str | None]) -> str | None:
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else None
