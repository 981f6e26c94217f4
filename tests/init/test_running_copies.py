"""The copied workflow's own steps, run for real."""

import os
import subprocess
from zipfile import ZipFile

import pytest

from bot.github.app import GitHubApp
from bot.init.rerun_workflow import text_of
from bot.model.trials import ANSWER_FILE, Answer, Request, workflow_inputs
from bot.settings import Settings
from bot.shipped import shipped
from bot.workflows.jobs import load
from tests.init.test_copying_ci import CI, copied
from tests.standin import rerun_workflow

WORKFLOW = """on: push
jobs:
  plan:
    runs-on: ubuntu-latest
    outputs: {legs: "${{ steps.plan.outputs.legs }}"}
    steps:
      - id: plan
        run: |
          echo 'legs=[{"db": "sqlite"}, {"db": "postgres"}]' >> "$GITHUB_OUTPUT"
  build:
    runs-on: ubuntu-latest
    steps:
      - run: echo built > wheel
      - uses: actions/upload-artifact@v4
        with: {name: wheel, path: wheel}
  docs:
    runs-on: ubuntu-latest
    steps: [{run: exit 1}]
  test:
    needs: [plan, build, docs]
    strategy: {matrix: {include: "${{ fromJSON(needs.plan.outputs.legs) }}"}}
    uses: ./.github/workflows/suite.yml
    with: {url: "${{ matrix.db }}://local"}
"""
SUITE = """on: {workflow_call: {inputs: {url: {type: string}}}}
jobs:
  suite:
    runs-on: ubuntu-latest
    strategy: {matrix: {mode: [fast, strict]}}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: {name: wheel}
      - uses: actions/setup-python@v5
      - run: sh run-tests.sh ${{ matrix.mode }}
        env: {URL: "${{ inputs.url }}"}
"""
FILES = {
    CI: WORKFLOW,
    ".github/workflows/suite.yml": SUITE,
    "run-tests.sh": 'MODE="$1" python -m pytest\n',
    "test_shop.py": "import os\n\n\ndef test_cart():\n"
    "    assert (os.environ['URL'], os.environ['MODE']) == ('postgres://local', 'strict')\n"
    "    assert open('wheel').read() == 'built\\n'\n",
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("job", "runs"),
    [("ci / test (postgres) / suite (strict)", 2), ("ci / test (mysql) / suite (fast)", 0)],
)
def test_a_matrix_and_an_artifact_from_other_jobs_reach_the_test(github, job, runs):
    repo = github.create_repo("acme/shop", FILES | {rerun_workflow.PATH: text_of(copied(FILES))})
    request = Request("a" * 24, repo.head, "test_shop.py::test_cart", "pytest", runs=2)
    client = GitHubApp(Settings(**github.settings)).repo(repo.installation.id, repo.full_name)
    client.actions.dispatch(rerun_workflow.PATH, "main", workflow_inputs(request, (), job))
    [run] = repo.dispatches

    run.execute(instead=rerun_workflow.QUICK)

    answers = client.actions.artifacts(run.id)
    files = [client.actions.download_artifact(own.id) for own in answers if own.name != "wheel"]
    answers = [Answer.from_json(ZipFile(file).read(ANSWER_FILE)) for file in files]
    assert [(answer.runs, answer.failed, answer.ran_in.job) for answer in answers] == [
        (runs, 0, job)
    ] * bool(runs)


def test_a_python_that_needs_a_library_path_gets_it_for_flakybot_alone(tmp_path):
    steps = load("", shipped("flakybot-rerun.yml").read_bytes())["jobs"]["rerun"]["steps"]
    [script] = [step["run"] for step in steps if step.get("name") == "Install flakybot"]
    # As setup-python's in a container. It "installs" a command that prints both paths.
    (python := tmp_path / "cache/bin/python").parent.mkdir(parents=True)
    python.write_text(f"""#!/bin/sh
case "$LD_LIBRARY_PATH" in {tmp_path}/cache/lib:*) ;; *) exit 127 ;; esac
[ "$1" = -V ] && exit
mkdir -p "$3/bin"
echo 'echo "$LD_LIBRARY_PATH $FLAKYBOT_LIBRARY_PATH $1"' > "$3/bin/flakybot"
chmod +x "$3/bin/flakybot"
""")
    python.chmod(0o755)
    env = os.environ | {"PYTHON": str(python), "LD_LIBRARY_PATH": "/own", "FLAKYBOT_SOURCE": ""}
    env |= {"RUNNER_TEMP": str(tmp_path), "GITHUB_ENV": str(exported := tmp_path / "env")}

    subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=env, check=True)

    [(name, command)] = [line.split("=") for line in exported.read_text().splitlines()]
    printed = subprocess.check_output([command, "arm"], env=env, text=True)
    assert (name, printed) == ("FLAKYBOT", f"{tmp_path}/cache/lib:/own /own arm\n")
