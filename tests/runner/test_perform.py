import os
import re
import shutil
import subprocess
from dataclasses import replace

import pytest
import yaml

from bot.model.results import Seed
from bot.model.trials import Answer, Bisected, Company, Mode, Problem, Request, workflow_inputs
from bot.shipped import shipped
from bot.triage.signatures import signature

WORKFLOW = shipped("flakybot-rerun.yml")
pytestmark = pytest.mark.slow
POLLUTED = """
    def test_a(): os.environ["X"] = "1"
    def test_it(): assert "X" not in os.environ
    def test_z(): os.environ["X"] = "1"
"""


@pytest.fixture
def ask(project, cli):
    def ask(test="test_it", shard=1, commit=None, **fields):
        author = "-c user.name=maintainer -c user.email=maintainer@example.com"
        project.shell(f"git init . && git add . && git {author} commit -m Start")
        head = project.shell("git rev-parse HEAD").stdout.strip()
        request = Request("n-1", commit or head, test, **{"runs": 4, **fields})
        env = {"FLAKYBOT_REQUEST": request.to_json(), "FLAKYBOT_SHARD": str(shard)}
        done = cli("perform", env=env)
        assert done.returncode == 0, done.stderr
        answer = Answer.from_json((project.folder / "flakybot-answer.json").read_bytes())
        assert (answer.nonce, answer.commit, answer.shard) == ("n-1", head, shard)
        return answer

    return ask


def test_a_probe_lifts_the_marker_and_counts_only_fresh_runs(project, ask):
    project.write("""
        @pytest.mark.skip(reason="Flaky: https://github.com/o/r/issues/1")
        def test_it(): assert os.environ["MXNET_TEST_SEED"] != "0"
    """)
    recorded = ((Seed("MXNET_TEST_SEED", "0"),), (Seed("--absent-seed", "1"),))

    answer = ask("test_it::test_it", framework="pytest", lift=True, replay=recorded)

    assert (answer.test, answer.runs, answer.failed) == ("test_it.py::test_it", 4, 0)
    assert [(one.seeds, one.failed, one.recorded) for one in answer.replays] == [
        (recorded[0], 5, True)
    ]
    assert "Could not replay --absent-seed=1" in answer.notes[0]


def test_a_shard_runs_its_share_with_the_seed_that_was_asked_for(project, ask):
    project.write("def test_it(): assert os.environ['MXNET_TEST_SEED'] != '77'")

    answer = ask(runs=5, shards=2, shard=2, seed="77", lift=True)

    assert (answer.runs, answer.failed) == (2, 2)
    assert project.shell(answer.causes[0].reproduce).returncode == 1


@pytest.mark.parametrize(
    "company", [{"company": Company.FILE}, {"company": Company.ORDER, "earlier": ("test_z",)}]
)
def test_company(project, ask, company):
    project.write(POLLUTED)

    answer = ask(runs=1, **company)

    assert answer.failed == 1
    assert project.shell(answer.causes[0].reproduce).returncode == 1


def test_bisect_follows_the_recorded_order(project, ask):
    project.write(POLLUTED)

    answer = ask(mode=Mode.BISECT, earlier=("test_it::test_z",))

    assert (answer.finding, answer.polluters) == (Bisected.POLLUTERS, ("test_it.py::test_z",))


def test_an_unknown_test_and_a_wrong_checkout_are_answers(project, ask):
    project.write(POLLUTED, "test_some.py")

    unknown, elsewhere = ask("test_itt"), ask(commit="f" * 40)

    assert (unknown.problem, unknown.candidates) == (Problem.UNKNOWN, ("test_some.py::test_it",))
    assert (elsewhere.problem, elsewhere.runs) == (Problem.ERROR, 0)


