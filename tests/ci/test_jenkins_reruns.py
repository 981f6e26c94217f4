"""Starting builds on the Jenkins stand-in, and reading their answers."""

import subprocess
from dataclasses import replace

import pytest

from bot.ci.jenkins.reruns import (
    fetch_answers,
    find_build,
    job_parameters,
    rebuild,
    start,
    was_started,
)
from bot.ci.jenkins.server import Refused
from bot.model.trials import Answer, Request, combine, workflow_inputs
from bot.shipped import shipped
from tests.jenkins import Stage
from tests.jenkins.jenkinsfile import as_exported

REQUEST = Request("nonce-1", "a" * 40, "test_a", runs=5, shards=2)


@pytest.fixture
def job(jenkins, client):
    return client.place(jenkins.pipeline("tools/rerun", shipped("Jenkinsfile").read_text()).url)


def ask(client, job, request=REQUEST):
    return start(client, job, job_parameters(request, ["linux", "gpu"], "unix / GPU"))


@pytest.mark.parametrize("crumbs", [{}, None])
def test_a_pipeline_is_rebuilt_at_its_revision(jenkins, client, crumbs):
    jenkins.crumbs = crumbs
    build = jenkins.multibranch("unix").branch("PR-3").ran("a" * 40)
    rebuild(client, client.place(build.blue_url))
    assert [item.repeats for item in jenkins.waiting] == [build]


def test_a_freestyle_job_is_rebuilt_with_its_parameters(jenkins, client):
    job = jenkins.job("pulls", freestyle=True, parameters=["sha1", "CLEAN"])
    build = job.ran(parameters={"sha1": "origin/pr/9/merge", "CLEAN": True}, stages=[Stage("")])
    rebuild(client, client.place(build.url))
    assert jenkins.waiting[0].parameters == {"sha1": "origin/pr/9/merge", "CLEAN": "true"}


def test_a_start_that_did_nothing_is_not_taken_for_one(jenkins, client, job):
    jenkins.jobs[job.names].disabled = True
    with pytest.raises(Refused, match="disabled"):
        ask(client, job)
    jenkins.canned["buildWithParameters"] = 302, {"Location": f"{jenkins.url}login?from=x"}, ""
    with pytest.raises(Refused, match="nothing started"):
        ask(client, job)
    with pytest.raises(Refused, match="build it once by hand"):
        ask(client, client.place(jenkins.job("new").url))


def test_a_build_is_found_by_its_queue_item_or_its_nonce(jenkins, client, job):
    assert not was_started(client, job, "nonce-1")
    ask(client, job, replace(REQUEST, nonce="nonce-0"))
    item = ask(client, job)
    assert ask(client, job) == item
    assert was_started(client, job, "nonce-1")
    assert find_build(client, job, "nonce-1", item) is None

    _, build = [waiting.start(result=None) for waiting in jenkins.waiting]
    found = find_build(client, job, "nonce-1", item)
    jenkins.items.clear()

    assert client.url(found) == build.url
    assert find_build(client, job, "nonce-1", item) == found
    assert was_started(client, job, "nonce-1")
    assert fetch_answers(client, found) is None


def test_a_cancelled_item_is_told_apart_from_a_waiting_one(jenkins, client, job):
    item = ask(client, job)
    jenkins.items[item].cancelled = True
    with pytest.raises(Refused, match="cancelled"):
        find_build(client, job, "nonce-1", item)


def test_a_damaged_answer_leaves_the_other_shards(jenkins, client, job):
    answer = Answer("nonce-1", "a" * 40, runs=3)
    files = {"1/flakybot-answer.json": answer.to_json(), "2/flakybot-answer.json": "{", "a.log": ""}
    build = jenkins.jobs[job.names].ran(artifacts=files)
    answers, [problem] = fetch_answers(client, client.place(build.url))
    assert answers == [answer] and problem.startswith("2/flakybot-answer.json: ")


def test_the_job_takes_the_workflows_inputs_and_jenkins_does_not_alter_them(jenkins, job):
    request = replace(REQUEST, test="test_a[$PATH $$]")
    given = job_parameters(request, ["linux", "a || b"], "$PATH")
    inputs = [name.upper().replace("-", "_") for name in workflow_inputs(request, [], "")]
    assert list(given) == inputs == jenkins.jobs[job.names].parameters
    assert Request.from_json(as_exported(given["REQUEST"])) == request
    assert (as_exported(given["JOB"]), given["RUNS_ON"]) == ("$PATH", "linux")


@pytest.mark.slow
def test_the_jenkinsfile_reruns_a_real_test(jenkins, client, job, tmp_path):
    def git(*words):
        who = ["-c", "user.name=maintainer", "-c", "user.email=maintainer@example.org"]
        return subprocess.check_output(["git", *who, *words], cwd=project, text=True).strip()

    (project := tmp_path / "project").mkdir()
    (project / "test_shop.py").write_text("def test_a():\n    assert 2 == 3\n")
    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "Add a test")
    request = replace(REQUEST, commit=git("rev-parse", "HEAD"))

    item = ask(client, job, request)
    build = jenkins.items[item].run(project, tmp_path / "agents")
    answers, problems = fetch_answers(client, find_build(client, job, request.nonce, item))

    assert (build.result, problems) == ("SUCCESS", []), build.console()
    answer = combine(answers, request.shards)
    assert (answer.commit, answer.runs, answer.failed) == (request.commit, 5, 5)
    assert not answer.partial


def test_a_pipeline_with_a_password_parameter_is_refused_with_the_reason(jenkins, client):
    build = jenkins.multibranch("unix").branch("PR-3").ran("a" * 40, parameters={"KEY": None})
    with pytest.raises(Refused, match="password parameter"):
        rebuild(client, client.place(build.url))
