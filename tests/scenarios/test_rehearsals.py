"""A new or changed rerun workflow is tried once, and no job of it stands in for another."""

from bot.doctor.checklist import Checklist
from bot.init.ci_jobs import copy_ci
from bot.init.rerun_workflow import text_of
from bot.model.trials import Problem, RanIn
from tests.scenarios.onboarding import Veteran
from tests.scenarios.story import FILE, job
from tests.scenarios.trials import answer, request_of, with_workflow
from tests.standin import rerun_workflow

CI_FILE = ".github/workflows/ci.yml"
CI = """on: push
jobs:
  test:
    runs-on: ubuntu-latest
    strategy: {matrix: {db: [postgres, sqlite]}}
    steps: [{uses: actions/checkout@v4}, {run: pytest}]
  nightly:
    runs-on: ubuntu-latest
    steps: [{uses: actions/checkout@v4}, {run: ./everything}]
"""
POSTGRES = "ci / test (postgres)"


def with_copy(repo, ci=CI):
    files = {CI_FILE: ci.encode()}
    copy = text_of(copy_ci(files, files.get))
    repo.push({CI_FILE: ci, rerun_workflow.PATH: copy, ".github/flakybot-runner.pyz": "packed"})


def installed(world):
    repo = Veteran(world, files={FILE: "def test_dot():\n    pass\n"})
    with_copy(repo)
    repo.run(job("test (postgres)"), job("test (sqlite)"), job("nightly"))
    repo.install()
    return repo


def checks(world):
    """What `doctor` says of rehearsals, by status."""
    found = Checklist(world.bot.settings, world.bot.now(), "acme/shop").checks()
    return {check.status: check.message for _, check in found if check.name == "rehearsals"}


def test_each_version_of_a_job_is_rehearsed_once(world):
    repo = installed(world)
    [run] = repo.dispatches
    assert (run.inputs["job"], request_of(run).commit) == (POSTGRES, repo.head)
    assert "::test_" in request_of(run).test and "proven" not in repo.status.body

    answer(repo, ran_in=RanIn("linux", job=POSTGRES))
    repo.run(job("test (postgres)"), job("test (sqlite)"), sha=repo.push())
    repo.wait(days=2)

    assert not repo.dispatches
    assert f"proven to work in `{POSTGRES}`" in repo.status.body
    assert "not been tried in `ci / test (sqlite)`" in repo.status.body
    assert "no copy of `ci / nightly`" in repo.status.body
    assert POSTGRES in checks(world)["ok"] and "ci / nightly" in checks(world)["warning"]

    with_copy(repo, CI.replace("run: pytest", "run: pytest -x"))
    assert len(repo.dispatches) == 1 and "proven" not in repo.status.body


def test_a_rehearsal_that_fails_says_why(world):
    repo = installed(world)

    answer(repo, runs=0, problem=Problem.BUILD_FAILED, detail="No module named 'numpy'")

    assert "which CI passes: `No module named 'numpy'`" in repo.status.body
    assert "proven" not in repo.status.body and not repo.dispatches
    assert "numpy" in checks(world)["problem"]


def test_a_rehearsal_in_another_setting_proves_nothing(world):
    repo = installed(world)
    answer(repo, ran_in=RanIn("macos", job=POSTGRES))
    assert "it ran on macos, not linux" in repo.status.body


def test_a_job_with_no_copy_starts_no_run(repo):
    with_workflow(repo)
    with_copy(repo)
    repo.retry(repo.run(job("nightly", "test_dot"), sha=repo.push()), job("nightly"))

    reply = repo.say(repo.issue_for("test_dot"), "@flakybot rerun 5x")

    assert "no copy of `ci / nightly`" in reply.body and not repo.dispatches


def test_an_old_runner_gets_one_reply(repo):
    reply = repo.say(with_workflow(repo).flaky(), "@flakybot diagnose")
    answer(repo, ran_in=None)
    assert "too old for this server. Run `flakybot init --update`" in reply.body
