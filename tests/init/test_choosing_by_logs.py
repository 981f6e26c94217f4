"""With a token, `flakybot init` asks CI's logs which jobs and steps run tests."""

import subprocess

from bot.init import stamps
from tests.init.test_copying_ci import CI, copied
from tests.init.test_init import WORKFLOW, make
from tests.standin import Job

TEXT = """on: push
jobs:
  build:
    runs-on: ubuntu-latest
    strategy: {matrix: {db: [pg]}}
    steps:
      - uses: actions/checkout@v4
      - run: ./prepare
      - run: ./everything --db ${{ matrix.db }}
      - run: ./ship
  qa:
    runs-on: ubuntu-latest
    steps: [{uses: actions/checkout@v4}, {run: tox -e qa}]
  quiet:
    runs-on: ubuntu-latest
    steps: [{uses: actions/checkout@v4}, {run: ./gradlew test}]
"""
TESTS = """##[group]Run ./prepare
##[endgroup]
##[group]Run ./everything --db pg
##[endgroup]
============================= test session starts ==============================
tests/test_a.py::test_a PASSED                                           [100%]
============================== 1 passed in 0.01s ===============================
##[group]Run ./ship
##[endgroup]
"""


def test_the_logs_decide_and_later_copies_remember_what_they_showed(cli, tmp_path, github):
    repo = github.create_repo("acme/shop", {CI: TEXT})
    repo.ci(Job("build (pg)", log=TESTS), Job("qa", log="All good"), Job("quiet", log="BUILD OK"))
    make(tmp_path, {CI: TEXT})
    remote = "git init -q && git remote add origin git@github.com:acme/shop.git"
    subprocess.run(remote, shell=True, cwd=tmp_path, check=True)
    env = {"GITHUB_TOKEN": github.personal_token(), "FLAKYBOT_GITHUB_API_URL": github.api_url}

    printed = cli("init", env=env).stdout

    assert "Not copied, since its logs show no tests:\n  ci.yml: qa\n" in printed
    text = (tmp_path / WORKFLOW).read_text()
    ci = copied({CI: TEXT}, stamps.evidence_in(text))
    assert {job.copy.id: [step["run"] for step in job.copy.tests] for job in ci.jobs} == {
        "ci-build": ["./everything --db ${{ matrix.db }}"],
        "ci-quiet": ["./gradlew test"],
    }
    assert stamps.drifted(text, ci) == []
    assert f"{WORKFLOW} is up to date" in cli("init", "--update").stdout


def test_a_token_that_is_refused_leaves_the_choice_to_the_words(cli, tmp_path, github):
    make(tmp_path, {CI: TEXT})
    remote = "git init -q && git remote add origin https://github.com/acme/shop"
    subprocess.run(remote, shell=True, cwd=tmp_path, check=True)

    done = cli("init", env={"GITHUB_TOKEN": "stale", "FLAKYBOT_GITHUB_API_URL": github.api_url})

    assert "could not be read" in done.stdout and "Copied ci.yml: qa." in done.stdout
