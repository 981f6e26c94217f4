"""Read a test's failures and the test order from a CI report, and match them to local tests."""

import io
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bot.errors import BadInput
from bot.model.results import Outcome, Report, Result, first_of_each, usable_seeds
from bot.model.trials import MAX_ORDER_BYTES
from bot.runner import typed_names
from bot.runner.drivers.base import Driver


def read_order(path: Path) -> list[str]:
    """Return the tests in order from a report, a log, or a list with one test a line."""
    from bot.reports.text import decode

    data = _read(path)
    if results := _report_in(data).results:
        return [result.test for result in results if result.outcome is not Outcome.SKIPPED]
    lines = "".join(decode(io.BytesIO(data))).splitlines()
    return [line.strip() for line in lines if line.strip()]


def read_failures(path: Path, driver: Driver) -> list[Result]:
    """Return the test's failures in a report or log, each with all the seeds that apply to it."""
    report, own = _report_in(_read(path)), typed_names.NameIndex(driver.cases)
    failures = [
        replace(result, seeds=usable_seeds(first_of_each([*result.seeds, *report.seeds])))
        for result in report.results
        if result.outcome is Outcome.FAILED and own.matches(result.test)
    ]
    if not failures:
        raise BadInput(f"{path} holds no failure of {driver.test}")
    return failures


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_ORDER_BYTES + 1)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_ORDER_BYTES:
        raise BadInput(f"{path} is larger than {MAX_ORDER_BYTES // 10**6} MB")
    return data


def _report_in(data: bytes) -> Report:
    from bot.reports.reading import read_report  # slow to import, and seldom needed

    try:
        return read_report(io.BytesIO(data))
    except BadInput:
        return Report("")


def earlier_in(order: Sequence[str], driver: Driver) -> list[str]:
    """Return the local ids of the tests that precede the driver's test in `order`.

    Any that are gone are left out, with a note.
    """
    index, own = typed_names.NameIndex(driver.suite), set(driver.cases)
    files = {test.partition("::")[0] for test in driver.suite}
    found: dict[str, None] = {}
    lost = 0
    for name in map(typed_names.tidy, order):
        matches = [name] if name in files else index.matches(name)
        if own.intersection(matches):
            break
        found |= dict.fromkeys(matches)
        lost += not matches
    if lost:
        driver.notes["order"] = f"Left out {lost:,} of the recorded tests, which are not here."
    return list(found)


def named(names: Sequence[str], driver: Driver) -> list[str]:
    """Resolve names that a person typed to test ids or files. An unknown name is an error."""
    files = {test.partition("::")[0] for test in driver.suite}
    return [
        test
        for name in map(typed_names.tidy, names)
        for test in ([name] if name in files else typed_names.resolve(name, driver.suite)[1])
    ]
