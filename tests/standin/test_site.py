import hmac
import json
import tarfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import jwt
import pytest
import requests

from bot.github import browser_codes
from bot.github.errors import Gone, NotFound, Rejected
from bot.settings import Settings
from tests.missing_tools import UNCHECKED
from tests.standin import Job, contract
from tests.standin.git import git
from tests.standin.routing import routes

both_hosts = pytest.mark.parametrize("github", [False, True], indirect=True, ids=["com", "ghes"])
needs_spec = pytest.mark.skipif(not contract.SPEC.exists(), reason="run .ci/tools for GitHub's API")


@needs_spec
def test_what_the_last_run_could_not_check_is_as_github_describes_it(cache):
    wrong = json.dumps(["request", "GET", "/app", {"colour": "red"}, None])
    sent = {**cache.get(UNCHECKED, {}), wrong: "this test"}

    found = [(test, contract.problems_of(exchange)) for exchange, test in sent.items()]

    assert [pair for pair in found if pair[1]] == [("this test", ["unknown parameter colour"])]


@needs_spec
def test_every_rest_route_is_one_of_githubs():
    rest = [it for it in routes if it.needs != "web"]
    assert [it.template for it in rest if not contract.operation(it.method, it.template)] == []


@pytest.mark.parametrize(
    ("method", "path", "body", "complaint"),
    [
        ("POST", "/issues", {"title": "a", "lables": []}, "unknown key lables"),
        ("POST", "/issues", {"title": "a", "body": 1.5}, "$.body"),
        ("POST", "/issues", {"title": "a" * 257}, "too long"),
        ("GET", "/issues?state=opened", None, "state cannot be opened"),
        ("GET", "/issues?author=a", None, "unknown parameter author"),
        ("GET", "/nothing/of/the/kind", None, "no such route"),
        ("POST", "/git/trees", {"tree": [{"path": ".github/workflows/a"}]}, "workflows=write"),
    ],
)
@needs_spec
def test_a_wrong_request_is_a_violation(github, http, method, path, body, complaint):
    http(method, path, body)
    assert complaint in github.violations[0]
    github.violations.clear()


@needs_spec
def test_a_wrong_reply_is_a_violation(github, repo, http):
    http("GET", "")
    repo.archived = "no"
    http("GET", "")
    assert "in the reply, $.archived" in github.violations.pop()


@needs_spec
def test_webhooks_are_as_github_describes_them(github, repo):
    other = github.create_repo("acme/other")
    pull = repo.open_pull({"c": "c"}, fork=True)
    pull.push({"d": "d"})
    pull.comment("Hello")
    repo.ci(Job(conclusion="failure"), pull=pull).rerun(Job())
    repo.status(pull.merge(), "error")
    issue = repo.open_issue("a", labels=["Flaky"])
    issue.comment("a").edit("b")
    issue.comments[0].delete()
    issue.edit(title="b")
    issue.unlabel("Flaky")
    issue.close()
    issue.reopen()
    issue.lock()
    issue.transfer(other).delete()
    repo.rename("store")
    repo.set_private()
    repo.archive()
    github.suspend(repo)
    github.unsuspend(repo)
    github.create_repo("elsewhere/first")
    other.transfer("elsewhere")
    github.uninstall(repo)

    assert {delivery.event for delivery in github.outbox} >= set(github.events)
    problems = [problem for it in github.outbox for problem in contract.webhook_problems(it)]
    assert not problems, "\n".join(problems)


@both_hosts
def test_issues_as_the_client_sees_them(github, repo, client):
    client.issues.ensure_label("Flaky", "ff0000")
    number = client.issues.create("Flaky test: a", "Body", ["flaky"]).number
    issue = repo.issues[0]
    client.issues.add_labels(number, ["Disabled test"])
    client.issues.remove_label(number, "Disabled test")
    command = issue.comment("@flakybot help")
    client.issues.react(command.id)
    client.issues.edit_comment(client.issues.comment(number, "Wait").id, "Done")
    assert (issue.author, issue.labels, command.reactions) == (github.bot, ["Flaky"], ["eyes"])
    assert [it.body for it in client.issues.comments(number)] == ["@flakybot help", "Done"]

    merged = repo.open_pull({"c": "c"}, body="Fixes #1").merge(squash=True)
    assert (issue.state, client.issues.closing_commit(number)) == ("closed", merged)
    client.issues.edit(number, state="open")
    pushed = repo.commit({"d": "d"}, "Closes #1")
    assert client.issues.closing_commit(number) == pushed
    assert client.issues.list() == []
    assert len(client.issues.list("all", ["Flaky"], github.bot, github.clock())) == 1

    issue.transfer(github.create_repo("acme/other"))
    with pytest.raises(Gone):
        client.issues.get(number)


def test_timeline_and_page_show_an_issue(repo, http):
    issue = repo.open_issue("<b>", "<details><summary>Log</summary>\n\n`x`\n</details>")
    issue.comment("Seen again")
    pull = repo.open_pull({"a.txt": "new\n"}, body="Refs #1")
    issue.close("not_planned")
    events = {entry["event"] for entry in http("GET", "/issues/1/timeline").json()}
    assert events == {"commented", "cross-referenced", "closed"}
    page = requests.get(issue.html_url).text
    assert "&lt;b&gt;" in page and "<details>" in page and "<code>x</code>" in page
    assert "+new" in requests.get(pull.html_url).text


