"""Attempts, jobs, logs and artifacts."""

from contextlib import suppress
from datetime import UTC, datetime

import pytest

from bot.ci.actions.attempts import collect
from bot.errors import RetryLater
from bot.model.results import Ending, Kind, Seed
from tests.ci.workflow_runs import PASSED, collected, console, junit, outcomes
from tests.github.clients import client_of
from tests.standin import Job

GREEN, RED = junit("passed"), junit("failed")


@pytest.fixture
def repo(github):
    github.clock = lambda: datetime(2026, 9, 1, tzinfo=UTC)
    return github.create_repo()


def silent(name, conclusion="success", **artifacts):
    """A job whose log is lost, so that only times and names tie it to its artifacts."""
    return Job(name, conclusion, log=None, artifacts=artifacts)


def test_xml_and_log_make_one_run(repo):
    log = f"Using --randomly-seed=1234\n{console('failed')}"
    job = Job("test (linux)", "failure", log, {"junit": RED}, ("self-hosted",), "gpu-7", minutes=3)
    run = repo.ci(job, Job("lint", log="All checks passed!"), Job("deploy", "skipped"))

    found = collected(run)

    ((origin, report),) = found.runs
    assert outcomes(found) == {"ci / test (linux)": ["failed"]}
    assert Seed("--randomly-seed", "1234") in report.seeds
    assert origin.identity == ("actions", str(run.id), 1, "ci / test (linux)", "")
    assert (origin.runner, origin.labels, origin.seconds) == ("gpu-7", ("self-hosted",), 180)
    assert (origin.red, origin.url) == (True, f"{run.html_url}/job/{run.jobs[0].id}")
    assert (found.problems, found.artifact_ids) == ([], [run.artifacts[0].id])


@pytest.mark.parametrize("log", [None, ""])
def test_a_partial_rerun_collected_late_and_out_of_order(repo, log):
    run = repo.ci(
        Job("linux", "failure", log, {"junit-linux": RED}),
        Job("mac", "success", log, {"junit-mac": GREEN}),
    )
    run.rerun(Job("linux", "failure", log, {"junit-linux": junit("failed", "failed")}))
    run.rerun(Job("linux", "success", log, {"junit-linux": GREEN}))

    third, first, second = (collected(run, attempt) for attempt in (3, 1, 2))

    assert outcomes(first) == {"ci / linux": ["failed"], "ci / mac": ["passed"]}
    assert outcomes(second) == {"ci / linux": ["failed", "failed"]}
    assert outcomes(third) == {"ci / linux": ["passed"]}
    assert third.runs[0][0].started_at == run.created_at
    assert third.runs[0][0].attempt == 3


def test_the_log_still_counts_when_rerunning_everything_took_the_artifacts(repo):
    upload = (
        "Artifact junit has been successfully uploaded! Final size is 9 bytes. Artifact ID is 7"
    )
    run = repo.ci(Job("linux", "failure", console("failed") + upload))
    run.rerun(Job("linux", artifacts={"junit": GREEN}), everything=True)

    found = collected(run, 1)

    assert outcomes(found) == {"ci / linux": ["failed"]}
    assert found.problems == ["Artifact junit is missing: deleted, or lost in a re-run"]


def test_the_logs_word_beats_a_misleading_name(repo):
    run = repo.ci(Job("linux", artifacts={"junit-mac": RED}), Job("mac", artifacts={"a": GREEN}))
    for job, artifact in zip(run.jobs, run.artifacts, strict=True):
        job.log = (
            f"Artifact {artifact.name} has been successfully uploaded!"
            f" Final size is 9 bytes. Artifact ID is {artifact.id}"
        )

    assert outcomes(collected(run)) == {"ci / linux": ["failed"], "ci / mac": ["passed"]}


