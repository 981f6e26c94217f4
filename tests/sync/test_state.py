"""The state in its artifact: whose is taken, what it holds, and what its loss does."""

import io
import sqlite3
import zipfile
import zlib
from contextlib import closing

import pytest

from bot.model import sync_workflow
from bot.sync import files
from tests.scenarios.story import FILE, job
from tests.scenarios.trials import answer
from tests.standin import Job, Run
from tests.standin.rules import ACTIONS
from tests.sync.serverless import Project, Serverless

STATE = sync_workflow.STATE_ARTIFACT


def test_only_the_workflows_own_runs_on_the_default_branch_give_the_state(repo):
    repo.flaky()
    own, pull = (
        repo.workflows[sync_workflow.PATH],
        repo.open_pull({"a": "a"}, fork=True, branch="main"),
    )
    rerun = repo.workflow(".github/workflows/flakybot-rerun.yml", sync_workflow.NAME)
    here, planted = {"sha": repo.head, "by": "maintainer"}, []
    repo.world.skip(minutes=5)
    for workflow, event, where in (
        (own, "pull_request", {"branch": "main", "pull": pull}),
        (own, "pull_request_target", {"branch": "main"}),
        (own, "workflow_dispatch", {"branch": "topic"}),
        (rerun, "workflow_dispatch", {"branch": "main"}),
    ):
        run = Run(repo.repo, workflow, event, **here, **where)
        planted += run.finish(Job(artifacts={STATE: {files.DATABASE: "planted"}})).artifacts

    asked = {call.path for call in repo.sync().calls}

    assert not [path for path in asked for artifact in planted if f"/{artifact.id}" in path]
    assert "1 test is flaky" in repo.world.synced[-1].summary


@pytest.mark.parametrize("data", [b"no zip", {files.DATABASE: "no database"}, {"other": "file"}])
def test_a_damaged_state_gives_way_to_the_one_before(repo, data):
    repo.ci(fails="test_dot")
    run = repo.sync().run
    run.artifacts.clear()
    run.ran(Job(artifacts={STATE: data}), run.attempts[0])

    assert "1 test is suspected" in repo.sync().summary


def test_when_the_state_cannot_be_fetched_no_empty_one_takes_its_place(repo):
    repo.github.faults.fail("GET", "/zip$")

    failed = repo.sync()

    assert (failed.code, failed.run.artifacts) == (2, [])


def test_the_state_holds_no_token_and_no_secret_of_a_log(repo, tmp_path):
    secret = "ghp_" + "Zx81" * 9
    error = {"test_dot": f"OSError: https://bob:hunter2pass@db.test refused {secret}"}
    repo.retry(repo.run(job(fails=error, log="DEPLOY_PASSWORD=opensesame77\n")))
    (state,) = repo.world.synced[-1].run.artifacts

    with zipfile.ZipFile(io.BytesIO(state.data)) as archive:
        assert set(archive.namelist()) <= set(files.FILES)
        held = b"".join(map(archive.read, archive.namelist()))
        with closing(sqlite3.connect(archive.extract(files.DATABASE, tmp_path))) as database:
            packed = database.execute("SELECT data FROM shared_values").fetchall()
    held += b"".join(zlib.decompress(data) for (data,) in packed)
    assert b"db.test refused" in held
    hidden = [secret, "hunter2pass", "opensesame77", *repo.github.tokens]
    assert [text for text in hidden if text.encode() in held] == []


