"""One log that runs a suite several times: which later passes are retries."""

import pytest

from tests.reports.reading import outcomes, read

RETRIED, NOT_RETRIED = ["failed", "passed"], ["failed"]


def session(red=False, root="/w/shop", only_it=False, verbose=True):
    tests = ["test_b"] if only_it else ["test_a", "test_b"]
    failing = {"test_b"} if red else set()
    lines = ["=" * 20 + " test session starts " + "=" * 20, f"rootdir: {root}", ""]
    if verbose:
        lines += [f"tests/test_x.py::{t} {'FAILED' if t in failing else 'PASSED'}" for t in tests]
    else:
        lines.append(f"tests/test_x.py {''.join('.F'[t in failing] for t in tests)}  [100%]")
    if red:
        lines += ["=" * 9 + " short test summary info " + "=" * 9]
        lines += ["FAILED tests/test_x.py::test_b - KeyError: 'k'"]
    total = f"{'1 failed, ' * red}{len(tests) - red} passed"
    return "\n".join([*lines, f"=========== {total} in 0.42s ===========\n"])


def step(command, output, failed=False, **variables):
    header = "".join(f"  {name}: {value}\n" for name, value in variables.items())
    end = "##[error]Process completed with exit code 1.\n" * failed
    return f"##[group]Run {command}\n{command}\nenv:\n{header}##[endgroup]\n{output}{end}"


RED, GREEN = session(red=True), session()


@pytest.mark.parametrize(
    "log",
    [
        f"nox > Running session tests(db='pg')\n{RED}nox > Running session tests(db='my')\n{GREEN}",
        f"dj50: commands[0]> pytest\n{RED}dj42: commands[0]> pytest\n{GREEN}",
        step("pytest", RED, failed=True, DB="pg") + step("pytest", GREEN, DB="sqlite"),
        step("pytest --db pg", RED) + step("pytest --db sqlite", GREEN),
        step("./each-database.sh", RED + GREEN, failed=True),
        step("./each-database.sh", GREEN + RED + GREEN),
        session(red=True, root="/w/shop/a") + session(root="/w/shop/b"),
    ],
)
def test_a_pass_in_another_setting_is_no_retry(log):
    assert outcomes(read(log), "test_b")[-1:] == NOT_RETRIED


@pytest.mark.parametrize(
    "log",
    [
        step("pytest || pytest", RED + GREEN),
        step("nick-fields/retry@v3", f"{RED}##[warning]Attempt 1 failed. Reason: exit 1\n{GREEN}"),
        step("pytest", RED) + step("pytest --lf", session(only_it=True)),
        step("pytest || pytest", session(red=True, verbose=False) + session(verbose=False)),
    ],
)
def test_a_pass_with_a_sign_of_a_retry_is_one(log):
    assert outcomes(read(log), "test_b") == RETRIED


def test_each_result_names_its_invocation_and_that_its_folder():
    report = read(
        step("cd a && pytest", session(red=True, root="/w/shop/a"))
        + step("cd b && pytest", session(red=True, root="/w/shop/b"))
    )

    failed = [one for one in report.results if one.outcome == "failed"]
    assert [report.invocations[one.invocation].folder for one in failed] == [
        "/w/shop/a",
        "/w/shop/b",
    ]
