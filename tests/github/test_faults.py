import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from bot.errors import BadInput, RetryLater
from bot.github.api import Api
from bot.github.errors import (
    Forbidden,
    Gone,
    NotFound,
    RateLimited,
    Rejected,
    Uninstalled,
    refusal,
)
from bot.github.repo import with_token
from bot.github.transport import Reply, Transport
from tests.github.clients import app_of, client_of, sent
from tests.standin import GitHub, Job

SPENT = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "1500"}


@pytest.mark.parametrize(
    ("status", "headers", "message", "seconds"),
    [
        (403, {"retry-after": "17"}, "", 17),
        (429, {"retry-after": "17"} | SPENT, "", 17),
        (403, SPENT, "API rate limit exceeded", 501),
        (403, SPENT | {"x-ratelimit-reset": "900"}, "", 1),
        (403, SPENT | {"x-ratelimit-reset": "999999"}, "", 3601),
        (403, SPENT | {"x-ratelimit-remaining": "9"}, "a secondary rate limit", 60),
        (429, {"retry-after": "soon"}, "", 60),
    ],
)
def test_a_rate_limit_asks_for_githubs_wait(status, headers, message, seconds):
    error = refusal("GET /x", status, headers, {"message": message}, now=1000)

    assert isinstance(error, RateLimited)
    assert error.seconds == seconds


@pytest.mark.parametrize("after", [False, True])
def test_a_write_is_never_repeated(github, repo, client, after):
    github.faults.fail("POST", "/issues$", after=after)

    with pytest.raises(RetryLater, match="502"):
        client.issues.create("Flaky test: test_a", "")

    assert len(sent(github, "POST", "/issues")) == 1
    assert len(repo.issues) == after


def test_a_rate_limit_reaches_the_caller(github, client):
    client.info()
    github.faults.limit(status=429, retry_after=42)

    with pytest.raises(RetryLater) as raised:
        client.info()

    assert raised.value.seconds == 42 and client.rate_remaining != 0


def test_a_server_that_is_down_is_a_passing_fault():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        client = with_token(f"http://127.0.0.1:{deaf.getsockname()[1]}", "token", "acme/shop")
        with pytest.raises(RetryLater, match="no answer from"):
            client.info()


def test_an_expired_token_is_minted_again(github, repo, client):
    run = repo.ci(Job(log="hello"))
    client.info()

    github.expire_tokens()
    client.issues.create("Once", "")
    github.expire_tokens()
    with client.actions.download_log(run.jobs[0].id) as log:
        assert b"hello" in log.read()

    assert len(repo.issues) == 1
    assert len(sent(github, "POST", "/access_tokens")) == 3


def test_a_token_is_minted_again_only_once(github, client):
    github.faults.call("GET", "/repos/", github.expire_tokens, times=9)

    with pytest.raises(RetryLater, match="401"):
        client.info()

    assert len(sent(github, "POST", "/access_tokens")) == 2


def test_a_token_is_replaced_before_its_hour_ends(github, repo):
    now = 0
    client = app_of(github, clock=lambda: now).repo(repo.installation.id, repo.full_name)
    minted = []
    for now in (0, 3000, 3500):  # noqa: B007
        client.info()
        minted.append(len(sent(github, "POST", "/access_tokens")))

    assert minted == [1, 1, 2]


def test_threads_share_a_token_and_get_their_own_answers(github, repo, client):
    numbers = [repo.open_issue(f"Issue {n}").number for n in range(1, 41)]

    with ThreadPoolExecutor(8) as threads:
        titles = [issue.title for issue in threads.map(client.issues.get, numbers)]

    assert titles == [f"Issue {n}" for n in numbers]
    assert len(sent(github, "POST", "/access_tokens")) == 1


@pytest.mark.parametrize("leave", ["uninstall", "suspend"])
@pytest.mark.parametrize("has_token", [False, True])
def test_an_installation_that_is_gone(github, repo, client, leave, has_token):
    if has_token:
        client.info()
    getattr(github, leave)(repo)

    with pytest.raises(Uninstalled):
        client.info()


def test_a_missing_permission_is_named():
    with GitHub(permissions={"metadata": "read"}) as github:
        with pytest.raises(Forbidden, match="needs issues=write") as raised:
            client_of(github.create_repo()).issues.create("A", "")
        github.violations.clear()

    assert raised.value.permission == "issues=write"