def test_matrix_values_in_names_tell_jobs_apart(repo):
    legs = {"ubuntu, 3.1": RED, "ubuntu, 3.10": GREEN, "ubuntu-arm, 3.10": junit("skipped")}
    names = ("junit-py3.1-ubuntu", "junit-py3.10-ubuntu", "junit-py3.10-ubuntu-arm")
    jobs = [silent(f"test ({leg})", **{n: legs[leg]}) for leg, n in zip(legs, names, strict=True)]

    found = outcomes(collected(repo.ci(*jobs)))

    assert found["ci / test (ubuntu, 3.1)"] == ["failed"]
    assert found["ci / test (ubuntu, 3.10)"] == ["passed"]
    assert found["ci / test (ubuntu-arm, 3.10)"] == ["skipped"]


def test_an_artifact_in_doubt_is_credited_to_nobody(repo):
    # These count the jobs from 0.
    run = repo.ci(silent("test (1)", junit_0=GREEN), silent("test (2)", junit_1=RED))

    found = collected(run)

    assert (found.runs, found.artifact_ids) == ([], [])
    assert sum("which job made it is not clear" in problem for problem in found.problems) == 2


def test_the_time_of_an_upload_rules_jobs_out(repo):
    run = repo.ci(Job("a", log=None, minutes=1), Job("b", "success", None, {"x": RED}, minutes=5))

    assert outcomes(collected(run)) == {"ci / b": ["failed"]}


def test_a_job_that_gathers_the_others_reports_ran_no_tests(repo):
    gathers = "##[group]Run actions/upload-artifact/merge@v4"
    run = repo.ci(Job("a", log=PASSED), Job("all", "success", gathers, {"all": RED}, minutes=5))

    assert outcomes(collected(run)) == {"ci / a": ["passed"]}


def test_artifacts_of_other_attempts_are_left_alone(repo):
    run = repo.ci(silent("linux", junit=GREEN))

    assert collected(run, seen_artifacts=[run.artifacts[0].id]).runs == []


def test_bad_artifacts_are_named_and_the_rest_counts(repo):
    files = {"junit-torn": b"PK\x03\x04 torn", "junit-old": GREEN, "junit": RED}
    run = repo.ci(Job("linux", "failure", None, files))
    run.artifacts[1].expired = True

    found = collected(run)

    assert outcomes(found) == {"ci / linux": ["failed"]}
    assert found.problems[0] == "The log of ci / linux is missing"
    assert "junit-torn" in found.problems[1]
    assert found.problems[2:] == ["Artifact junit-old has expired"]


def test_products_and_huge_artifacts_are_not_downloaded(github, repo):
    files = {"wheels-ubuntu-latest": b"x", "coverage": b"x", "model": bytes(21 << 20)}

    found = collected(repo.ci(Job(log=PASSED, artifacts=files)))

    assert found.problems == ["Artifact model was left out: 21 MB is too large for reports"]
    assert not [request for request in github.requests if request.path.endswith("/zip")]


def test_a_red_job_with_no_failed_test_is_not_green(repo):
    run = repo.ci(Job("build", "failure", "oops", steps=(("Compile", "failure"),)))

    ((origin, report),) = collected(run).runs

    assert origin.red
    assert report.trouble


HUNG = console("passed", "passed").partition("test_1")[0] + "test_1 "


def test_a_job_that_ran_out_of_time_is_red_although_called_cancelled(repo):
    note = "The job has exceeded the maximum execution time of 1h30m0s"

    ((origin, report),) = collected(repo.ci(Job("a", "cancelled", HUNG, annotations=(note,)))).runs

    assert (origin.red, origin.cancelled, report.ending) == (True, False, Ending.TIMEOUT)
    assert (report.died_in, report.results[-1].kind) == ("tests/test_a.py::test_1", Kind.TIMEOUT)


def test_timeouts_are_found_however_many_jobs_are_cancelled(repo):
    stopped = [Job(f"stopped {n}", "cancelled", "Installing", minutes=1) for n in range(13)]
    hung = [Job(f"hung {n}", "timed_out", "Installing", minutes=30) for n in range(13)]

    found = collected(repo.ci(*stopped, *hung))

    assert {origin.job for origin, _ in found.runs if origin.red} == {
        f"ci / {job.name}" for job in hung
    }


