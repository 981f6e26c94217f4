import io
import zipfile

import pytest
import requests

from bot.github.errors import Forbidden, Gone, Rejected
from bot.model.trials import ANSWER_FILE, Answer, Request, workflow_inputs
from tests.standin import Job, rerun_workflow
from tests.standin.expressions import expand

WORKFLOW = """
name: Repeat
run-name: Repeat ${{ inputs.nonce }}
on:
  workflow_dispatch:
    inputs:
      commit: {required: true}
      nonce: {default: none}
      shards: {default: "[1, 2]"}
env: {GREETING: hello}
jobs:
  repeat:
    runs-on: [self-hosted, gpu]
    strategy:
      matrix:
        shard: ${{ fromJSON(inputs.shards) }}
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ inputs.commit }}
      - uses: actions/setup-python@v5
      - id: read
        run: |
          echo "B=$(cat src/b.py)" >> "$GITHUB_ENV"
          echo "shard=$SHARD" >> "$GITHUB_OUTPUT"
        env:
          SHARD: ${{ matrix.shard }}
      - run: |
          mkdir out && touch out/.hidden
          python -c 'import pluggy; print("${{ env.GREETING }}", "'"$B"'")' > out/result
          test ${{ steps.read.outputs.shard }} = 1
      - run: touch out/passed
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: result-${{ matrix.shard }}
          path: out
"""


def unzipped(file):
    with file, zipfile.ZipFile(io.BytesIO(file.read())) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def test_a_pull_requests_run_names_its_head_and_tests_its_merge(repo, client):
    pull = repo.open_pull({"c": "c"}, fork=True, branch="main")
    run = repo.ci(Job("linux", "failure", "boom", annotations=["Lost"]), pull=pull)
    seen, (job,) = client.actions.run(run.id), client.actions.jobs(run.id, 1)
    assert (seen.head, seen.head_branch, seen.pulls) == (pull.head, "main", ())
    assert [it.message for it in client.actions.annotations(job)] == ["Lost"]
    with client.actions.download_log(job.id) as file:
        log = file.read().decode()
    assert log.startswith("\ufeff2026-03-02T11:59:00.0000000Z ")
    assert f"HEAD is now at {pull.merge_ref[:7]} Merge {pull.head} into {repo.head}" in log
    run.expire()
    with pytest.raises(Gone):
        client.actions.download_log(job.id)


def test_a_partial_rerun_carries_jobs_and_artifacts_over_and_a_whole_one_does_not(repo, client):
    run = repo.ci(Job("a"), Job("b", "failure", artifacts={"junit": {"r.xml": "red"}}))
    client.actions.rerun_failed(run.id)
    with pytest.raises(Forbidden):
        client.actions.rerun_failed(run.id)
    run.finish(Job("b", artifacts={"junit": {"r.xml": "green"}}))

    start = client.actions.attempt(run.id, 2).started_at
    ran_again = {job.name: job.started_at >= start for job in client.actions.jobs(run.id, 2)}
    assert ran_again == {"a": False, "b": True}
    assert [client.actions.attempt(run.id, n).conclusion for n in (1, 2)] == ["failure", "success"]
    reports = [client.actions.download_artifact(it.id) for it in client.actions.artifacts(run.id)]
    assert list(map(unzipped, reports)) == [{"r.xml": "red"}, {"r.xml": "green"}]
    run.rerun(Job("a"), Job("b"), everything=True)
    assert client.actions.artifacts(run.id) == []


def test_storage_wants_the_exact_address_and_no_credentials(github, repo, http):
    (artifact,) = repo.ci(Job(artifacts={"r.xml": b"raw"})).artifacts
    address = http("GET", f"/actions/artifacts/{artifact.id}/zip").headers["Location"]
    assert requests.get(address).content == b"raw"
    assert requests.get(address.replace("%2F", "/")).status_code == 403
    assert http("GET", address).status_code == 401
    assert "Authorization" in github.violations.pop()


