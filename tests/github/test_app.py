import pytest
import requests

from bot.errors import BadInput
from bot.github import browser_codes
from bot.github.app import GitHubApp
from bot.github.app_values import Installation
from bot.github.errors import Unauthorized
from bot.github.repo import with_token
from bot.github.values import Comment, Issue, Pull, RepoInfo
from bot.settings import Settings
from tests.github.clients import app_of, client_of, sent
from tests.standin import GitHub


def test_the_identity_is_asked_for_once(github):
    app = app_of(github)

    assert app.identity().login == github.bot
    assert app.identity().permissions["issues"] == "write"
    assert "workflow_run" in app.identity().events
    assert len(sent(github, "GET", "/app")) == 1


def test_installations_and_their_repositories(github, repo):
    github.create_repo("other/tool", installed=False)
    app = app_of(github)

    (installation,) = app.installations()

    assert app.installation_for("acme/shop") == installation
    assert app.installation_for("other/tool") is None
    assert [info.id for info in app.repositories(installation.id)] == [repo.id]


def test_a_lost_delivery_is_listed_and_sent_again(github, repo):
    github.hook_url = f"{github.url}/webhook"
    lost = github.outbox[0]
    github.drop()
    app = app_of(github)

    (delivery,) = app.deliveries()
    app.redeliver(delivery.id)

    assert (delivery.guid, delivery.succeeded) == (lost.guid, False)
    assert github.outbox == [lost]
    assert app.hook_config().url == github.hook_url


def test_enterprise_server():
    with GitHub(enterprise=True) as github:
        repo = github.create_repo()
        for n in range(101):
            repo.open_issue(f"Issue {n}")
        client = client_of(repo)
        repo.rename("store")

        assert len(client.issues.list()) == 101
        assert client.issues.get(1).title == "Issue 0"
        assert client.git.blame("README.md", "main")[0].commit == repo.head


def test_a_personal_token(github):
    github.create_repo(private=True, installed=False)
    token = github.personal_token()

    assert with_token(github.api_url, f"{token}\n", "acme/shop").info().private
    assert browser_codes.login_of(github.api_url, token) == "maintainer"
    with pytest.raises(Unauthorized):
        with_token(github.api_url, "wrong", "acme/shop").info()


def test_permissions(repo, client):
    repo.collaborators |= {"lead": "maintain", "triager": "triage"}

    granted = [client.permission(user) for user in ("maintainer", "lead", "triager")]

    assert granted == ["admin", "write", "read"]


def test_a_key_that_is_none(github):
    with pytest.raises(BadInput, match="private key"):
        GitHubApp(Settings(**github.settings | {"private_key": "hello"}))


def test_signing_in(github):
    settings = Settings(**github.settings)
    url = browser_codes.sign_in_url(settings, f"{github.url}/auth/callback", "state")
    back = requests.get(url, allow_redirects=False).headers["location"]
    code = back.partition("code=")[2].partition("&")[0]

    assert (
        browser_codes.login_of(github.api_url, browser_codes.exchange_code(settings, code))
        == "maintainer"
    )
    with pytest.raises(Unauthorized):
        browser_codes.exchange_code(settings, code)


def test_webhook_payloads_read_like_replies(github, repo, client):
    repo.open_issue("A", labels=["Flaky"]).comment("Hello")
    repo.open_pull({"a": "b"}, fork=True)
    last = {delivery.event: delivery.payload for delivery in github.outbox}

    assert Issue.from_json(last["issue_comment"]["issue"]).labels == ("Flaky",)
    assert Comment.from_json(last["issue_comment"]["comment"]) == client.issues.comments(1)[0]
    assert Pull.from_json(last["pull_request"]["pull_request"]) == client.pulls.get(2)
    assert RepoInfo.from_json(last["issues"]["repository"]) == client.info()
    assert Installation.from_json(last["installation"]["installation"]).account == "acme"


def test_a_deleted_fork_is_still_a_fork():
    pull = Pull.from_json({"head": {"repo": None}, "base": {"repo": {"id": 1}}, "user": None})

    assert pull.from_fork
