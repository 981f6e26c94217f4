"""From a commit status that points at Jenkins to recorded runs, and to an issue."""

import pytest

from bot.ci.jenkins import reruns, server
from bot.ci.jenkins.reruns import rebuild
from bot.errors import RetryLater
from bot.model.runs import Trust
from tests import fallout
from tests.jenkins import Jenkins, Stage
from tests.jenkins.samples import console
from tests.recorded import origins, problems
from tests.scenarios.world import task

RED = [Stage("Test", console("test_b", seed=42), node="gpu-1", failed=True)]
GREEN = [Stage("Test", console())]


@pytest.fixture
def jenkins(world):
    with Jenkins(credentials="flakybot:api-token", now=lambda: world.now) as jenkins:
        world.configure(jenkins=jenkins.setting)
        yield jenkins


@pytest.fixture
def branch(jenkins):
    return jenkins.multibranch("shop").branch


@pytest.fixture
def announce(world, repo):
    def announce(build, state="failure"):
        world.skip(minutes=10)
        repo.status(build.commit, state, target_url=build.display_url)
        return origins(world)

    return announce


def test_a_failure_that_passes_on_a_rebuild_gets_an_issue(repo, jenkins, branch, announce):
    repo.push({"test_op.py": "def test_b():\n    pass\n"})
    announce(red := branch("main").ran(repo.head, stages=RED))
    assert repo.accusations == []

    with server.Jenkins(jenkins.url, jenkins.credentials) as client:
        rebuild(client, client.place(red.url))
    announce(jenkins.waiting[0].start(stages=GREEN), "success")

    [issue] = repo.accusations
    assert issue.title == "Flaky test: test_b"
    assert "MXNET_TEST_SEED=42" in issue.body and red.url in issue.body


def test_a_nose_log_with_fallout_accuses_only_the_first_failure(repo, jenkins, branch, announce):
    log = fallout.nose_log()
    announce(branch("main").ran(repo.head, stages=[Stage("GPU", log, parallel=True, failed=True)]))
    green = (
        "test_operator_gpu.test_countsketch ... ok\n\n" + "-" * 70 + "\nRan 1 test in 1s\n\nOK\n"
    )
    stages = [Stage("GPU", green, parallel=True)]
    announce(branch("main").ran(repo.head, cause="Rebuilt #1", stages=stages), "success")

    assert [issue.title for issue in repo.accusations] == ["Flaky test: test_countsketch"]


def test_a_status_is_recorded_once(repo, jenkins, branch, announce):
    build = branch("main").ran(repo.head, stages=RED)
    assert announce(build, "pending") == []
    [origin] = announce(build)
    assert (origin.job, origin.branch, origin.trust) == ("shop / Test", "main", Trust.DEFAULT)
    jenkins.seen.clear()
    assert announce(build) == [origin]
    assert not any("testReport" in request.path for request in jenkins.seen)


def test_an_unlisted_server_is_never_asked(repo, jenkins, announce):
    with Jenkins() as other:
        assert announce(other.job("shop").ran(repo.head, stages=RED)) == []
    assert not other.seen


def test_a_build_that_still_runs_is_looked_at_again(world, repo, branch, announce):
    build = branch("main").ran(repo.head, stages=RED, result=None)
    assert announce(build) == []
    build.result = "FAILURE"
    assert len(origins(world)) == 1


def test_a_build_that_is_gone_is_noted(world, repo, branch, announce):
    build = branch("main").ran(repo.head)
    build.job.builds.clear()
    assert announce(build) == []
    assert "answered 404" in problems(world)[0]


def test_a_merge_build_is_known_by_its_two_parents(repo, branch, announce):
    pull = repo.open_pull({"a": "1"}, fork=True)
    job = branch(f"PR-{pull.number}")
    [origin] = announce(job.ran(pull.head, merge=(repo.head, "1" * 40), stages=RED))
    assert (origin.commit, origin.base, origin.pull_request) == (pull.head, repo.head, pull.number)
    assert (origin.trust, origin.author) == (Trust.FORK, "contributor")


def test_a_branch_is_trusted_only_if_github_has_the_commit_on_it(repo, branch, announce):
    repo.branch("topic")
    sha = repo.commit({"a": "1"}, branch="topic")
    for name in "topic", "main", "unknown":
        runs = announce(branch(name).ran(sha, stages=RED))
    assert [origin.trust for origin in runs] == [Trust.BRANCH, Trust.FORK, Trust.FORK]


@pytest.mark.parametrize("fault", ["refused", "away"])
def test_a_retry_that_started_nothing_is_not_taken_for_one(
    repo, jenkins, branch, announce, monkeypatch, fault
):
    repo.push({"test_op.py": "def test_b():\n    pass\n"})
    announce(branch("main").ran(repo.head, stages=RED))
    announce(branch("main").ran(repo.head, cause="Rebuilt #1", stages=GREEN), "success")
    pull = repo.open_pull({"a": "1"})
    build = branch(f"PR-{pull.number}").ran(pull.head, stages=RED)
    if fault == "refused":
        jenkins.canned["replay/rebuild"] = 403, {}, ""
    else:  # for the one request that comes before the retry itself
        faults = [RetryLater("Jenkins is restarting")]

        def rebuild_later(*args):
            if faults:
                raise faults.pop()
            rebuild(*args)

        monkeypatch.setattr(reruns, "rebuild", rebuild_later)

    announce(build)
    repo.world.queue.put(task("update_pull", repo.id, number=pull.number))
    repo.settle()

    said = "is re-running" in pull.comments[0].body
    assert (said, len(jenkins.waiting)) == ((False, 0) if fault == "refused" else (True, 1))