def test_the_workflow_takes_our_inputs_and_only_through_env():
    workflow = yaml.safe_load(WORKFLOW.read_text())
    declared = workflow[True]["workflow_dispatch"]["inputs"]  # YAML reads `on` as true

    assert set(declared) == set(workflow_inputs(Request("n", "a" * 40, "t"), [], ""))
    assert workflow["permissions"] == {"contents": "read"}
    assert not any("${{" in step.get("run", "") for step in workflow["jobs"]["rerun"]["steps"])


@pytest.mark.parametrize("source", ["", "flakybot", "flakybot==0.1.0"])
def test_the_workflow_never_installs_flakybot_by_name(source, tmp_path):
    steps = yaml.safe_load(WORKFLOW.read_text())["jobs"]["rerun"]["steps"]
    (script,) = (step["run"] for step in steps if step.get("name") == "Install flakybot")
    env = {"FLAKYBOT_SOURCE": source, "RUNNER_TEMP": str(tmp_path), "PYTHON": "echo"}
    env |= {"PATH": os.environ["PATH"], "GITHUB_ENV": str(tmp_path / "env")}
    (tmp_path / "flakybot/bin").mkdir(parents=True)
    (tmp_path / "flakybot/bin/python").write_text('#!/bin/sh\necho "$@"\n')
    (tmp_path / "flakybot/bin/python").chmod(0o755)

    said = subprocess.check_output(["bash", "-ec", script], env=env, cwd=tmp_path, text=True)

    # After `@`, pip takes only an address.
    installed = re.findall(r"pip install --quiet (.*)", said)
    assert installed == ([f"flakybot @ {source}"] if source else [])


@pytest.mark.parametrize("linter", [["actionlint", "-ignore=cache-mode"], ["zizmor", "--offline"]])
def test_the_workflow_passes_the_linters(linter):
    if not shutil.which(linter[0]):
        pytest.skip(f"{linter[0]} is missing")

    done = subprocess.run([*linter, WORKFLOW], capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr


def test_a_probe_and_a_bisection_in_a_package_of_a_monorepo(project, ask):
    skip = "@pytest.mark.skip(reason='Flaky: https://github.com/o/r/issues/1')\n    def test_it"
    for package in ("client", "server"):
        project.write("[pytest]", f"packages/{package}/pytest.ini")
        source = POLLUTED.replace("def test_it", skip)
        project.write(source, f"packages/{package}/tests/test_x.py")
    name = "packages.server.tests.test_x::test_it"

    probe, found = ask(name, framework="pytest", lift=True), ask(name, mode=Mode.BISECT)

    assert (probe.runs, probe.failed) == (4, 0)
    assert found.polluters == ("packages/server/tests/test_x.py::test_a",)
    assert found.reproduce.startswith("(cd packages/server && python -m pytest tests/")
    assert project.shell(found.reproduce).returncode == 1


def test_a_diagnosis_gives_a_trigger_that_fails_until_the_fix(project, ask):
    skip = "@pytest.mark.skip(reason='Flaky: https://github.com/o/r/issues/1')\n"
    test = "def test_it():\n    SEEN.append(1)\n    assert SEEN == [1]\n"
    project.write(f"SEEN = []\n{test}")
    found = ask(diagnose=True, signatures=(signature("assert [1, 1] == [1]"),)).explanation.found

    project.write(f"SEEN = []\n{skip}{test}")
    before = ask(trigger=found.trigger, lift=True, runs=2)
    project.write(f"SEEN = []\n{skip}{test}    SEEN.clear()")
    after = ask(trigger=found.trigger, lift=True, runs=2)
    gone = ask(trigger=replace(found.trigger, changes=(), earlier=("test_gone",)), runs=1)

    assert (found.cause, found.state, found.matches_ci) == ("repeat", ("test_it.SEEN",), True)
    assert (before.triggered, before.runs, before.failed) == (True, 2, 2)
    assert before.causes[0].signature == found.trigger.signature
    assert (after.triggered, after.runs, after.failed, gone.triggered) == (True, 2, 0, False)
