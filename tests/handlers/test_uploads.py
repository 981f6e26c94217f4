"""POST /api/v1/runs, from the request to the recorded run."""

import gzip
import re
import shutil
import subprocess
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import requests
from sqlmodel import select

from bot.ci import sandbox
from bot.jobs.intake.uploads import accept
from bot.model.runs import Trust
from bot.store.tables.uploads import WaitingUpload
from bot.store.tokens import make_token, tokens_of
from handlers import uploads
from tests.jenkins.samples import junit
from tests.recorded import origins, problems


class Uploader:
    def __init__(self, world):
        self.world, self.github, self.bot = world, world.github, world.bot
        self.repo = world.github.create_repo("acme/shop", {"README.md": "shop"})
        world.github.drop()  # the server has never heard of it
        self.token = self.new_token()

    def new_token(self, name="acme/shop", trusted=True):
        with self.bot.db.write() as session:
            return make_token(session, name, trusted, self.bot.now())

    def post(self, files=None, token=None, **fields):
        fields = {"commit": self.repo.head, "branch": "main", "job": "unit", "run": "1"} | fields
        parts = [("file", part) for part in (files or {"junit.xml": junit("test_b")}).items()]
        headers = {"Authorization": f"Bearer {token or self.token}"}
        return requests.post(f"{self.world.url}/api/v1/runs", fields, files=parts, headers=headers)

    def recorded(self, **request):
        response = self.post(**request)
        assert response.status_code == 202, response.text
        return origins(self.world)[-1]

    def refused(self, **request):
        response = self.post(**request)
        assert not origins(self.world)
        return response.status_code, response.json()["error"]


@pytest.fixture
def ci(world):
    return Uploader(world)


