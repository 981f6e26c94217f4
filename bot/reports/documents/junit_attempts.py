"""Tell retries of one test from different tests that share a name, in JUnit XML."""

from collections import Counter

from bot.model.frameworks import framework_named
from bot.model.results import Outcome, Result
from bot.reports.documents.junit_runners import is_label
from bot.reports.failures import retried, set_apart

Place = tuple[str, str]  # a suite's name and host


def mark_reruns(results: list[Result], start: int, surplus: int) -> list[Result]:
    """Turn the empty records that pytest-rerunfailures writes for retries into failures.

    `surplus` is how many more tests the suite counts than it lists. Such records are not counted,
    but subtests and errors in teardown are, so the count alone does not tell.
    """
    tests = [result.test for result in results[start:]]
    if len(set(tests)) == len(tests):
        return []
    is_run_twice = not surplus and min(Counter(tests).values()) > 1
    later: dict[str, int] = {}
    marked = []
    for n in range(len(results) - 1, start - 1, -1):
        result = results[n]
        if result.outcome is Outcome.PASSED and (following := later.get(result.test)):
            is_next = following == n + 1
            if surplus or (is_next and (not is_run_twice or results[following].kind)):
                results[n] = retried(result)
                marked.append(results[n])
        later[result.test] = n
    return marked


def set_namesakes_apart(records: list[tuple[Result, Place]], retries: set[int]) -> None:
    """Rename the records that share a failed test's name but are not attempts of that test.

    `retries` are the ids of the results whose own record lists their earlier failures.
    """
    homes: dict[str, Place] = {}
    for result, place in reversed(records):
        if result.outcome is Outcome.FAILED:
            homes[result.test] = place
    failed: set[str] = set()  # so far
    for result, place in records:
        home, is_red = homes.get(result.test, place), result.outcome is Outcome.FAILED
        is_single = framework_named(result.framework).one_record_a_test
        if place != home and not is_single:  # another suite or browser
            label = place[0] if place[0] != home[0] else place[1]
            result.test += f"[{label.replace('[', '(').replace(']', ')')}]"
        elif is_red:
            failed.add(result.test)
        elif id(result) not in retries:
            # Gradle goes by display names, which may be alike. Its retries follow their failure.
            is_early = result.framework == "gradle" and result.test not in failed
            if is_single or is_early or is_label(result.test.partition("::")[2]):
                set_apart(result)
