from datetime import UTC, datetime, timedelta

import pytest

from bot.errors import RetryLater
from bot.github.errors import Forbidden, Gone, TooLarge
from tests.standin import Job

WORKFLOW = "on: {workflow_dispatch: {inputs: {test: {}}}}\njobs: {}\n"


def test_a_download_has_a_limit_and_shows_storage_no_token(repo, client):
    artifact = repo.ci(Job(artifacts={"junit": b"x" * 1000})).artifacts[0]

    with client.actions.download_artifact(artifact.id, limit=1000) as file:
        assert file.read() == b"x" * 1000
    with pytest.raises(TooLarge, match="999 bytes"):
        client.actions.download_artifact(artifact.id, limit=999)


@pytest.mark.parametrize("status", [403, 503])
def test_a_fault_of_storage_passes(github, repo, client, status):
    job = repo.ci(Job()).jobs[0]
    github.faults.fail("GET", "^/blob/", status)

    with pytest.raises(RetryLater) as raised:
        client.actions.download_log(job.id)

    assert "sig=" not in str(raised.value)


def test_an_expired_artifact(repo, client):
    run = repo.ci(Job(artifacts={"junit": b"x"}))
    run.expire()

    with pytest.raises(Gone):
        client.actions.download_artifact(run.artifacts[0].id)


def test_runs_are_listed_with_no_filter_that_a_stale_index_would_answer(github, repo, client):
    start, ids = datetime(2026, 9, 1, tzinfo=UTC), []
    for hour in range(9):
        github.clock = lambda hour=hour: start + timedelta(hours=hour)
        ids.insert(0, repo.ci(Job()).id)
    repo.runs[-1].is_indexed = False

    since = start + timedelta(minutes=1)
    assert [run.id for run in client.actions.runs(since, "ci.yml")] == ids[:-1]
    assert [run.id for run in client.actions.runs(limit=4)] == ids[:4]
    assert [run.id for run in client.actions.runs(head=repo.head)] == ids[1:], "total_count is 9"


@pytest.mark.parametrize("tells", [True, False])
def test_a_dispatch_gives_the_run_where_github_tells(github, repo, client, tells):
    github.dispatch_returns_run = tells
    repo.commit({".github/workflows/rerun.yml": WORKFLOW})

    run_id = client.actions.dispatch(".github/workflows/rerun.yml", "main", {"test": "test_a"})

    (run,) = repo.dispatches
    assert (run_id, run.inputs) == (run.id if tells else None, {"test": "test_a"})
    assert client.actions.workflow("rerun.yml").state == "active"
    assert client.actions.workflow("missing.yml") is None


def test_rerunning_and_cancelling(repo, client):
    run = repo.ci(Job(conclusion="failure"))

    client.actions.rerun_failed(run.id)
    with pytest.raises(Forbidden):
        client.actions.rerun_failed(run.id)
    client.actions.rerun_job(run.finish(Job()).jobs[0].id)
    client.actions.cancel(run.id)

    attempts = [client.actions.attempt(run.id, n).conclusion for n in (1, 2, 3)]
    assert attempts == ["failure", "success", "cancelled"]
