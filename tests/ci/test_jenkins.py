"""Reading builds from the Jenkins stand-in."""

from datetime import UTC, datetime, timedelta

import pytest

from bot.ci.jenkins import server
from bot.ci.jenkins.builds import read_build
from bot.ci.jenkins.results import collect
from bot.ci.jenkins.server import Refused
from bot.errors import RetryLater
from bot.model.results import Outcome, Seed
from tests.jenkins import Jenkins, Stage
from tests.jenkins.samples import console, junit

HEAD, BASE, MERGE = "a" * 40, "b" * 40, "c" * 40


@pytest.fixture
def main(jenkins):
    return jenkins.multibranch("team/unix").branch("main")


@pytest.fixture
def read(client):
    return lambda build: collect(client, read_build(client, client.place(build.url)), HEAD)


def failures(collected):
    return {
        origin.job: [r.test.rpartition("::")[2] for r in report.results if r.outcome == "failed"]
        for origin, report in collected.runs
    }


def test_every_kind_of_address_leads_to_the_build(jenkins, client):
    jobs = [
        jenkins.job("plain"),
        jenkins.job("team/nightly build"),
        jenkins.multibranch("team/unix").branch("release/1.x"),
        jenkins.multibranch("team/main").branch("main"),
    ]
    for job in jobs:
        build = job.ran()
        in_view = build.url.replace("/ci/", "/ci/view/All/")
        for url in build.url, build.display_url, build.blue_url, in_view, f"{build.url}console":
            assert client.url(client.place(url)) == build.url


def test_a_freestyle_build_is_one_run(jenkins, read):
    jenkins.labels["gpu-7"] = ["linux", "gpu"]
    stage = Stage("", console(fails="test_b", seed=42), node="gpu-7", failed=True)
    build = jenkins.job("unit", freestyle=True).ran(HEAD, stages=[stage])

    [(origin, report)] = read(build).runs

    assert (origin.run, origin.job, origin.branch, origin.commit) == (
        "unit#1",
        "unit",
        "main",
        HEAD,
    )
    assert (origin.runner, origin.labels, origin.red) == ("gpu-7", ("gpu", "linux"), True)
    assert origin.url == build.url
    [failure] = [result for result in report.results if result.outcome == Outcome.FAILED]
    assert Seed("MXNET_TEST_SEED", "42") in failure.seeds


def test_parallel_stages_are_jobs_although_the_console_mixes_them(main, read):
    cpu = Stage("CPU", console(), node="cpu-1", parallel=True)
    gpu = Stage("GPU", console(fails="test_b"), node="gpu-1", parallel=True, failed=True)

    collected = read(main.ran(HEAD, stages=[Stage("Build", "compiled"), cpu, gpu]))

    assert failures(collected) == {
        "team/unix / Tests / CPU": [],
        "team/unix / Tests / GPU": ["test_b"],
    }
    assert [(o.runner, o.red) for o, _ in collected.runs] == [("cpu-1", False), ("gpu-1", True)]
    assert not collected.problems


def test_log_and_test_report_tell_of_one_failure(main, read):
    stage = Stage("GPU", console(fails="test_b"), junit(fails="test_b"), parallel=True)
    collected = read(main.ran(HEAD, stages=[stage], result="UNSTABLE"))
    assert failures(collected) == {"team/unix / Tests / GPU": ["test_b"]}


def test_a_report_published_later_goes_to_the_stage_that_ran_it(main, read):
    stages = [Stage("Test", console(fails="test_b")), Stage("Post", junit=junit(fails="test_b"))]
    collected = read(main.ran(HEAD, stages=stages, result="UNSTABLE"))
    assert failures(collected) == {"team/unix / Test": ["test_b"]}


def test_a_report_of_several_stages_does_not_count_a_failure_again(main, read):
    stages = [Stage("Old", console(fails="test_b")), Stage("New", console())]
    stages += [Stage("Post", junit=junit(fails="test_b"))]
    found = failures(read(main.ran(HEAD, stages=stages, result="UNSTABLE")))
    assert [job for job, tests in found.items() if tests] == ["team/unix / Old"]


def test_a_pass_in_another_suite_is_no_retry(main, read):
    both = f"<testsuites>{junit(fails='test_b')}{junit()}</testsuites>"
    [(_, report)] = read(main.ran(HEAD, stages=[Stage("Test", junit=both)])).runs
    assert [r.outcome for r in report.results if r.test.endswith("test_b")] == [Outcome.FAILED]


def test_a_failure_keeps_the_seed_in_its_captured_output(main, read):
    stage = Stage("Test", junit=junit(fails="test_b", seed=7))
    [(_, report)] = read(main.ran(HEAD, stages=[stage])).runs
    assert [r.seeds for r in report.results if r.kind] == [(Seed("MXNET_TEST_SEED", "7"),)]


def test_a_merge_build_names_what_was_really_built(jenkins, read):
    job = jenkins.multibranch("unix").branch("PR-12-merge")
    [(origin, _)] = read(job.ran(HEAD, merge=(BASE, MERGE), stages=[Stage("Test", console())])).runs
    assert (origin.commit, origin.head, origin.base) == (MERGE, HEAD, BASE)
    assert (origin.pull_request, origin.job) == (12, "unix / Test")


def test_the_pull_request_builder_builds_githubs_merge(jenkins, read):
    build = jenkins.job("pulls", freestyle=True).ran(
        MERGE,
        ref="refs/remotes/origin/pr/9/merge",
        parameters={"ghprbPullId": "9", "ghprbActualCommit": HEAD},
        stages=[Stage("", console())],
    )
    [(origin, _)] = read(build).runs
    assert (origin.commit, origin.head, origin.pull_request) == (MERGE, HEAD, 9)