def test_a_lock_is_not_a_missing_permission(repo, client):
    repo.open_issue("A").lock()

    with pytest.raises(Forbidden, match="locked") as raised:
        client.issues.comment(1, "Hello")

    assert not raised.value.permission


def test_a_rejection_gives_its_reasons(repo, client):
    repo.branch("same")

    with pytest.raises(Rejected) as raised:
        client.pulls.create("A", "", "same", "main")

    assert raised.value.errors == ("No commits between main and same",)


def test_reads_and_writes_follow_a_renamed_repository(github, repo, client):
    run, writer = repo.ci(Job(log="hello")), client_of(repo)
    repo.open_issue("A")
    repo.rename("store")

    writer.issues.comment(1, "Still here")
    assert client.issues.create("B", "").number == 2
    with client.actions.download_log(run.jobs[0].id) as log:
        assert b"hello" in log.read()
    assert client.info().full_name == client.full_name == "acme/store"
    assert [comment.body for comment in repo.issues[0].comments] == ["Still here"]


def test_a_transferred_issue_is_not_followed(github, repo, client):
    moved = repo.open_issue("A").transfer(github.create_repo("acme/shop-2"))

    with pytest.raises(Gone):
        client.issues.get(1)
    with pytest.raises(Gone):
        client.issues.edit(1, body="Overwritten")

    assert moved.body == ""


def test_deleted_and_unknown_issues(repo, client):
    repo.open_issue("A").delete()

    with pytest.raises(Gone):
        client.issues.get(1)
    with pytest.raises(NotFound):
        client.issues.get(2)


def test_a_listing_that_fails_midway_raises(github, repo, client):
    for n in range(101):
        repo.open_issue(f"Issue {n}")
    assert len(client.issues.list()) == 101
    github.faults.fail("GET", "^/repositories/")

    with pytest.raises(RetryLater):
        client.issues.list()


def test_a_listing_short_of_its_total_raises(github, repo, client):
    run = repo.ci(Job("a"), Job("b"))
    github.faults.shorten("/jobs", keep=1)

    with pytest.raises(RetryLater, match="1 of 2"):
        client.actions.jobs(run.id, 1)


def test_a_bare_listing_that_was_cut_short_is_not_believed(github, repo, client):
    repo.open_issue("A")
    github.faults.shorten("/issues")

    assert [issue.title for issue in client.issues.list()] == ["A"]


@pytest.mark.parametrize(
    ("size", "reason"), [(0, "incomplete"), (99, "incomplete"), (100, "in a circle")]
)
def test_pages_that_always_promise_another_raise(size, reason):
    class Endless(Transport):
        def send(self, *request):
            link = f'<{self.url}/issues?per_page=100&page=2>; rel="next"'
            return Reply({"link": link}, [{"id": n} for n in range(size)])

    with pytest.raises(RetryLater, match=reason):
        Api(Endless("http://127.0.0.1")).listing("/issues")


def test_comments_short_of_the_issues_count_raise(github, repo, client):
    repo.open_issue("A").comment("Hello")
    github.faults.shorten("/comments", times=9)

    with pytest.raises(RetryLater, match="0 of the comments"):
        client.issues.comments(1)


@pytest.mark.parametrize("name", ["shop", "acme/..", "a/b/c", "a/b?x", "a/b\n", ""])
def test_a_bad_repository_name(github, name):
    with pytest.raises(BadInput, match="OWNER/REPO"):
        with_token(github.api_url, "token", name)


def test_names_stay_inside_their_place_in_the_address(github, client):
    assert client.git.file("../../other/contents/secret") is None
    assert client.git.head("a/../../b") is None
    assert client.permission("..") == "none"
    assert not client.git.contains("main", "")
    assert not github.requests


def test_pull_requests_are_still_found_after_a_transfer(github, repo):
    github.create_repo("other/tool")
    pull = repo.open_pull({"a": "1"})
    repo.transfer("other")
    one, other = (app_of(github).repo(repo.installation.id, "acme/shop") for _ in range(2))

    assert len(one.pulls.list(head=pull.branch)) == len(other.pulls.for_commit(pull.head)) == 1
