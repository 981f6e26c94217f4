import json
import subprocess

import pytest

from bot.ci.upload.environment import from_environment
from bot.ci.upload.fields import read_claim

SHA, HEAD = "a" * 40, "b" * 40


def told(variables, **more):
    """What the server would understand, as (repo, branch, pull, fork, job, shard, run, attempt)."""
    claim = read_claim(from_environment(dict(p.split("=", 1) for p in variables.split()) | more))
    assert claim.commit == SHA
    code = (claim.repo, claim.branch, claim.pull_request, claim.fork)
    return (*code, claim.job, claim.shard, claim.run, claim.attempt)


ACTIONS = f"""GITHUB_ACTIONS=true GITHUB_REPOSITORY=acme/shop GITHUB_SHA={SHA} GITHUB_WORKFLOW=CI
    GITHUB_JOB=test GITHUB_RUN_ID=77 GITHUB_RUN_ATTEMPT=2 GITHUB_REF_NAME=main"""
JENKINS = f"""JENKINS_URL=http://ci/ GIT_URL=git@github.com:acme/shop.git GIT_COMMIT={SHA}
    BUILD_NUMBER=3"""
GITLAB = f"""GITLAB_CI=true CI_PROJECT_PATH=acme/shop CI_COMMIT_SHA={SHA} CI_COMMIT_REF_NAME=fix
    CI_JOB_ID=501 CI_PIPELINE_ID=9 CI_JOB_NAME=unit CI_MERGE_REQUEST_IID=4"""
CIRCLE = f"""CIRCLECI=true CIRCLE_PROJECT_USERNAME=acme CIRCLE_PROJECT_REPONAME=shop CIRCLE_JOB=unit
    CIRCLE_SHA1={SHA} CIRCLE_BUILD_NUM=8 CIRCLE_BRANCH=fix CIRCLE_NODE_INDEX=0"""
BUILDKITE = f"""BUILDKITE=true BUILDKITE_REPO=https://github.com/acme/shop.git BUILDKITE_LABEL=unit
    BUILDKITE_COMMIT={SHA} BUILDKITE_BRANCH=main BUILDKITE_BUILD_NUMBER=6 BUILDKITE_RETRY_COUNT=1
    BUILDKITE_PIPELINE_SLUG=shop BUILDKITE_PULL_REQUEST=false"""


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        (ACTIONS, ("main", None, False, "CI / test", "", "77", 2)),
        (
            f"{JENKINS} JOB_NAME=team/unit GIT_BRANCH=origin/main",
            ("main", None, False, "team/unit", "", "3", 1),
        ),
        (
            f"{JENKINS} JOB_NAME=team/unix/PR-5 BRANCH_NAME=PR-5 CHANGE_ID=5 CHANGE_BRANCH=fix "
            "CHANGE_FORK=contributor STAGE_NAME=GPU",
            ("fix", 5, True, "team/unix / GPU", "", "PR-5#3", 1),
        ),
        (
            f"{CIRCLE} CIRCLE_NODE_TOTAL=2 CIRCLE_PULL_REQUEST=https://github.com/acme/shop/pull/5",
            ("fix", 5, False, "unit", "0", "8", 1),
        ),
        (f"{CIRCLE} CIRCLE_NODE_TOTAL=1 CIRCLE_PR_NUMBER=5", ("fix", 5, True, "unit", "", "8", 1)),
        (BUILDKITE, ("main", None, False, "shop / unit", "", "6", 2)),
        (
            f"{BUILDKITE} BUILDKITE_PULL_REQUEST=5 "
            "BUILDKITE_PULL_REQUEST_REPO=git://github.com/contributor/shop.git",
            ("main", 5, True, "shop / unit", "", "6", 2),
        ),
    ],
)
def test_each_system(variables, expected):
    assert told(variables) == ("acme/shop", *expected)


def test_a_parallel_gitlab_job_is_one_job_in_shards():
    assert told(GITLAB, CI_JOB_NAME="unit 2/3", CI_NODE_INDEX="2")[4:6] == ("unit", "2")


@pytest.mark.parametrize(
    ("source", "fork"),
    [({"full_name": "acme/shop"}, False), ({"full_name": "contributor/shop"}, True), (None, True)],
)
def test_a_pull_request_on_actions(tmp_path, source, fork):
    event = {"pull_request": {"number": 5, "head": {"sha": HEAD, "repo": source}}}
    (path := tmp_path / "event.json").write_text(json.dumps(event))
    assert told(ACTIONS, GITHUB_EVENT_PATH=str(path), GITHUB_HEAD_REF="fix")[1:4] == (
        "fix",
        5,
        fork,
    )


def test_teamcity_keeps_its_facts_in_files(tmp_path):
    (config := tmp_path / "config").write_text(
        "teamcity.build.branch=<default>\nteamcity.build.vcs.branch.Shop=refs/heads/main\n"
        "vcsroot.url=https\\://github.com/acme/shop\n"
    )
    (build := tmp_path / "build").write_text(
        f"#comment\nteamcity.build.id=40\nteamcity.configuration.properties.file={config}\n"
    )
    variables = f"TEAMCITY_VERSION=2026 BUILD_VCS_NUMBER={SHA} TEAMCITY_BUILDCONF_NAME=Unit"
    claim = told(variables, TEAMCITY_BUILD_PROPERTIES_FILE=str(build))
    assert claim == ("acme/shop", "main", None, False, "Unit", "", "40", 1)


def test_nothing_is_made_up():
    assert from_environment({}) == {}
    assert from_environment({"BUILDKITE": "true", "BUILDKITE_COMMIT": "HEAD"}) == {}


def test_a_gitlab_mirror_s_path_is_not_taken_for_the_name_on_github():
    assert told(GITLAB) == ("", "fix", None, False, "unit", "", "501", 1)


def test_the_jobs_of_a_buildkite_matrix_stay_apart_under_one_label():
    def job(command):
        return from_environment({"BUILDKITE": "true", "BUILDKITE_COMMAND": command})["job"]

    assert job("tox -e py312") != job("tox -e py313")
    assert job(f"test.sh {SHA} 1041") == job(f"test.sh {'b' * 40} 1042")


def test_jenkins_own_merge_is_traced_to_the_pull_request_s_head(tmp_path, monkeypatch):
    def git(*words):
        command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", *words]
        return subprocess.check_output(command, text=True).strip()

    monkeypatch.chdir(tmp_path)
    git("init", "-q")
    tree = git("write-tree")
    start = git("commit-tree", tree, "-m", "start")
    head, base = (git("commit-tree", tree, "-p", start, "-m", name) for name in ("head", "base"))
    git("checkout", "-q", head)
    git("merge", "-q", base)
    build = {"JENKINS_URL": "x", "CHANGE_ID": "5"}

    merged = from_environment(build | {"GIT_COMMIT": git("rev-parse", "HEAD")})
    assert (merged["head"], merged["base"]) == (head, base)
    assert "head" not in from_environment(build | {"GIT_COMMIT": head})
