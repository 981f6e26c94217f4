"""Small reports for jobs of the stand-in, and a short way to collect them."""

from bot.ci.actions.attempts import collect
from tests.github.clients import client_of

INSIDE = {"passed": "", "failed": '<failure message="assert 1 == 2"/>', "skipped": "<skipped/>"}


def junit(*results):
    cases = "".join(
        f'<testcase classname="tests.test_a" name="test_{n}">{INSIDE[result]}</testcase>'
        for n, result in enumerate(results)
    )
    return {"junit.xml": f'<testsuite name="pytest" tests="{len(results)}">{cases}</testsuite>'}


def console(*results):
    totals = ", ".join(f"{results.count(result)} {result}" for result in sorted(set(results)))
    lines = [
        " test session starts ".center(80, "="),
        f"collecting ... collected {len(results)} items\n",
        *(f"tests/test_a.py::test_{n} {result.upper()} [100%]" for n, result in enumerate(results)),
        "",
        f" {totals} in 0.01s ".center(80, "="),
    ]
    return "\n".join(lines) + "\n"


PASSED = console("passed")


def collected(run, attempt=None, **options):
    client = client_of(run.repo)
    return collect(client, client.info(), run.id, attempt or run.attempt, **options)


def outcomes(found):
    return {origin.job: [r.outcome for r in report.results] for origin, report in found.runs}
