"""When the required check comes: among other runs, after Re-run, and under a new name."""

import pytest

from tests.scenarios.story import job
from tests.scenarios.test_excuses import FLAKE, checks, ended
from tests.standin import Job


def start(repo, **workflows):
    repo.configure(check={"jobs": ["linux"]}, pull_requests={"retry": False})
    for name, jobs in workflows.items():
        repo.push({f".github/workflows/{name}.yml": f"on: pull_request\njobs: {jobs}\n"})
    return repo.open_pull({"a.txt": "a"})


@pytest.mark.parametrize(
    ("jobs", "ended_so_far", "conclusion"),
    [
        ("{build: {}}", [], "success"),
        ("{build: {}, linux: {needs: build}}", [], None),
        ("{build: {}, linux: {needs: build}}", [Job("build")], None),
        ("{build: {name: '${{ vars.NAME }}'}}", [], None),
    ],
)
def test_another_run_holds_it_only_if_it_may_have_a_named_job(repo, jobs, ended_so_far, conclusion):
    pull = start(repo, docs=jobs)
    other = repo.repo.ci(pull=pull, workflow="Docs")
    if ended_so_far:
        other.progress(*ended_so_far)

    repo.ci(pull=pull)

    assert ended(repo, pull.head)[0] == conclusion


def test_a_deployment_that_awaits_approval_does_not_hold_it(repo):
    pull = start(repo, ci="{linux: {strategy: {matrix: {v: [1, 2]}}}, deploy: {needs: linux}}")
    run = repo.repo.ci(pull=pull).progress(job("linux (1)"))
    repo.wait(minutes=20)
    assert ended(repo, pull.head)[0] is None

    run.progress(job("linux (2)"))
    repo.wait(minutes=20)

    assert ended(repo, pull.head) == ("success", "2 jobs passed.")


@pytest.mark.parametrize("event", ["check_run", "check_suite"])
def test_its_rerun_button_has_it_judged_again_and_always_answered(repo, event):
    pull = start(repo)
    repo.greens(30)
    repo.ci(pull=pull, fails=FLAKE)

    def press():
        before = len(checks(repo, pull.head))
        repo.press_rerun(checks(repo, pull.head)[-1], event)
        repo.settle()
        return [one["conclusion"] for one in checks(repo, pull.head)[before:]]

    assert press() == ["failure"]
    repo.flaky()
    assert press() == ["success"]


def test_open_pull_requests_get_it_under_its_new_name(repo):
    green = start(repo)
    waiting, closed = (repo.open_pull({name: "a"}, branch=name) for name in "bc")
    repo.repo.ci(pull=waiting)
    for pull in (green, closed):
        repo.ci(pull=pull)
    closed.close()

    repo.configure(check={"jobs": ["linux"], "name": "tests"})
    repo.wait(hours=1)

    renamed = [one for one in repo.check_runs if one["name"] == "tests"]
    assert sorted((one["head_sha"], one["status"]) for one in renamed) == sorted(
        [(green.head, "completed"), (waiting.head, "in_progress")]
    )
    assert checks(repo, waiting.head)[0]["conclusion"] == "cancelled"


def test_no_check_run_is_left_pending_by_an_attempt(repo):
    pull = start(repo)
    run = repo.repo.ci(pull=pull)
    repo.settle()
    run.finish(job(fails=FLAKE))
    repo.settle()
    run.restart(None, "maintainer")
    repo.settle()
    assert ended(repo, pull.head)[0] is None

    run.finish(job())
    repo.settle()

    assert [one.get("conclusion") for one in checks(repo, pull.head)] == ["failure", "success"]


@pytest.mark.parametrize(("fails", "conclusion"), [((), "success"), (FLAKE, "failure")])
def test_a_pull_request_target_run_counts_for_the_pull_request_s_head(repo, fails, conclusion):
    pull = start(repo)

    repo.run(job(fails=fails), pull=pull, event="pull_request_target")

    assert ended(repo, pull.head)[0] == conclusion and not checks(repo, repo.head)


def test_a_long_summary_is_cut_by_its_bytes(repo):
    actions = repo.bot.github.repo(repo.installation.id, repo.full_name).actions

    actions.post_check("flakybot", repo.head, "failure", "Red", "試" * 30_000)

    assert ended(repo, repo.head) == ("failure", "試" * 21_666)