def test_a_log_archive_that_is_cut_off_falls_back_on_each_job_s_log(github, repo):
    run = repo.ci(*(Job(name, log=PASSED) for name in "abc"))
    whole = collected(run)

    github.log_archive_limit = 200
    assert collected(run) == whole
    github.faults.fail("GET", "attempts/1/logs", 504)
    assert collected(run) == whole
    github.faults.limit("GET", "attempts/1/logs")
    with pytest.raises(RetryLater):
        collected(run)
    assert len(outcomes(whole)) == 3


@pytest.mark.parametrize("path", [r"runs/\d+$", "/jobs$", "/annotations", "/logs", "/zip"])
def test_what_should_exist_and_is_not_found_may_yet_appear(github, repo, path):
    run = repo.ci(Job("a", "failure", PASSED, {"junit": RED}))
    github.faults.fail("GET", path, 404)

    assert [collected(run).may_appear, collected(run).may_appear] == [True, False]


def test_cancelled_jobs(repo):
    run = repo.ci(Job("a", "cancelled", HUNG), Job("b", "cancelled", "Installing"))

    ((origin, _),) = collected(run).runs

    assert (origin.job, origin.cancelled, origin.red) == ("ci / a", True, False)


def test_a_lost_runner(repo):
    note = "The self-hosted runner: gpu-7 lost communication with the server."

    found = collected(repo.ci(Job("a", "failure", None, annotations=(note,))))

    ((origin, report),) = found.runs
    assert not found.may_appear, "such a job often has no log"
    assert (origin.red, report.trouble_kind) == (True, Kind.INFRASTRUCTURE)
    assert not report.results


def test_job_names_are_unique_and_stable(repo):
    jobs = [
        Job("test", log=PASSED, labels=("linux",)),
        Job("test", log=PASSED, labels=("mac",)),
        Job("shard", log=PASSED),
        Job("shard", log=PASSED),
        Job(f"check {repo.head}", log=PASSED),
    ]
    run = repo.ci(workflow="Nightly")
    run.finish(*jobs)

    assert list(outcomes(collected(run))) == [
        f"nightly / {name}"
        for name in ("test [linux]", "test [mac]", "shard [1]", "shard [2]", "check *")
    ]


def test_a_passing_fault_loses_nothing(github, repo):
    run = repo.ci(Job(artifacts={"junit": RED}))
    github.faults.fail("GET", "/zip")

    with pytest.raises(RetryLater):
        collected(run)

    assert outcomes(collected(run)) == {"ci / test": ["failed"]}


def test_a_run_that_is_unfinished_or_deleted(repo):
    client = client_of(repo)

    with pytest.raises(RetryLater, match="not finished"):
        collected(repo.ci())
    assert "is gone" in collect(client, client.info(), 404, 1).problems[0]


def test_reads_do_not_grow_with_tests(github, repo):
    reads = []
    for tests in (1, 500):
        run = repo.ci(Job(artifacts={"junit": junit(*["passed"] * tests)}))
        github.requests.clear()
        assert len(collected(run).runs[0][1].results) == tests
        reads.append(len(github.requests))

    assert reads[0] == reads[1]
    assert not github.writes


def test_random_faults_change_nothing(github, repo):
    note = "The job has exceeded the maximum execution time of 1h30m0s"
    jobs = silent("linux", "failure", linux=RED), Job("mac", "cancelled", HUNG, annotations=(note,))
    run = repo.ci(*jobs, pull=repo.open_pull({"a": "1"}, fork=True))
    clean, results = collected(run), []
    github.faults.randomly(seed=1, rate=0.08)

    while len(results) < 5:
        with suppress(RetryLater):
            results.append(collected(run))

    assert len(github.faults.struck) > 5
    assert results == [clean] * 5
