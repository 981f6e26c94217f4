"""Match each test in a log to the same test in the job's XML, which may spell it differently."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from bot.model.frameworks import framework_named
from bot.model.names import key_of, same_test, without_case, without_classes
from bot.model.results import Outcome, Report, Result
from bot.reports.go_blame import TEST

Attempts = dict[str, list[Result]]

_TAGS = re.compile(r"(?: @\S++){1,20}$")


def _case_of(test: str) -> str:
    """Return the part of an id that tells its cases apart, spelt alike for XML and logs."""
    name = without_case(test).rpartition("::")[2]
    container, _, rest = test.partition("::")
    container = "" if re.match(TEST, rest) else container  # gtest's holds a part of the case
    return container + rest if "/" in rest and "[" not in rest else test.partition("::" + name)[2]


def by_test(results: Iterable[Result]) -> Attempts:
    attempts: Attempts = defaultdict(list)
    for result in results:
        attempts[result.test].append(result)
    return attempts


def pair(written: Attempts, printed: Attempts) -> dict[str, str]:
    """Map each id in the log to the document's id for the same case."""
    exact = {(key_of(test), _case_of(test)): test for test in written}
    pairs = {}
    unpaired = []
    for test in printed:
        if twin := test if test in written else exact.get((key_of(test), _case_of(test))):
            pairs[test] = twin
        else:
            unpaired.append(test)
    taken = set(pairs.values())
    by_name = defaultdict(list)
    if unpaired:
        for (key, case), test in exact.items():
            if test not in taken:
                by_name[key.rpartition(".")[2], case].append((key, test))
    for test in unpaired:
        key = key_of(test)
        near = by_name.get((key.rpartition(".")[2], _case_of(test)), [])[:50]
        twins = [twin for other, twin in near if same_test(key, other)]
        if len(twins) == 1 and twins[0] not in taken:
            pairs[test] = twins[0]
            taken.add(twins[0])
    pairs |= _pair_by_words(written, printed, pairs)
    return pairs | _pair_by_error(written, printed, pairs)


def _pair_by_error(written: Attempts, printed: Attempts, pairs: dict[str, str]) -> dict[str, str]:
    """Match failures by message, since nose's console shows a docstring in place of a name."""
    taken = set(pairs.values())
    by_error = defaultdict(list)
    for test, attempts in written.items():
        if attempts[-1].kind and test not in taken:
            by_error[attempts[-1].message].append(test)
    return {
        test: twins.pop(0)
        for test, attempts in printed.items()
        if "::" not in test and test not in pairs and (twins := by_error.get(attempts[-1].message))
    }


def _pair_by_words(written: Attempts, printed: Attempts, pairs: dict[str, str]) -> dict[str, str]:
    """Match the remaining tests by the last words of their names.

    A console may leave out a file, a class or describe blocks, and add tags or a method.
    """
    unpaired = [test for test in printed if test not in pairs]
    taken = set(pairs.values())
    by_ending = defaultdict(list)
    for test in written if unpaired else ():
        if test not in taken:
            by_ending[_words(test)[-2:]].append(test)
            by_ending[_words(test)[-1:]].append(test)
    found = {}
    for test in unpaired:
        own, words = printed[test], _words(test)
        near = dict.fromkeys((by_ending.get(words[-2:]) or by_ending.get(words[-1:], []))[:200])
        twins = [twin for twin in near if twin not in taken and _fits(own, written[twin])]
        if len(twins) > 1:
            twins = [twin for twin in twins if _case_of(twin) == _case_of(test)] or twins
        if len(twins) > 1 and (took := own[-1].seconds) is not None:
            twins = [twin for twin in twins if abs((written[twin][-1].seconds or 0) - took) < 0.001]
        if len(twins) == 1:
            found[test] = twins[0]
            taken.add(twins[0])
    return found


def _words(test: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", _TAGS.sub("", without_case(test)[-500:].rpartition("::")[2])))


def _fits(printed: list[Result], written: list[Result]) -> bool:
    logged, other = printed[-1], written[-1]
    framework = framework_named(logged.framework).built_on or logged.framework
    if framework in ("pytest", "unittest"):  # a dump or a plugin gave the name, without a class
        key = without_classes(key_of(other.test))
        is_whole = len(printed) == 1 and logged.outcome is not Outcome.FAILED
        return not is_whole and same_test(key_of(logged.test), key)
    if framework != other.framework or logged.outcome is not other.outcome:
        return False
    words, full = _words(logged.test), _words(other.test)
    if framework == "mocha":
        return re.findall(r"\w+", other.test)[-len(words) :] == list(words)
    if logged.framework == "go":  # gotestsum names no package for the module's root
        return "::" not in logged.test and other.test.endswith("::" + logged.test)
    if logged.framework == "gradle":  # whose console gives a class its display name
        return words == full
    file, twin = (key_of(result.test.partition("::")[0] + "::x") for result in (logged, other))
    return (
        logged.framework in ("vitest", "playwright")
        and same_test(file, twin)
        and full[-len(words) :] == words
    )


def give_class_to_dead(report: Report) -> None:
    """Add the class to a crashed test's id, if another result names it.

    A crash dump shows no class. Another result of the job may, such as that of a retry.
    """
    dead = (
        [result for result in report.results if result.test == report.died_in]
        if report.died_in
        else []
    )
    if not (dead and framework_named(dead[0].framework).dump_hides_class):
        return
    key, (file, _, name) = key_of(dead[0].test), dead[0].test.partition("::")
    is_dumped = f"class for {report.died_in};" in " ".join(report.warnings)
    if not is_dumped or any(result.outcome is not Outcome.FAILED for result in dead):
        return
    keys = {key_of(result.test) for result in report.results if name in result.test} - {key}
    if len(twins := [twin for twin in keys if without_classes(twin) == key]) == 1:
        classes = twins[0].removeprefix(key.removesuffix(name)).replace(".", "::")
        report.warnings = [
            warning for warning in report.warnings if f"class for {dead[0].test};" not in warning
        ]
        old, report.died_in = report.died_in, f"{file}::{classes}"
        report.results = [
            replace(result, test=report.died_in) if result.test == old else result
            for result in report.results
        ]