def a_busy_sync(world, dies_before_write=None):
    """One sync has an issue, a skip, a retry, a comment and three commands to see to."""
    repo = Project(world, {"disable": {"after_flakes": 2}}, reruns=True)
    issue = repo.flaky()
    blocked, asking = repo.open_pull({"a.py": "a\n"}), repo.open_pull({"b.py": "b\n"})
    world.skip(minutes=30)
    repo.repo.ci(job(fails="test_countsketch"), sha=repo.commit({"c": "c"})).rerun(job())
    repo.repo.ci(job(fails={"test_dot": "KeyError: 1"})).rerun(job())
    runs = [
        repo.repo.ci(job(fails="test_countsketch"), pull=blocked),
        repo.repo.ci(job(fails={"test_pad": "OSError: 2"}), pull=asking),
    ]
    asking.comment("@flakybot retry")
    issue.comment("@flakybot rerun 50x")
    issue.comment("@flakybot track test_norm")
    repo.starts.clear()
    world.skip(minutes=15)
    world.dies_before_write = dies_before_write
    first = repo.sync()
    for run in runs:
        if run.status == "queued":
            run.finish(job(fails={"test_pad": "OSError: 2"}) if run.pull is asking else job())
    if dies_before_write:
        repo.sync()
    while repo.dispatches:
        answer(repo, failed=3)
    repo.sync()
    trials = [run for run in repo.runs if run.inputs]
    result = {
        "titles": sorted((own.title, own.state) for own in repo.conversations),
        "replies": [
            sum(words in own.body for own in repo.bot_comments)
            for words in ("`ci / linux` again", "3 of 50", "test_norm")
        ],
        "attempts": [run.attempt for run in runs],
        "trials": len(trials),
    }
    # A passing notice may be left out, where the next sync finds that its moment has gone.
    said = [(own.issue, own.body.splitlines()[1][:40]) for own in repo.bot_comments]
    assert len(said) == len(set(said)) <= 5
    return result, first


@pytest.fixture(scope="module")
def undisturbed():
    with Serverless() as world:
        return a_busy_sync(world)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("share", "uploads"), [(0.35, False), (0.5, True), (0.7, False), (1, False)]
)
def test_a_killed_run_doubles_nothing_and_loses_nothing(world, undisturbed, share, uploads):
    world.uploads_when_killed = uploads
    expected, whole = undisturbed
    writes = sum(call.is_write for call in whole.calls) - 1  # the first deletes an old state
    assert (expected["attempts"], expected["trials"], expected["replies"]) == ([2, 2], 1, [1, 1, 1])

    result, killed = a_busy_sync(world, round(writes * share))

    assert (killed.code, result) == (137, expected)


@pytest.mark.slow
@pytest.mark.parametrize("its_issue", ["the bot's", "a person's", "closed as stale"])
def test_after_the_state_has_expired_nothing_doubles_and_a_skipped_test_comes_back(
    world, its_issue
):
    repo = Project(world, {"disable": {"after_flakes": 1}, "green_runs": 20}, reruns=True)
    if its_issue == "a person's":
        issue = repo.open_issue("Flaky test: test_countsketch", labels=["Flaky"])
        repo.flake()
    else:
        issue = repo.flaky()
    repo.pulls[0].merge()
    repo.ci(skips="test_countsketch")
    if its_issue == "closed as stale":
        issue.close("not_planned", by=ACTIONS)
    repo.say(issue, "@flakybot status")
    for trial in repo.dispatches:
        trial.cancel()
    repo.world.skip(days=40)
    repo.push()
    repo.sync()
    for trial in repo.dispatches:
        trial.cancel()
    repo.lose_state()
    before = len(repo.conversations), len(repo.bot_comments)

    assert "rerun" in repo.say(issue, "@flakybot help").body
    assert (len(repo.conversations), len(repo.bot_comments) - 1) == before
    repo.lose_state()
    for _ in range(8):
        repo.wait(days=1)
        while repo.dispatches:
            answer(repo)
        if repo.pulls[1:]:
            break
    repo.pulls[1].merge()
    assert "skip" not in repo.read(FILE) and "xfail" not in repo.read(FILE)


@pytest.mark.slow
def test_a_refused_listing_after_the_state_has_expired_doubles_nothing(repo):
    issue = repo.flaky()
    repo.world.skip(days=3)
    repo.lose_state()
    repo.github.faults.fail("GET", "/issues$", status=404)
    repo.sync()

    repo.push()
    repo.flake()

    assert [own.title for own in repo.conversations] == ["Test health", issue.title]
