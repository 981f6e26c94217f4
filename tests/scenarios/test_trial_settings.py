"""A trial counts only if it ran as CI does, in the setting where the test failed."""

import platform
from dataclasses import replace

import pytest

from bot.init.ci_jobs import copy_ci
from bot.init.rerun_workflow import text_of
from bot.model.trials import Cause, RanIn
from tests.scenarios.onboarding import Veteran
from tests.scenarios.skipping import EAGER, bot_pulls, merge
from tests.scenarios.story import FILE, Story, job
from tests.scenarios.trials import answer, made_up, request_of, shard_job, with_workflow
from tests.standin import rerun_workflow

OLD, NEW = "test (3.9, postgres)", "test (3.9, sqlite)"
HERE = RanIn("linux", "python", "3.9.7", f"ci / {OLD}")
QUICKLY = {
    "disable": {"after_flakes": 2},
    "green_runs": 10,
    "probes": {"suspects": False, "min_days": 1},
}


def skipped(repo, name=OLD, other=NEW, **machine):
    for _ in range(2):
        run = repo.run(job(name, "test_dot", **machine), job(other, **machine), sha=repo.push())
        repo.retry(run, job(name, **machine))
    merge(repo, bot_pulls(repo)[0])
    return repo.issue_for("test_dot")


@pytest.mark.parametrize(
    ("ran_in", "said"),
    [
        (HERE, None),
        (replace(HERE, version="3.12.1"), "it ran with python 3.12.1, not 3.9"),
        (replace(HERE, platform="macos"), "it ran on macos, not linux"),
        (replace(HERE, job=f"ci / {NEW}"), f"it ran as ci / {NEW}, not ci / {OLD}"),
        (replace(HERE, job=""), "does not show that it has that job's values"),
        (None, "the runner is too old; run"),
    ],
)
def test_greens_count_only_from_the_setting_that_failed(repo, ran_in, said):
    issue = skipped(with_workflow(repo, **QUICKLY))

    while repo.dispatches:
        answer(repo, ran_in=ran_in)

    assert (len(bot_pulls(repo)) == 2) == (said is None)
    assert said is None or said in issue.body


def test_greens_from_another_runner_group_do_not_count(repo):
    machine = {"labels": ("self-hosted",), "group": "gpu"}
    issue = skipped(with_workflow(repo, **QUICKLY), **machine)

    run = repo.dispatches[0]
    run.finish(shard_job(made_up(request_of(run), ran_in=HERE), labels=("self-hosted",)))
    repo.settle()

    assert "it ran in runner group Default, not gpu" in issue.body


def test_a_probe_follows_its_job_to_a_newer_version(repo):
    skipped(with_workflow(repo, **QUICKLY))
    answer(repo, failed=1, ran_in=HERE)
    for _ in range(3):
        repo.world.skip(hours=2)
        repo.run(job("test (3.14, postgres)"), job("test (3.14, sqlite)"), sha=repo.push())
    repo.wait(days=1)

    assert repo.dispatches[0].inputs["job"] == "ci / test (3.14, postgres)"
    answer(repo, ran_in=RanIn("linux", "python", "3.14.0", "ci / test (3.14, postgres)"))
    assert bot_pulls(repo)[-1].title == "Enable test_dot again"


def test_a_rerun_that_always_fails_as_ci_never_did_blames_the_set_up(repo, snapshot):
    issue = with_workflow(repo, **EAGER | {"disable": {"auto": False}}).flaky()
    reply = repo.say(issue, "@flakybot rerun 20x")
    refused = "OperationalError: connection to server at localhost, port 5432 failed"

    answer(
        repo, failed=20, causes=(Cause("1:other", "failed", 20, refused),), ran_in=RanIn("linux")
    )

    assert repo.steady(reply.body) == snapshot
    assert "alone" not in issue.body


CI = """on: push
jobs:
  test:
    runs-on: ubuntu-latest
    strategy: {matrix: {db: [sqlite, postgres]}}
    env: {DB: "${{ matrix.db }}"}
    defaults: {run: {working-directory: server}}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
      - run: python -m pytest
"""
ON_POSTGRES = "import os\n\n\ndef test_dot():\n    assert os.environ['DB'] == 'postgres'\n"


def test_the_copied_workflow_runs_a_probe_with_the_failing_job_s_values(world):
    repo = Story(world, files={f"server/{FILE}": ON_POSTGRES, ".github/workflows/ci.yml": CI})
    copy = text_of(copy_ci(repo.files(), repo.files().get))
    repo.configure(**QUICKLY)
    repo.push({rerun_workflow.PATH: copy})
    issue = skipped(repo, "test (postgres)", "test (sqlite)")

    while repo.dispatches:
        repo.dispatches[0].execute(instead=rerun_workflow.QUICK)
        repo.settle()
    reply = repo.say(issue, "@flakybot rerun 2x")
    repo.dispatches[0].execute(instead=rerun_workflow.QUICK)
    repo.settle()

    assert bot_pulls(repo)[-1].title == "Enable test_dot again"
    assert f"linux python {platform.python_version()}" in reply.body


def test_the_status_issue_says_when_ci_has_drifted_from_its_copy(world):
    repo = Veteran(world, files={FILE: ON_POSTGRES, ".github/workflows/ci.yml": CI})
    copy = text_of(copy_ci(repo.files(), repo.files().get))
    repo.push({rerun_workflow.PATH: copy, ".github/flakybot-runner.pyz": "packed"})
    repo.flake()
    repo.install()
    status = repo.status
    assert "CI has changed" not in status.body

    repo.push({".github/workflows/ci.yml": CI.replace("postgres]", "postgres, mysql]")})
    repo.wait(days=1)

    assert "in `ci.yml: test`" in status.body and "init --update" in status.body
