import json

import pytest

from bot.scan.repository import RESERVE
from tests.scenarios.onboarding import skip, with_skips
from tests.scenarios.story import job, junit


@pytest.fixture
def shop(github):
    repo = github.create_repo("acme/shop", with_skips(test_conv=skip("flaky")), installed=False)
    repo.open_issue("Flaky test: test_dot")
    repo.ci(job(fails="test_dot")).rerun(job())
    repo.ci(job(fails={"test_pad": "KeyError: 'pad'"}), sha=repo.commit({"a": "a"}, "More"))
    return repo


def environment(github, name="GITHUB_TOKEN", token=None):
    blank = {"GH_TOKEN": "", "FLAKYBOT_GITHUB_API_URL": github.api_url}
    return blank | {name: token or github.personal_token()}


def test_a_personal_token_gets_the_findings_and_nothing_is_written(cli, github, shop, tmp_path):
    done = cli("scan", "acme/shop", "--json", env=environment(github, "GH_TOKEN"))

    found = json.loads(done.stdout)
    assert [issue["title"] for issue in found["issues"]] == ["Flaky test: test_dot"]
    assert found["suspects"] == ["tests.test_operator::test_pad"]
    assert found["tests"][0]["existing_issue"] == {"number": 1, "use": "adopt"}
    assert [(one["line"], one["flaky"]) for one in found["skips"]] == [(30, True)]
    assert [gap["kind"] for gap in found["setup"]] == ["no_workflow"]
    assert "Read 2 of 2" in done.stderr
    assert (github.writes, list(tmp_path.iterdir())) == ([], [])


def test_a_workflows_token_with_its_thousand_calls_reads_the_runs(cli, github, shop):
    permissions = dict.fromkeys(
        ["actions", "checks", "contents", "issues", "pull-requests"], "read"
    )
    token = github.workflow_token(shop, permissions)

    done = cli("scan", "acme/shop", env=environment(github, token=token))

    assert "test_dot: flaky" in done.stdout


def test_with_no_calls_for_any_run_it_fails(cli, github, shop):
    github.quota = RESERVE

    done = cli("scan", "acme/shop", env=environment(github))

    assert (done.returncode, done.stdout) == (2, "")
    assert "no run could be read" in done.stderr


def test_near_the_rate_limit_it_shows_what_it_has(cli, github, shop):
    for _ in range(8):
        shop.ci(job())
    github.quota = RESERVE + 12

    done = cli("scan", "acme/shop", env=environment(github))

    assert done.returncode == 0
    assert "rate limit is near" in done.stderr
    assert "test_conv: line 30, age under a month, flaky" in done.stdout
    assert "No test results" not in done.stdout


@pytest.mark.parametrize(
    ("name", "token", "message"),
    [
        ("acme/shop", " ", "put a token in GITHUB_TOKEN"),
        ("acme/shop", "wrong", "does not accept the token"),
        ("acme/none", None, "neither a path nor a repository"),
    ],
)
def test_a_mistake_is_one_line(cli, github, name, token, message):
    done = cli("scan", name, env=environment(github, token=token))

    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert message in done.stderr


def test_a_path_that_exists_is_a_path(cli, tmp_path):
    (tmp_path / "acme/shop").mkdir(parents=True)
    (tmp_path / "acme/shop/1.xml").write_text(junit())

    assert cli("scan", "acme/shop").stdout.startswith("In 1 run")