@pytest.mark.parametrize(
    ("query", "count"),
    [
        ("created=>=2026-03-02T11:59:00Z", 2),
        ("created=>2026-03-02T11:59:00Z", 0),
        ("created=<2026-03-03", 2),
        ("created=2026-03-01..2026-03-02", 2),
        ("created=2026-03-01", 0),
        ("status=failure&event=schedule", 1),
        ("branch=other", 0),
    ],
)
def test_runs_are_filtered(repo, http, query, count):
    repo.ci(Job())
    repo.ci(Job(conclusion="failure"), event="schedule")
    assert len(http("GET", f"/actions/runs?{query}").json()["workflow_runs"]) == count


@pytest.mark.parametrize("github", [False, True], indirect=True, ids=["com", "ghes"])
def test_a_dispatch_is_checked_and_waits(github, repo, client):
    repo.commit({".github/workflows/repeat.yml": WORKFLOW})
    for ref, inputs, reason in [
        (repo.head, {"commit": "a"}, "No ref found"),
        ("main", {}, "Required input"),
        ("main", {"commit": "a", "other": "b"}, "Unexpected inputs"),
    ]:
        with pytest.raises(Rejected, match=reason):
            client.actions.dispatch("repeat.yml", ref, inputs)
    told = client.actions.dispatch("repeat.yml", "main", {"commit": "a", "nonce": "n1"})
    (run,) = repo.dispatches
    assert told == (None if github.enterprise else run.id)
    assert [it.title for it in client.actions.runs(workflow="repeat.yml")] == ["Repeat n1"]
    assert client.actions.workflow("repeat.yml").name == "Repeat"
    client.actions.cancel(run.id)
    assert (run.conclusion, repo.dispatches) == ("cancelled", [])


def test_the_executor_runs_the_workflows_own_steps(repo, client):
    tested = repo.head
    repo.commit({".github/workflows/repeat.yml": WORKFLOW, "src/b.py": "b = 2\n"})
    client.actions.dispatch("repeat.yml", "main", {"commit": tested})
    run = repo.dispatches[0].execute()

    outcomes = [(job.name, job.conclusion) for job in client.actions.jobs(run.id, 1)]
    assert outcomes == [("repeat (1)", "success"), ("repeat (2)", "failure")]
    assert [unzipped(client.actions.download_artifact(it.id)) for it in run.artifacts] == [
        {"passed": "", "result": "hello b = 1\n"},
        {"result": "hello b = 1\n"},
    ]


@pytest.mark.parametrize(
    "instead",
    [pytest.param(None, marks=pytest.mark.slow), rerun_workflow.QUICK],
    ids=["all", "quick"],
)
def test_the_shipped_workflow_answers(repo, client, instead):
    tested = repo.commit({"test_a.py": "def test_a():\n    assert 1 == 2\n"})
    rerun_workflow.add_to(repo, installable=True)
    inputs = workflow_inputs(Request("n1", tested, "test_a", runs=2), [], "linux")
    client.actions.dispatch(rerun_workflow.PATH, "main", inputs)
    run = repo.dispatches[0].execute(instead=instead)

    assert run.conclusion == "success", run.jobs[0].log
    files = unzipped(client.actions.download_artifact(run.artifacts[0].id))
    answer = Answer.from_json(files[ANSWER_FILE])
    assert (answer.commit, answer.runs, answer.failed) == (tested, 2, 2)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("${{ inputs.empty && fromJSON(inputs.empty) || 'it''s' }}", "it's"),
        ("${{ fromJSON(inputs.json).a[1] }}", 2),
        ("${{ !(inputs.count > 9) }} ${{ inputs.missing }}!", "false !"),
        ("${{ format('{0}}}', 'A' == 'a') }}", "true}"),
    ],
)
def test_expressions(text, value):
    assert expand(text, {"inputs": {"empty": "", "json": '{"a": [1, 2]}', "count": "10"}}) == value