def test_locked_deleted_renamed_and_archived(repo, http):
    repo.open_issue("a").lock()
    repo.open_issue("b").delete()
    assert http("POST", "/issues/1/comments", {"body": "a"}).status_code == 403
    assert http("GET", "/issues/2").status_code == 410
    repo.rename("store")
    assert http("GET", "/issues/1").status_code == 301
    moved = http("PATCH", "/issues/1", {"title": "c"})
    assert moved.status_code == 307
    assert http("PATCH", moved.headers["Location"], {"title": "c"}).json()["title"] == "c"
    repo.archive()
    assert http("PATCH", moved.headers["Location"], {"title": "d"}).status_code == 403


def test_listings_are_paged(repo, client, http):
    for number in range(105):
        repo.open_issue(str(number))
    assert len(http("GET", "/issues").json()) == 30
    assert [issue.number for issue in client.issues.list()] == list(range(105, 0, -1))


@both_hosts
def test_a_pull_request_from_blob_to_merge(repo, client, tmp_path):
    start = repo.head
    commit = client.git.commit_files(start, {"a.txt": b"one\n2\n3\n4\n5\n"}, "Skip")
    client.git.set_branch("flakybot/skip", commit)
    pull = client.pulls.create("Skip", "Refs #9", "flakybot/skip", "main")
    with pytest.raises(Rejected, match="already exists"):
        client.pulls.create("Skip", "", "flakybot/skip", "main")
    owners = ["@maintainer", "@stranger", "@acme/core"]
    assert client.pulls.request_reviewers(1, owners) == ["@maintainer", "@acme/core"]
    with pytest.raises(Rejected, match="not allowed"):
        client.pulls.enable_auto_merge(pull)
    repo.allow_auto_merge = repo.protected = True
    client.pulls.enable_auto_merge(pull)
    assert [it.number for it in client.pulls.list(head="flakybot/skip")] == [1]
    for listed in ("files", "commits"):
        assert len(requests.get(f"{repo.url}/pulls/1/{listed}").json()) == 1

    repo.commit({"a.txt": "1\n2\n3\n4\nfive\n"})
    merged = repo.pulls[0].merge()
    assert client.git.file("a.txt") == b"one\n2\n3\n4\nfive\n"
    assert [it.number for it in client.pulls.for_commit(commit)] == [1]
    assert client.git.contains(merged, commit) and not client.git.contains(start, commit)
    assert client.git.changed_paths(start, merged) == ["a.txt"]
    assert client.git.head_at("main", repo.github.clock()) == merged
    assert client.git.commit(merged[:8]).sha == merged
    assert [it.first_line for it in client.git.blame("a.txt", "main")] == [1, 2, 5]
    with tarfile.open(fileobj=client.git.tarball(merged)) as archive:
        assert f"acme-shop-{merged[:7]}/src/b.py" in archive.getnames()
    client.git.delete_branch("flakybot/skip")

    git("fsck", "--strict", cwd=repo.git.folder)
    assert (repo.checkout(start, tmp_path) / "a.txt").read_text() == "1\n2\n3\n4\n5\n"


def test_a_conflict_has_no_merge_commit(repo, http):
    pull = repo.open_pull({"a.txt": "theirs\n"}, fork=True)
    assert repo.git.commits[pull.merge_ref].parents == (repo.head, pull.head)
    repo.commit({"a.txt": "ours\n"})
    seen = http("GET", "/pulls/1").json()
    assert (seen["mergeable"], seen["merge_commit_sha"]) == (False, None)


def test_a_tree_without_a_base_loses_every_other_file(http):
    entry = {"path": "c", "mode": "100644", "type": "blob", "content": "c"}
    made = http("POST", "/git/trees", {"tree": [entry]}).json()
    assert [row["path"] for row in made["tree"]] == ["c"]


def test_statuses_and_permissions(repo, client, http):
    repo.status(repo.head, "pending")
    repo.status(repo.head, "error", target_url="http://127.0.0.1:9/job/1")
    repo.collaborators |= {"helper": "triage", "lead": "maintain"}
    assert [it.state for it in client.git.statuses(repo.head)] == ["error", "pending"]
    assert http("GET", "/commits/main/status").json()["state"] == "failure"
    assert [client.permission(it) for it in ("lead", "helper", "x")] == ["write", "read", "read"]


