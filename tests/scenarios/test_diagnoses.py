"""Who is accused, and what the issue says of the cause."""

import random

from tests.scenarios.story import job
from tests.standin import Job

SUITE = [f"test_op_{n:02}" for n in range(40)]
ILLEGAL = "MXNetError: CUDA: an illegal memory access was encountered"
OOM = "MXNetError: cudaMalloc retry failed: out of memory"


def console(*, dies_in=None, last_words="", wheel="2.0.0b1101", tests=SUITE):
    """The log of `pip install` and `pytest -v`, which stops where the process dies."""
    lines = [f"Successfully installed mxnet-{wheel} numpy-1.19.4", "=== test session starts ==="]
    for test in tests:
        if test == dies_in:
            return "\n".join([*lines, f"tests/test_operator.py::{test} {last_words}"])
        lines.append(f"tests/test_operator.py::{test} PASSED [ 50%]")
    return "\n".join([*lines, f"=== {len(tests)} passed in 12.00s ==="])


def logged(runner="GitHub Actions 1", **what):
    conclusion = "failure" if what.get("dies_in") else "success"
    return Job("linux", conclusion, log=console(**what), runner=runner, minutes=10)


def commit_and_run(repo, *jobs):
    repo.push()
    return repo.run(*jobs)


def test_fallout_accuses_only_the_first_failure(repo, snapshot):
    tests = [*SUITE[:5], "test_countsketch", *SUITE[5:]]
    fails = {"test_countsketch": "AssertionError: Error 1.7 exceeds tolerance rtol=0.001"}
    fails |= dict.fromkeys(SUITE[5:], ILLEGAL)

    repo.retry(repo.run(job(fails=fails, tests=tests)), job(tests=tests))

    [issue] = repo.issues
    assert issue.title == "Flaky test: test_countsketch"
    assert "35 later tests" in issue.body
    assert repo.transcript(issue) == snapshot


def test_an_abort_after_a_dependency_changed_names_the_dependency(repo, snapshot):
    abort = "Fatal Python error: Aborted\n##[error]Process completed with exit code 134."
    repo.run(logged())
    repo.run(logged(dies_in="test_op_07", last_words=abort, wheel="2.0.0b1102"), event="schedule")
    for _ in range(2):
        commit_and_run(repo, logged(dies_in="test_op_07", last_words=abort, wheel="2.0.0b1102"))

    [issue] = repo.issues
    assert issue.title == "Broken test: test_op_07"
    assert "at the same commit" in issue.body
    assert "`mxnet` from `2.0.0b1101` to `2.0.0b1102`" in issue.body
    assert "numpy" not in issue.body
    assert "failure: crash" in issue.labels
    assert repo.transcript(issue) == snapshot


def test_a_steady_failure_that_returns_as_oom_gets_a_new_issue(repo):
    for fails in [{"test_norm": "ValueError: shapes differ"}] * 3 + [()] * 3:
        commit_and_run(repo, job(fails=fails))
    [old] = repo.accusations

    new = repo.flaky({"test_norm": OOM})

    assert (old.title, old.state) == ("Broken test: test_norm", "closed")
    assert (new.title, new.state) == ("Flaky test: test_norm", "open")
    assert f"#{old.number}" in new.body
    assert "failure: oom" in new.labels
    assert "serially" in new.body
    assert "shapes differ" not in new.body


def test_a_suite_that_runs_out_of_memory_is_one_incident(repo, snapshot):
    killed = "run.sh: line 2: 71 Killed pytest\n##[error]Process completed with exit code 137."
    repo.run(logged())
    for victim in ("test_op_31", "test_op_35", "test_op_33", "test_op_38"):
        run = commit_and_run(repo, logged(dies_in=victim, last_words=killed))
        repo.retry(run, logged())

    [incident] = repo.issues
    assert incident.title == "CI incident: the suite dies in ci / linux"
    assert repo.transcript(incident) == snapshot

    for _ in range(9):
        commit_and_run(repo, logged())
    assert incident.state == "closed"


def test_a_hang_on_one_machine_names_the_machine(repo, snapshot):
    repo.configure(disable={"auto": False})
    hang = {"test_pad": "Failed: Timeout (>600.0s) from pytest-timeout."}
    for turn in range(8):
        commit_and_run(repo, job(runner="5117", fails=hang if turn != 3 else ()))
        for runner in ("5118", "5119", "5120"):
            commit_and_run(repo, job(runner=runner))
    repo.world.skip(days=6)
    repo.wait(days=1)

    [issue] = repo.accusations
    assert "7 of 8 on runner `5117`, 0 of 24 elsewhere" in issue.body
    assert "failure: timeout" in issue.labels
    assert repo.steady(issue.body.partition("<details>")[0]) == snapshot


def test_an_outage_is_one_incident_that_closes_itself(repo):
    hit = random.Random(1).sample(SUITE, 25)
    down = dict.fromkeys(hit, "ConnectionError: [Errno 111] Connection refused")
    repo.run(job(tests=SUITE))
    for _ in range(2):
        run = commit_and_run(repo, job(tests=SUITE, fails=down))
    [incident] = repo.issues
    assert incident.title.startswith("CI incident: ConnectionError")

    repo.retry(run, job(tests=SUITE))
    for _ in range(2):
        commit_and_run(repo, job(tests=SUITE))

    assert repo.issues == [incident]
    assert incident.state == "closed"


def test_tests_that_fail_together_share_an_issue(repo):
    together = dict.fromkeys(("test_add", "test_norm"), "OSError: port 8125 is already in use")
    for _ in range(2):
        repo.push()
        repo.flake(together)

    [issue] = repo.accusations
    assert issue.title == "Flaky test: test_add and 1 more"
    assert "test_norm" in issue.body


def test_an_area_label_follows_the_path(repo):
    repo.configure(areas={"Operator": ["tests/test_op*"], "Docs": ["docs/"]})

    labels = repo.flaky().labels

    assert "Operator" in labels
    assert "Docs" not in labels


def test_an_outage_that_comes_and_goes_does_not_open_and_close_each_time(repo):
    many = [f"test_{n}" for n in range(30)]
    states = []
    for _ in range(4):
        repo.run(job(tests=many, fails=dict.fromkeys(many[:20], "ConnectionError: refused")))
        for _ in range(3):
            repo.run(job(tests=many))
        states.append(repo.issues[0].state)
    assert states == ["closed", "open", "open", "open"]

    repo.wait(hours=6)

    assert [issue.state for issue in repo.issues] == ["closed"]
