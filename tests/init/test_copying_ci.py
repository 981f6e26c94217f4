"""`flakybot init` on a project's own workflows."""

import shutil
import subprocess
import sys

import pytest
import yaml

from bot.init.ci_jobs import copy_ci
from bot.init.commands import PERFORM, find_command, with_recipes
from bot.init.rerun_workflow import drifted, text_of
from tests.init.test_init import WORKFLOW, make

PIN = "@" + "a" * 40
FILES = {
    ".github/workflows/ci.yml": f"""
on: [push, pull_request]
env: {{TZ: UTC, DEPLOY_KEY: "${{{{ secrets.DEPLOY_KEY }}}}"}}
jobs:
  lint:
    runs-on: ubuntu-latest
    steps: [{{run: tox -e lint}}]
  db:
    strategy: {{matrix: {{engine: [postgres, mysql]}}}}
    uses: ./.github/workflows/suite.yml
    with: {{engine: "${{{{ matrix.engine }}}}"}}
    secrets: inherit
  gpu:
    runs-on: {{group: big, labels: [gpu]}}
    steps:
      - uses: actions/checkout{PIN}
      - run: make check
""",
    ".github/workflows/suite.yml": f"""
on: {{workflow_call: {{inputs: {{engine: {{type: string}}, python: {{default: "3.12"}}}}}}}}
jobs:
  test:
    runs-on: ubuntu-latest
    container:
      image: shop/ci:1
      credentials: {{username: shop, password: "${{{{ secrets.REGISTRY }}}}"}}
    services: {{db: {{image: "${{{{ inputs.engine }}}}:16"}}}}
    defaults: {{run: {{working-directory: server}}}}
    steps:
      - uses: actions/checkout{PIN}
        with: {{submodules: true, token: "${{{{ secrets.PAT }}}}"}}
      - id: env
        uses: ./.github/actions/env
        with: {{version: "${{{{ inputs.python }}}}"}}
      - name: Fetch licence
        run: curl -H "${{{{ secrets.LICENCE }}}}" localhost
      - env: {{TOOLS: "${{{{ steps.env.outputs.where }}}}"}}
        run: |
          export A=1
          uv run pytest -n 4 --cov shop --engine postgres tests
          coverage xml
      - run: ./deploy.sh
""",
    ".github/actions/env/action.yml": f"""
inputs: {{version: {{}}}}
outputs: {{where: {{value: "${{{{ steps.py.outputs.python-path }}}}"}}}}
runs:
  using: composite
  steps:
    - id: py
      uses: actions/setup-python{PIN}
      with: {{python-version: "${{{{ inputs.version }}}}", cache: pip}}
    - uses: actions/cache{PIN}
      with: {{path: data, key: data}}
""",
    "Makefile": "check: data\n\t@python -m pytest --gpu\n",
}


def copied(files=FILES):
    return copy_ci(files, lambda path: files[path].encode() if path in files else None)


def test_a_job_is_copied_through_reusable_workflows_and_composite_actions():
    db, gpu = copied().jobs

    assert db.legs == {
        f"ci / db ({one}) / test": {"inputs-engine": one} for one in ("postgres", "mysql")
    }
    assert db.job == {
        "runs-on": "ubuntu-latest",
        "container": {"image": "shop/ci:1"},
        "services": {"db": {"image": "${{ matrix.inputs-engine }}:16"}},
        "defaults": {"run": {"working-directory": "server"}},
    }
    checkout, python, cache, test = db.steps
    assert checkout["with"] == {
        "submodules": True,
        "persist-credentials": False,
        "ref": "${{ inputs.commit }}",
    }
    assert (python["with"], cache["uses"]) == (
        {"python-version": "3.12"},
        f"actions/cache/restore{PIN}",
    )
    assert test["env"]["TOOLS"] == "${{ steps.env-py.outputs.python-path }}"
    assert test["run"].splitlines()[1:] == [
        "export A=1",
        'export PYTEST_ADDOPTS="${PYTEST_ADDOPTS:-} --engine postgres"',
        f"uv run {PERFORM}",
    ]
    assert gpu.job == {"runs-on": {"group": "big", "labels": ["gpu"]}, "env": {"TZ": "UTC"}}
    assert "make data\n" in gpu.steps[-1]["run"] and not db.to_check + gpu.to_check


