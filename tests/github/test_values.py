from datetime import UTC

import pytest

from bot.github.actions_values import JobStep, WorkflowJob, WorkflowRun
from bot.github.app_values import HookConfig, Registration
from bot.github.values import EPOCH, Comment, Issue, Pull, RepoInfo


def test_a_field_that_is_null_or_unreadable_gets_its_default():
    data = {"body": None, "user": None, "labels": [None, {"name": "A"}], "assignees": None}

    issue = Issue.from_json(data | {"created_at": "soon", "url": "the API's address"})

    assert issue == Issue(labels=("A",), created_at=EPOCH)
    assert WorkflowJob.from_json({"steps": [{"name": "A", "conclusion": None}]}).steps == (
        JobStep(name="A"),
    )


@pytest.mark.parametrize("time", ["1970-01-01T02:01:00+02:00", "1970-01-01T00:01:00", 60])
def test_times_are_read_in_utc(time):
    pushed_at = Pull.from_json({"head": {"repo": {"pushed_at": time}}}).head_pushed_at

    assert (pushed_at.timestamp(), pushed_at.tzinfo) == (60, UTC)


def test_text_that_is_not_valid_unicode_is_kept():
    assert Comment.from_json({"body": "a\ud800"}).body == "a\ud800"


def test_a_repository_is_private_unless_github_says_otherwise():
    assert RepoInfo.from_json({}).private
    assert not RepoInfo.from_json({"private": False}).private


def test_a_run_has_only_the_pull_requests_of_its_own_repository():
    pulls = [None, *({"number": n, "base": {"repo": {"id": n}}} for n in (1, 2))]

    assert WorkflowRun.from_json({"repository": {"id": 2}, "pull_requests": pulls}).pulls == (2,)


@pytest.mark.parametrize("given", ["0", "1", 0, 1])
def test_insecure_ssl_comes_as_text_or_as_a_number(given):
    assert HookConfig.from_json({"insecure_ssl": given}).insecure_ssl is bool(int(given))


def test_a_registration_does_not_print_its_secrets():
    secrets = dict.fromkeys(("pem", "client_secret", "webhook_secret"), "hidden")

    registration = Registration.from_json({"slug": "bot"} | secrets)

    assert (registration.identity.login, registration.pem) == ("bot[bot]", "hidden")
    assert "hidden" not in repr(registration)