def test_deliveries_are_signed_and_a_lost_one_can_be_sent_again(github, repo, app):
    received, arrived = [], threading.Event()

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append((self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response_only(202)
            self.end_headers()
            arrived.set()

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        github.hook_url = f"http://127.0.0.1:{server.server_port}/webhook"
        (lost,) = github.outbox
        github.drop()
        github.deliver_automatically()
        app.redeliver(app.deliveries()[0].id)
        assert arrived.wait(60)
        github.stop_delivering()

    ((headers, body),) = received
    digest = hmac.new(github.webhook_secret.encode(), body, "sha256").hexdigest()
    assert headers["X-Hub-Signature-256"] == f"sha256={digest}"
    assert (headers["X-GitHub-Delivery"], json.loads(body)["action"]) == (lost.guid, "created")
    assert [sent.status for sent in github.delivery_log] == [0, 202]


@both_hosts
def test_the_app_and_its_installations(github, repo, app):
    assert app.identity().slug == "flakybot"
    assert app.installation_for("acme/shop").id == app.installations()[0].id
    assert [it.id for it in app.repositories(repo.installation.id)] == [repo.id]
    github.expire_tokens()
    assert app.repositories(repo.installation.id)
    assert [request.status for request in github.requests[-3:]] == [401, 201, 200]
    github.uninstall(repo)
    assert app.installation_for("acme/shop") is None


def test_a_jwt_may_not_last_over_ten_minutes(github):
    def status(seconds):
        claims = {"iss": github.client_id, "iat": int(time.time()) - 60}
        token = jwt.encode(
            claims | {"exp": int(time.time()) + seconds}, jwt.Key.load(github.key, "RS256"), "RS256"
        )
        headers = {"Authorization": f"Bearer {token}"}
        return requests.get(f"{github.api_url}/app", headers=headers).status_code

    assert [status(-30), status(540), status(3600)] == [401, 200, 401]


def code_in(response):
    query = parse_qs(urlsplit(response.headers["Location"]).query)
    assert query["state"] == ["s"]
    return query["code"][0]


@both_hosts
def test_registering_and_signing_in(github, repo):
    home, settings = "http://127.0.0.1:9", Settings(**github.settings)
    manifest = {"name": "Shop Bot", "url": home, "redirect_url": home}
    form, address = {"manifest": json.dumps(manifest)}, f"{github.url}/settings/apps/new?state=s"
    code = code_in(requests.post(address, form, allow_redirects=False))
    browser_codes.convert_manifest(github.api_url, code)
    assert github.bot == "shop-bot[bot]"
    with pytest.raises(NotFound):
        browser_codes.convert_manifest(github.api_url, code)

    repo.set_private()
    for github.signed_in, status in (("maintainer", 200), ("stranger", 404)):
        code = code_in(
            requests.get(browser_codes.sign_in_url(settings, home, "s"), allow_redirects=False)
        )
        token = browser_codes.exchange_code(settings, code)
        assert browser_codes.login_of(github.api_url, token) == github.signed_in
        seen = requests.get(repo.url, headers={"Authorization": f"Bearer {token}"})
        assert seen.status_code == status


def test_a_job_gets_an_identity_token_that_the_published_key_verifies(github, repo):
    url, secret = repo.ci(Job()).oidc_environment.values()
    token = requests.get(f"{url}&audience=us", headers={"Authorization": f"Bearer {secret}"})
    found = requests.get(f"{github.oidc_issuer}/.well-known/openid-configuration").json()
    key = jwt.PyJWKSet.from_dict(requests.get(found["jwks_uri"]).json())["1"]
    claims = jwt.decode(token.json()["value"], key, audience="us", issuer=found["issuer"])
    assert claims["repository_id"] == str(repo.id)


def test_scripted_faults(github, repo, http):
    github.faults.fail("POST", "/issues$")
    github.faults.fail("POST", "/issues$", 504, after=True)
    github.faults.limit("POST", status=429, retry_after=7)
    github.faults.shorten("/issues$")
    answers = [http("POST", "/issues", {"title": title}) for title in "abcd"]
    assert [answer.status_code for answer in answers] == [502, 504, 429, 201]
    assert answers[2].headers["retry-after"] == "7"
    assert [issue.title for issue in repo.issues] == ["b", "d"]
    assert [len(http("GET", "/issues").json()) for _ in range(2)] == [0, 2]


def test_random_faults_follow_their_seed(github, http):
    def statuses():
        github.faults.randomly(1, 0.5, ("before", "after", "limit"))
        return [http("GET", "/labels").status_code for _ in range(12)]

    first = statuses()
    assert first == statuses() and 200 in first and len(set(first)) > 2


def test_a_held_request_holds_no_other(github, repo, http):
    gate = github.faults.block("POST", "/issues$")
    with ThreadPoolExecutor() as pool:
        held = pool.submit(http, "POST", "/issues", {"title": "first"})
        assert gate.reached.wait(60)
        http("POST", "/issues", {"title": "second"})
        gate.release()
    assert held.result().json()["number"] == 2


def test_the_hourly_quota_and_the_write_limit(github, http):
    github.faults.enforce_write_limits()
    statuses = [http("POST", "/issues", {"title": "a"}).status_code for _ in range(81)]
    assert statuses == [201] * 80 + [403]
    github.quota = 1
    answers = [http("GET", "") for _ in range(2)]
    assert [(it.status_code, it.headers["x-ratelimit-remaining"]) for it in answers] == [
        (200, "0"),
        (403, "0"),
    ]