def test_a_run_is_recorded_once_however_often_it_is_sent(ci):
    first, queued = ci.post(), ci.post()
    ci.world.settle()
    late = ci.post()

    counts = {"passed": 2, "failed": 1, "skipped": 0}
    assert first.json() == {"status": "stored", "repository": "acme/shop", "warnings": [], **counts}
    assert [(r.status_code, r.json()["status"]) for r in (queued, late)] == [(200, "repeat")] * 2
    assert [(o.job, o.trust) for o in origins(ci.world)] == [("unit", Trust.DEFAULT)]
    with ci.bot.db.read() as session:
        assert not session.exec(select(WaitingUpload)).all()


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is missing")
def test_curl_can_send_one(ci, tmp_path):
    (tmp_path / "junit.xml").write_text(junit())
    fields = [f"commit={ci.repo.head[:10]}", "branch=main", "job=unit", "run=7", "file=@junit.xml"]
    form = [word for field in fields for word in ("-F", field)]
    command = ["curl", "-fsS", "--oauth2-bearer", ci.token, *form, f"{ci.world.url}/api/v1/runs"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert [(o.commit, o.trust) for o in origins(ci.world)] == [(ci.repo.head, Trust.DEFAULT)]


def test_a_damaged_file_is_reported_and_the_rest_counts(ci):
    cut = gzip.compress(junit().encode())[:40]
    answer = ci.post({"good.xml": junit("test_b"), "cut.xml.gz": cut, "empty.xml": ""}).json()
    assert (answer["passed"], answer["failed"]) == (2, 1)
    assert [text.partition(":")[0] for text in answer["warnings"]] == ["cut.xml.gz", "empty.xml"]
    assert problems(ci.world) == answer["warnings"]


def test_an_upload_that_takes_too_long_to_read_is_told_so(ci, monkeypatch):
    monkeypatch.setattr(sandbox, "MAX_SECONDS", 0.1)
    status, error = ci.refused(files={"job.log": "t.py::test_a FAILED\n" * 200_000})
    assert status == 422
    assert re.fullmatch(r"the upload of job.log could not be read: .* s of CPU time", error)


def test_one_senders_slow_uploads_hold_up_neither_others_nor_healthz(ci, monkeypatch):
    begun, may_end = threading.Semaphore(0), threading.Event()

    def accept_slowly(bot, sender, *upload):
        if not sender.trusted:
            begun.release()
            may_end.wait()
        return accept(bot, sender, *upload)

    monkeypatch.setattr(uploads, "accept", accept_slowly)
    fork = ci.new_token(trusted=False)
    with ThreadPoolExecutor(2 * uploads.READERS) as threads:
        try:
            slow = [threads.submit(ci.post, token=fork, run=n) for n in range(2 * uploads.READERS)]
            for _ in range(uploads.READERS_PER_SENDER):
                begun.acquire()
            assert "status" in requests.get(f"{ci.world.url}/healthz").json()
            assert ci.post().status_code == 202
            assert not begun.acquire(blocking=False)
        finally:
            may_end.set()
    assert {upload.result().status_code for upload in slow} == {202}


def test_nothing_secret_is_stored_even_while_it_waits(ci):
    secret = "ghp_" + "a1B2" * 9
    ci.post({"junit.xml": junit("test_b").replace("2 != 3", secret)}, env=f"KEY={secret}")
    with ci.bot.db.read() as session:
        stored = zlib.decompress(session.exec(select(WaitingUpload.data)).one()).decode()
    assert "test_b" in stored and secret not in stored


def test_bad_requests_say_what_is_wrong(ci):
    assert ci.refused(token="flakybot_0")[0] == 401
    assert ci.refused(repo="acme/other") == (403, "the token is not for acme/other")
    assert ci.refused(job="", run="") == (400, "missing: job, run")
    assert ci.refused(commit="main") == (400, "commit must be a commit's hash, not 'main'")
    assert ci.refused(attempt="0")[1].startswith("attempt must be")
    assert ci.refused(job=b"caf\xe9") == (400, "job must be one line of UTF-8 text")
    assert ci.refused(env="PYTHON") == (400, "env must be NAME=VALUE")
    assert ci.refused(job="x" * 10_000)[0] == 413
    assert ci.refused(files={"notes.txt": "hello"})[0] == 422
    absent = ci.new_token("acme/absent")
    assert ci.refused(token=absent) == (403, "the GitHub App is not installed on acme/absent")


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("application/json", b"{}"),
        ("multipart/form-data", b"no boundary"),
        ("multipart/form-data; boundary=x", b"no part"),
        (
            "multipart/form-data; boundary=x",
            b"--x\r\nContent-Disposition: form-data; name=a\r\n\r\nb",
        ),
        ("multipart/form-data; boundary=x", b"--x\r\nnot a header\r\n\r\nb\r\n--x--\r\n"),
    ],
)
def test_a_malformed_body(ci, kind, body):
    headers = {"Authorization": f"Bearer {ci.token}", "Content-Type": kind}
    response = requests.post(f"{ci.world.url}/api/v1/runs", body, headers=headers)
    assert (response.status_code, list(response.json())) == (400, ["error"])


def test_limits_of_size_and_load(ci, monkeypatch):
    monkeypatch.setattr(uploads, "MAX_HELD", 2000)
    assert ci.refused(files={"a.log": "x" * 3000}) == (503, "too many uploads are under way")
    monkeypatch.setattr(uploads, "MAX_BYTES", 1500)
    assert ci.refused(files={"a.log": "x" * 3000})[0] == 413
    assert ci.post().status_code == 202


def test_a_claim_to_be_on_the_default_branch_is_checked(ci):
    ci.repo.branch("topic")
    stray = ci.repo.commit({"a": "b"}, branch="topic")
    assert ci.recorded(commit=stray).trust == Trust.FORK
    assert problems(ci.world) == [f"{stray[:12]} is not on main, so its run counts as a fork's"]
    assert ci.recorded(commit=stray, branch="topic", run="2").trust == Trust.BRANCH
    assert ci.recorded(fork="true", run="3").trust == Trust.FORK


def test_the_default_branch_keeps_its_trust_while_a_pull_request_is_open_from_it(ci):
    origin = ci.recorded(pull_request=ci.repo.open_pull({"a": "1"}).number)

    assert (origin.trust, origin.pull_request) == (Trust.DEFAULT, None)