def test_init_says_what_it_left_out_and_the_linters_accept_what_it_wrote(cli, tmp_path):
    make(tmp_path, FILES)

    said = cli("init").stdout

    for part in ("DEPLOY_KEY", "credentials", '"Fetch licence"', '"./deploy.sh"', "token"):
        assert any(part in line for line in said.splitlines() if "Left out" in line)
    assert "secrets." not in (tmp_path / WORKFLOW).read_text()
    zizmor = [f"{sys.prefix}/bin/zizmor", "--offline", "--min-severity=medium", WORKFLOW]
    linters = [zizmor] + [["actionlint", "-ignore=label .gpu", WORKFLOW]] * bool(
        shutil.which("actionlint")
    )
    for linter in linters:
        done = subprocess.run(linter, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("old", "new", "jobs"),
    [
        ("mysql]", "mysql, sqlite]", ["ci.yml: db / test"]),
        ("TZ: UTC", "TZ: CET", ["ci.yml: gpu"]),
        ("tox -e lint", "tox -e py", ["ci.yml: lint"]),
        ("./deploy.sh", "./publish.sh", []),
        (PIN, "@v9", []),
    ],
)
def test_drift_is_a_change_that_bears_on_a_test(old, new, jobs):
    changed = {path: text.replace(old, new) for path, text in FILES.items()}
    assert drifted(text_of(copied().jobs), copied(changed).jobs) == jobs


def test_update_keeps_your_steps_and_a_copy_of_any_other_edit(cli, tmp_path):
    make(tmp_path, FILES)
    cli("init")
    file, old = tmp_path / WORKFLOW, tmp_path / f"{WORKFLOW}.old"
    assert cli("init", "--update").stdout.count("is up to date") == 2 and not old.exists()
    own = "      - {name: YOURS seed the database, run: ./seed}\n      - name: Run the test"
    file.write_text(edited := file.read_text().replace("      - name: Run the test", own, 1))
    make(tmp_path, {"Makefile": FILES["Makefile"].replace("--gpu", "--cuda")})

    cli("init", "--update")

    assert "./seed" in file.read_text() and "--cuda" in file.read_text()
    assert old.read_text() == edited


@pytest.mark.parametrize(
    ("remote", "is_old"), [("git@git.acme.test:a/b.git", True), ("https://github.com/a/b", False)]
)
def test_enterprise_server_gets_the_artifact_action_that_works_there(cli, tmp_path, remote, is_old):
    make(tmp_path, FILES)
    subprocess.run(
        f"git init -q && git remote add origin {remote}", shell=True, cwd=tmp_path, check=True
    )

    said = cli("init").stdout

    upload = yaml.safe_load((tmp_path / WORKFLOW).read_text())["jobs"]["ci-gpu"]["steps"][-1]
    assert ("@c24449f" in upload["uses"], "overwrite" not in upload["with"]) == (is_old, is_old)
    assert ("upload-artifact@v3" in said) == is_old


@pytest.mark.parametrize(
    ("script", "text"),
    [
        ("pip install pytest\npytest --version", None),
        ("echo pytest\nnpm run test:types\nmvn package -DskipTests", None),
        (
            "cd a && python -X dev -m coverage run -m pytest \\\n  -q",
            "python -X dev -m coverage run -m pytest -q",
        ),
        ("xvfb-run -a poetry run pytest | tee log", "xvfb-run -a poetry run pytest"),
        ("CGO_ENABLED=1 go test -race ./...", "CGO_ENABLED=1 go test -race ./..."),
        ("./gradlew --no-daemon check", "./gradlew --no-daemon check"),
        ("pnpm --filter web test:unit", "pnpm --filter web test:unit"),
        ("uv run " + "-a b " * 3000, None),
    ],
)
def test_test_commands(script, text):
    command = find_command(script)
    assert (command and command.text) == text


def test_a_recipe_with_make_s_own_variables_is_left_to_make():
    assert with_recipes("make test", lambda: "test:\n\tpytest $(ARGS)\n") == "make test"