def test_a_build_of_other_code_is_refused(main, read):
    with pytest.raises(Refused, match="did not build aaaa"):
        read(main.ran(BASE, stages=[Stage("Test", console())]))


def test_rebuilds_are_attempts_at_the_first_build(jenkins, main, read):
    start = datetime(2026, 9, 1, tzinfo=UTC)
    causes = ["Branch indexing", "Push event", "Replayed #1", "Rebuilt #3", "Rebuilt #1"]
    seen = []
    for hour, cause in enumerate(causes):
        jenkins.now = lambda hour=hour: start + timedelta(hours=hour)
        [(origin, _)] = read(main.ran(HEAD, cause=cause, stages=[Stage("Test", console())])).runs
        seen.append((origin.run[-2:], origin.attempt, origin.started_at.hour))
    assert seen == [("#1", 1, 0), ("#2", 1, 1), ("#1", 2, 0), ("#1", 3, 0), ("#1", 4, 0)]


@pytest.mark.parametrize(
    ("words", "cancelled"), [("Aborted by maintainer", True), ("Timeout has been exceeded", False)]
)
def test_a_timeout_is_not_a_cancellation(main, read, words, cancelled):
    build = main.ran(HEAD, stages=[Stage("Test", console())], result="ABORTED", epilogue=words)
    assert [origin.cancelled for origin, _ in read(build).runs] == [cancelled]


def test_the_test_that_hung_is_named_and_a_branch_cut_short_is_not_evidence(main, read):
    cut = console().partition(" PASSED\ntest_op.py::test_c")[0]
    hung = Stage("GPU", cut, aborted=True)
    timed_out = main.ran(
        HEAD, stages=[hung], result="ABORTED", epilogue="Timeout has been exceeded"
    )
    [(origin, report)] = read(timed_out).runs
    assert (origin.cancelled, report.ending) == (False, "timeout")
    assert report.died_in == "test_op.py::test_b"

    failed_fast = main.ran(HEAD, stages=[Stage("CPU", console("test_a"), failed=True), hung])
    assert [origin.cancelled for origin, _ in read(failed_fast).runs] == [False, True]


@pytest.mark.parametrize("dots", [False, True])
@pytest.mark.parametrize("document", ["", junit()])
def test_a_retry_block_that_passed_shows_a_flake(main, read, dots, document):
    stage = Stage("Test", console(dots=dots), document, tries=(console("test_b", dots=dots),))
    [(origin, report)] = read(main.ran(HEAD, stages=[stage])).runs
    assert [r.outcome for r in report.results if r.test.endswith("test_b")] == ["failed", "passed"]
    assert not origin.red


def test_a_stage_that_failed_without_tests_is_red(main, read):
    build = main.ran(HEAD, stages=[Stage("Test", console()), Stage("Deploy", "no", failed=True)])
    assert [(o.job[-6:], o.red) for o, _ in read(build).runs] == [
        ("/ Test", False),
        ("Deploy", True),
    ]


def test_what_cannot_be_read_is_noted_and_the_rest_counts(jenkins, main, read):
    jenkins.canned["testReport/api/json"] = 200, {}, "<html>Sign in</html>"
    collected = read(main.ran(HEAD, stages=[Stage("Test", console(fails="test_b"))]))
    assert failures(collected) == {"team/unix / Test": ["test_b"]}
    assert "is not JSON" in collected.problems[0]


def test_a_restarting_jenkins_is_asked_again(jenkins, main, read):
    jenkins.canned["consoleText"] = 503, {"Retry-After": "20"}, ""
    with pytest.raises(RetryLater) as fault:
        read(main.ran(HEAD))
    assert fault.value.seconds == 20


def test_a_wrong_token_names_the_setting(jenkins, main):
    with (
        server.Jenkins(jenkins.url, "flakybot:old") as client,
        pytest.raises(Refused, match="FLAKYBOT_JENKINS"),
    ):
        read_build(client, client.place(main.ran(HEAD).url))


def test_credentials_and_cookies_do_not_follow_a_download(jenkins, client, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login someone password else")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    client.api("crumbIssuer/", "crumb")
    with Jenkins() as storage:
        storage.canned["/bucket/log"] = 200, {}, "stored"
        jenkins.canned["consoleText"] = 302, {"Location": f"{storage.url}bucket/log"}, ""
        with client.download("job/a/1/consoleText", 4) as file:
            assert file.read() == b"stor"
    assert "Cookie" in jenkins.seen[-1].headers
    assert not {"Authorization", "Cookie"} & storage.seen[0].headers.keys()


def test_the_api_is_never_followed_to_another_server(jenkins, client):
    with Jenkins() as other:
        jenkins.canned["api/json"] = 302, {"Location": f"{other.url}api/json"}, ""
        with pytest.raises(Refused, match="not on that server"):
            client.api("job/a/", "name")
    assert not other.seen


def test_a_redirect_within_the_server_keeps_the_credentials(jenkins, client, main):
    jenkins.canned["old/1/consoleText"] = 302, {"Location": f"{main.ran().url}consoleText"}, ""
    with client.download("job/old/1/consoleText", 1000) as file:
        assert b"Finished: SUCCESS" in file.read()


@pytest.mark.parametrize("number", ["1,234", "1.234", "1\u202f234", "1234"])
def test_a_replayed_build_s_number_may_have_its_digits_grouped(main, read, number):
    main.ran(HEAD, number=1234, stages=[Stage("Test", console())])
    again = main.ran(HEAD, cause=f"Replayed #{number}", stages=[Stage("Test", console())])

    [(origin, _)] = read(again).runs

    assert (origin.run[-5:], origin.attempt) == ("#1234", 2)