def test_a_merge_that_github_lacks_is_known_by_its_head_and_base(ci):
    pull, base = ci.repo.open_pull({"a": "1"}), ci.repo.head

    origin = ci.recorded(commit="f" * 40, head=pull.head, base=base, pull_request=pull.number)

    assert (origin.commit, origin.base, origin.tree) == (pull.head, base, "")


def test_github_says_whether_a_pull_request_is_a_forks(ci):
    own, fork = ci.repo.open_pull({"a": "1"}), ci.repo.open_pull({"b": "1"}, fork=True)
    runs = [
        ci.recorded(commit=pull.head, pull_request=pull.number, run=pull.number)
        for pull in (own, fork)
    ]
    expected = [(Trust.BRANCH, "maintainer"), (Trust.FORK, "contributor")]
    assert [(origin.trust, origin.author) for origin in runs] == expected


def test_an_untrusted_token_gains_no_trust_and_takes_no_run_number(ci):
    token, pull = ci.new_token(trusted=False), ci.repo.open_pull({"a": "1"})
    claim = {"token": token, "commit": pull.head, "pull_request": pull.number}
    assert ci.recorded(token=token).trust == Trust.FORK
    assert ci.recorded().trust == Trust.DEFAULT
    assert ci.recorded(**claim, run="2").pull_request == pull.number
    pull.merge()
    assert ci.recorded(**claim, run="3").pull_request is None


def test_an_upload_outlasts_an_outage_of_github(ci):
    ci.github.faults.fail(times=1000)
    assert ci.post().status_code == 202
    assert not origins(ci.world) and ci.world.retried
    ci.github.faults.clear()
    assert [origin.trust for origin in origins(ci.world)] == [Trust.DEFAULT]
    with ci.bot.db.read() as session:
        assert tokens_of(session, "acme/shop")[0].repository_id == ci.repo.id


def test_a_token_follows_its_repository_and_not_its_name(ci):
    ci.recorded()
    ci.repo.rename("store")
    ci.github.create_repo("acme/shop", {"README.md": "another"})
    ci.world.settle()
    assert ci.post(run="2").json()["repository"] == "acme/store"


def test_a_late_rerun_keeps_its_place_and_no_run_ends_in_the_future(ci):
    now = ci.bot.now()
    first = ci.recorded(finished_at=(now - timedelta(days=1)).isoformat())
    second = ci.recorded(attempt="2", finished_at=(now + timedelta(days=9)).isoformat())
    assert second.started_at == first.finished_at
    assert second.finished_at <= ci.bot.now()


def test_oidc_claims_override_the_fields(ci):
    pull = ci.repo.open_pull({"a": "1"})
    run = ci.repo.ci(pull=pull)
    origin = ci.recorded(token=run.oidc_token(ci.world.url), repo="acme/other", run="9")
    assert (origin.commit, origin.run, origin.pull_request) == (run.sha, str(run.id), pull.number)
    assert origin.trust == Trust.BRANCH


def test_oidc_trusts_only_events_that_test_the_repositorys_own_code(ci):
    run = ci.repo.ci()
    assert ci.recorded(token=run.oidc_token(ci.world.url)).trust == Trust.DEFAULT
    token = run.oidc_token(ci.world.url, event_name="pull_request_target")
    assert ci.recorded(token=token, job="other").trust == Trust.FORK


def test_oidc_tokens_that_do_not_hold(ci):
    run, url = ci.repo.ci(), ci.world.url
    signed, _, signature = run.oidc_token(url).rpartition(".")
    assert ci.refused(token=run.oidc_token()) == (401, f"the OIDC token's audience must be {url}")
    assert "expired" in ci.refused(token=run.oidc_token(url, exp=time.time() - 600))[1]
    assert "not issued by" in ci.refused(token=run.oidc_token(url, iss="http://127.0.0.1:9"))[1]
    assert "not valid" in ci.refused(token=f"{signed}.{signature[::-1]}")[1]
    assert "lacks" in ci.refused(token=run.oidc_token(url, ref=None))[1]
    assert ci.refused(token="a.b.c")[0] == 401
    response = ci.post(token=run.oidc_token(url, repository_id="999999"))
    assert response.status_code == 403
