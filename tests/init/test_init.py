import json
import re

import jsonschema
import pytest
import yaml

from bot.config.reading import read_config
from bot.config.repository import Config
from bot.errors import BadInput
from bot.init import files
from bot.init.projects import recognise
from bot.init.source import check_source
from bot.shipped import shipped
from tests.jenkins.jenkinsfile import STEP

COMMIT = "a" * 40
SOURCE = f"git+https://example.org/acme/flakybot@{COMMIT}"
WORKFLOW = ".github/workflows/flakybot-rerun.yml"


def make(top, contents):
    for name, text in contents.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(text)


def test_it_fills_in_the_workflow_at_the_top_of_the_checkout(cli, tmp_path):
    pyproject = (
        '\ufeff[project]\nname = "shop"\n[project.optional-dependencies]\ntest = ["pytest"]\n'
    )
    make(tmp_path, {".git/HEAD": "", "src/a.py": "", "pyproject.toml": pyproject})

    done = cli("init", "--source", SOURCE, cwd=tmp_path / "src")

    workflow = yaml.safe_load((tmp_path / WORKFLOW).read_text())
    steps = {step.get("name"): step.get("run") for step in workflow["jobs"]["rerun"]["steps"]}
    assert workflow["env"]["FLAKYBOT_SOURCE"] == SOURCE
    assert steps["Install the project"] == "python -m pip install -e '.[test]' pytest\n"
    assert read_config((tmp_path / ".github/flakybot.yml").read_bytes()) == Config()
    [run, keep] = yaml.safe_load(re.search(r"(?m)^    - run.*\n(    .*\n)+", done.stdout)[0])
    assert run["run"].endswith("--junitxml=junit.xml") and keep["with"]["path"] == "junit.xml"


def test_with_no_address_it_writes_the_runner_and_it_never_overwrites(cli, tmp_path):
    make(tmp_path, {".github/flakybot.yaml": "dry_run: true\n", "go.mod": ""})

    assert "Wrote .github/flakybot-runner.pyz" in cli("init").stdout
    written = (tmp_path / WORKFLOW).read_text()
    again = cli("init", "--source", SOURCE)

    assert (again.stdout.count("Kept"), (tmp_path / WORKFLOW).read_text()) == (2, written)
    assert not (tmp_path / ".github/flakybot.yml").exists()


def test_a_project_on_jenkins_gets_a_jenkinsfile(cli, tmp_path):
    make(tmp_path, {"Jenkinsfile": "", "go.mod": ""})
    assert "rerun.jenkins_job" in cli("init", "--source", SOURCE).stdout
    script = (tmp_path / ".github/flakybot.Jenkinsfile").read_text()
    assert f"def FLAKYBOT_SOURCE = '{SOURCE}'" in script
    assert dict(STEP.findall(script))["Install the project"].split("\n")[2:-1] == [
        "          go mod download"
    ]


def test_the_configs_examples_are_the_defaults():
    lines = re.findall(r"^# (\w+: .*)", files.config([]), re.MULTILINE)
    assert len(lines) > 3 and read_config("\n".join(lines).encode()) == Config()


@pytest.mark.parametrize(
    ("contents", "runners"),
    [
        ({"tests/test_a.py": "", "CMakeLists.txt": ""}, ["pytest", "CTest"]),
        ({"pyproject.toml": "[tool.ruff]", "go.mod": ""}, ["go test"]),
        ({"pyproject.toml": "not [ toml"}, ["pytest"]),
        ({"package.json": '{"devDependencies": {"jest": "29"}}'}, ["Jest"]),
        (
            {
                "package.json": '{"devDependencies": {"@playwright/test": "1"}}',
                "packages/a/package.json": '{"devDependencies": {"vitest": "4"}}',
                "node_modules/b/package.json": '{"devDependencies": {"jest": "29"}}',
            },
            ["Vitest", "Playwright"],
        ),
        ({"package.json": '{"keywords": ["jest"], "devDependencies": {"mocha": "11"}}'}, ["Mocha"]),
        ({"pom.xml": ""}, ["Maven"]),
        ({"settings.gradle.kts": ""}, ["Gradle"]),
        ({"Cargo.toml": "", "pyproject.toml": "[tool.maturin]"}, ["cargo"]),
        ({"README.md": ""}, []),
    ],
)
def test_runners(tmp_path, contents, runners):
    make(tmp_path, contents)
    assert [project.runner for project in recognise(tmp_path)] == runners


@pytest.mark.parametrize(
    "source",
    ["flakybot", "flakybot==1.0", "https://example.org/a'b", "git+https://token@example.org/a@v1"],
)
def test_a_source_that_is_refused(source):
    with pytest.raises(BadInput):
        check_source(source)


def test_the_shipped_schema_is_current(cli):
    refresh = "run: flakybot init --schema > deploy/flakybot.schema.json"
    assert cli("init", "--schema").stdout == shipped("flakybot.schema.json").read_text(), refresh


@pytest.mark.parametrize(
    ("text", "is_valid"),
    [
        ("", True),
        ("rerun:\ngreen_runs: auto\nlabels: [a]", True),
        ("rerun: {minutes: 0}", False),
        ("lables: [a]", False),
    ],
)
def test_the_schema_judges_as_the_bot_does(text, is_valid):
    schema = json.loads(shipped("flakybot.schema.json").read_text())
    assert jsonschema.Draft202012Validator(schema).is_valid(yaml.safe_load(text)) == is_valid


def test_a_javascript_project_is_installed_once_by_its_own_manager(tmp_path):
    needs = '{"devDependencies": {"vitest": "4", "@playwright/test": "1"}}'
    make(tmp_path, {"package.json": needs, "pnpm-lock.yaml": "", "Cargo.toml": "", "a.gradle": ""})
    projects = recognise(tmp_path)
    assert all(project.is_driven for project in projects)
    assert [line for project in projects for line in project.set_up] == [
        "cargo fetch",
        "corepack enable",
        "pnpm install --frozen-lockfile",
        "npx playwright install --with-deps",
    ]
