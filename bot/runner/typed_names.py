"""Match a test name from a person, a log or a report to the project's test ids."""

import difflib
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from bot.model.names import key_of, short_name, without_case, without_classes, without_group
from bot.model.redaction import MARK, redact_id
from bot.model.trials import Problem
from bot.runner.values import CannotRun


def tidy(name: str) -> str:
    name = name.strip().strip("`").removeprefix("./").removeprefix(".\\")
    if re.search(r"(?i)(?:^|[:.])test\w*[@\[]", name):
        name = without_group(name)
    return re.sub(r"^([^\[]*?\.py):(?!:)", r"\1::", name)  # as nose spells it


def bare(name: str) -> str:
    """Return only the test function's name, such as `test_b`, from any spelling of its id."""
    return short_name(name).rpartition(".")[2]


def case_of(test: str) -> str:
    return test[len(without_case(test)) :]


class NameIndex:
    def __init__(self, tests: Iterable[str]) -> None:
        self._by_name: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        self._tests = list(tests)
        for test in self._tests:
            self._by_name[bare(test)][case_of(test)].append(test)

    def matches(self, name: str) -> list[str]:
        """Return the tests that a name may mean.

        A name from which a secret was masked finds its test, or else all the test's cases.
        """
        if (found := self._matches(name)) or MARK not in name:
            return found
        index, originals = self._redacted
        return [originals[test] for test in index._matches(name)] or self._matches(
            without_case(name)
        )

    @cached_property
    def _redacted(self) -> tuple["NameIndex", dict[str, str]]:
        originals = {redact_id(test): test for test in self._tests}
        return NameIndex(originals), originals

    def _matches(self, name: str) -> list[str]:
        cases, case = self._by_name.get(bare(name), {}), case_of(name)
        tests = cases.get(case, []) if case else [test for one in cases.values() for test in one]
        wanted = "." + key_of(name)
        keys = {test: "." + key_of(test) for test in tests}
        return (
            [test for test in tests if keys[test] == wanted]
            or [test for test in tests if keys[test].endswith(wanted)]
            # CI may have run from a folder above this one.
            or [test for test in tests if wanted.endswith(keys[test])]
            or [test for test in tests if without_classes(keys[test]).endswith(wanted)]
        )


def resolve(name: str, tests: Sequence[str]) -> tuple[str, list[str]]:
    """Return the named test's id and its cases' ids. Raise `CannotRun` if unknown or ambiguous."""
    cases = [name] if name in tests else NameIndex(tests).matches(name)
    case = "" if MARK in name else case_of(name)
    found = list(dict.fromkeys(without_case(test) + case for test in cases))
    if len(found) > 1:
        raise ambiguous(name, found)
    if not found:
        raise unknown(name, tests)
    return found[0], cases


def ambiguous(name: str, tests: Sequence[str]) -> CannotRun:
    return CannotRun(Problem.AMBIGUOUS, f"{name} names {len(tests)} tests; give one", tests)


def unknown(name: str, tests: Sequence[str]) -> CannotRun:
    error = _with_near_matches(name, tests)
    error.listed = tests
    return error


def _with_near_matches(name: str, tests: Sequence[str]) -> CannotRun:
    whole = list(dict.fromkeys(map(without_case, tests)))
    container = key_of(name + "::" if name.endswith(".py") else name).strip(".")
    if inside := [test for test in whole if f".{container}." in f".{key_of(test)}"]:
        return CannotRun(Problem.AMBIGUOUS, f"{name} is not one test; give one of its own", inside)
    near = [test for test in tests if case_of(name) and bare(test) == bare(name)]
    if not near:
        word, names = bare(name).lower(), {bare(test).lower() for test in whole}
        # Without the prefix that all tests share, which would make any two look alike.
        stems = {one.removeprefix("test"): one for one in names}
        close = difflib.get_close_matches(word.removeprefix("test"), stems, n=5, cutoff=0.7)
        close = [stems[stem] for stem in close] + sorted(one for one in names if word in one)
        near = [
            test for one in dict.fromkeys(close[:10]) for test in whole if bare(test).lower() == one
        ]
    return CannotRun(Problem.UNKNOWN, f"no test is named {name}", near[:5])
