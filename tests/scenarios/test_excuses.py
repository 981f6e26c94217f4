"""The required check and `upload --gate` let known flakes pass, and nothing else."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import pytest
from sqlmodel import select

from bot.store.tables.health import HarmDay
from bot.store.tokens import make_token
from tests.scenarios.ordinary import enqueue
from tests.scenarios.skipping import bot_pulls
from tests.scenarios.story import ERROR, FILE, SOURCE, TESTS, Story, job, junit
from tests.scenarios.world import World
from tests.standin import Job

FLAKE = "test_countsketch"
EDITED = {FILE: SOURCE.replace("sketch():\n", "sketch():\n    size = 2\n")}
BESIDE = {FILE: SOURCE.replace("pad():\n", "pad():\n    size = 2\n")}
WITHOUT_PAD = [test for test in TESTS if test != "test_pad"]
# A report, and words of the reason why it stays red.
REAL = {
    "new": (junit([FLAKE, "test_pad"]), "not a known flake"),
    "error": (junit({FLAKE: "KeyError: 'x'"}), "not failed in this way"),
    "statement": (junit(FLAKE).replace("check()", "assert other"), "at this statement"),
    "cut-off": (junit(FLAKE)[:-60], "cut off"),
    "maxfail": (junit(FLAKE, TESTS[:2]), "has no result for tests"),
    "collection": (junit({FLAKE: ERROR, "": "collection failure"}), "outside its tests"),
    "no-failure": (junit(), "no failed test"),
}


def ready(repo, **config):
    repo.configure(**{"check": {"jobs": ["linux"]}} | config)
    repo.greens(30)
    return repo.flaky()


def checks(repo, sha):
    return [one for one in repo.check_runs if one["head_sha"] == sha]


def ended(repo, sha):
    last = checks(repo, sha)[-1]
    return last.get("conclusion"), last["output"]["summary"]


def reported(report, name="linux"):
    return Job(name, "failure", artifacts={"junit": {"junit.xml": report}}, minutes=10)


@pytest.mark.parametrize("fork", [False, True])
def test_the_check_waits_and_then_excuses_a_known_flake_with_no_retry(repo, fork, snapshot):
    ready(repo)
    repo.greens(1, on="linux (3.12)")
    pull = repo.open_pull(BESIDE, fork=fork)
    run = repo.repo.ci(pull=pull)
    repo.settle()
    assert [one["status"] for one in checks(repo, pull.head)] == ["in_progress"]

    repo.world.skip(minutes=30)
    run.finish(job("linux (3.12)", FLAKE), Job("lint", "failure"))
    repo.settle()

    conclusion, summary = ended(repo, pull.head)
    assert (conclusion, run.attempt) == ("success", 1)
    assert repo.steady(summary) == snapshot


def test_it_excuses_in_the_merge_queue_and_the_digest_counts_that(repo):
    ready(repo)
    repo.wait(days=7)
    run = enqueue(repo, repo.open_pull({"a.txt": "a"}), job(fails=FLAKE))
    repo.wait(days=7)

    assert ended(repo, run.sha)[0] == "success"
    said = "\n".join(comment.body for issue in repo.issues for comment in issue.comments)
    assert "1 red run was excused and blocked nobody, which saved 10 min" in said
    with repo.bot.db.read() as session:
        harm = session.exec(select(HarmDay).order_by(HarmDay.day)).all()[-1]
    assert (harm.runs, harm.pulls) == (1, ""), "a red run, and no pull request blocked"


def test_green_jobs_make_it_green_and_a_job_that_never_came_keeps_it_pending(repo):
    ready(repo, check={"jobs": ["linux", "docs / *"]})
    pull = repo.open_pull({"a.txt": "a"})
    repo.ci(pull=pull)
    assert ended(repo, pull.head)[0] is None

    repo.run(Job("build"), pull=pull, workflow="Docs")

    assert ended(repo, pull.head) == ("success", "2 jobs passed.")


@pytest.mark.parametrize("case", REAL)
def test_the_check_excuses_no_real_failure(repo, case):
    ready(repo, pull_requests={"retry": False})
    pull = repo.open_pull({"a.txt": "a"})

    repo.run(reported(REAL[case][0]), pull=pull)

    conclusion, summary = ended(repo, pull.head)
    assert conclusion == "failure" and REAL[case][1] in summary


TWO_STEPS = (("Test", "failure"), ("Lint", "failure"))


@pytest.mark.parametrize(
    ("config", "files", "jobs", "words"),
    [
        ({}, EDITED, [job(fails=FLAKE)], "this change edits it"),
        ({"never_disable": [FLAKE]}, BESIDE, [job(fails=FLAKE)], "never_disable"),
        ({}, BESIDE, [job(f"linux ({v})", FLAKE) for v in ("3.12", "3.13", "3.14")], "more often"),
        ({}, BESIDE, [job("linux (x)", FLAKE), Job("linux (z)", "cancelled")], "fail-fast"),
        ({}, BESIDE, [replace(job(fails=FLAKE), conclusion="timed_out")], "hung"),
        ({}, BESIDE, [job(fails=FLAKE, steps=TWO_STEPS)], "outside its tests"),
        ({}, BESIDE, [Job("build", "failure"), Job("linux", "skipped")], "did not run"),
    ],
)
def test_what_else_keeps_it_red(repo, config, files, jobs, words):
    ready(repo, **config, pull_requests={"retry": False})
    repo.greens(3, on="linux (3.12)")
    own_rules = {".github/flakybot.yml": "check: {jobs: [none]}"}
    pull = repo.open_pull(files | own_rules, fork=True)
    for version in ("3.12", "3.13", "3.14"):
        repo.greens(4, on=f"linux ({version})")

    repo.run(*jobs, pull=pull)

    conclusion, summary = ended(repo, pull.head)
    assert conclusion == "failure" and words in summary


@pytest.mark.parametrize(
    ("source", "ran", "words"),
    [
        (SOURCE.replace("test_pad", "test_grow"), [*WITHOUT_PAD, "test_grow"], "1 job passed"),
        (SOURCE.replace("def test_pad", "@skip\ndef test_pad"), TESTS, "1 job passed"),
        (SOURCE.replace("test_pad", "test_grow"), WITHOUT_PAD, "tests that this change adds"),
        (BESIDE[FILE], WITHOUT_PAD, "`tests.test_operator.test_pad`. To go on after a failure"),
    ],
    ids=["renamed", "skipped", "new-one-lost", "lost"],
)
def test_only_the_change_can_explain_a_missing_test(repo, source, ran, words):
    ready(repo, pull_requests={"retry": False})
    pull = repo.open_pull({FILE: source})

    repo.run(reported(junit(FLAKE, ran, skips="test_pad")), pull=pull)

    assert words in ended(repo, pull.head)[1]


@pytest.mark.parametrize(("line", "conclusion"), [(6, "success"), (7, "failure")])
def test_a_line_that_has_moved_is_followed_through_the_source(repo, line, conclusion):
    def go(at=None):
        error = f"    feed_test.go:{at}: stale\n" * bool(at)
        word, end = ("FAIL", "FAIL") if at else ("PASS", "ok  ")
        log = f"=== RUN   TestFeed\n{error}--- {word}: TestFeed (0.00s)\n{word}\n"
        return Job("linux", "failure" if at else "success", log=f"{log}{end}\tshop/feed\t0.1s\n")

    source = "package feed\n\nfunc TestFeed(t *testing.T) {\n\tfirst(t)\n\tsecond(t)\n}\n"
    repo.configure(check={"jobs": ["linux"]}, pull_requests={"retry": False})
    repo.push({"feed/feed_test.go": source})
    repo.retry(repo.run(go(4)), go())
    repo.run(go(), sha=repo.push({"feed/feed_test.go": f"// Of the feed.\n\n{source}"}))
    pull = repo.open_pull({"a.txt": "a"})

    repo.run(go(line), pull=pull)

    assert ended(repo, pull.head)[0] == conclusion


def test_a_fork_cannot_teach_the_bot_the_error_that_it_wants_excused(repo):
    ready(repo, pull_requests={"retry": False})
    pull, its_own = repo.open_pull({"a.txt": "a"}, fork=True), {FLAKE: "KeyError: 'x'"}
    repo.flake(its_own, pull=pull)
    pull.push({"a.txt": "broken"})

    repo.ci(pull=pull, fails=its_own)

    assert "only here, or only in forks" in ended(repo, pull.head)[1]


def test_without_the_permission_a_flake_is_retried_as_ever(migrated_url):
    with World(migrated_url) as world:
        world.github.permissions["checks"] = "read"
        ready(repo := Story(world))

        run = repo.ci(pull=repo.open_pull({"a.txt": "a"}), fails=FLAKE)

        assert (run.attempt, repo.check_runs) == (2, [])
        assert all("check-runs" in refused for refused in world.github.violations)
        world.github.violations.clear()


def test_a_flake_that_harms_nobody_can_be_left_running(repo):
    issue = ready(repo, disable={"unless_excused": True})
    for n in range(4):
        repo.ci(pull=repo.open_pull({f"{n}.txt": "a"}), fails=FLAKE)

    assert (issue.state, bot_pulls(repo)) == ("open", [])
    assert "**5 of 36 runs**" in issue.body


@pytest.fixture
def gate(repo, tmp_path):
    ready(repo, check={})
    with repo.bot.db.write() as session:
        token = make_token(session, repo.full_name, True, repo.world.now)

    def upload(report, code=1, files=BESIDE, url=repo.world.url, **other_flags):
        pull = repo.open_pull(files)
        repo.wait(hours=1)
        repo.github.requests.clear()
        (tmp_path / "junit.xml").write_text(report)
        flags = {"url": url, "commit": pull.head, "pull-request": pull.number, "job": "ci / linux"}
        flags |= {"repo": repo.full_name, "run": "b1", "gate": code, "retries": 0}
        words = [f"--{name}={value}" for name, value in (flags | other_flags).items()]
        done = subprocess.run(
            [sys.executable, "-m", "flakybot", "upload", "junit.xml", "--json", *words],
            cwd=tmp_path,
            env={"PATH": os.environ["PATH"], "FLAKYBOT_TOKEN": token},
            capture_output=True,
            text=True,
        )
        assert not repo.github.requests, "it answers from what is stored"
        return done.returncode, json.loads(done.stdout)

    return upload


def test_the_gate_excuses_a_known_flake(gate):
    code, answer = gate(junit(FLAKE))

    assert (code, answer["excused"], answer["blocking"]) == (
        0,
        [f"tests.test_operator::{FLAKE}"],
        [],
    )


def test_a_build_of_the_default_branch_is_no_pull_request_s_although_it_names_one(repo, gate):
    assert gate(junit(FLAKE), files=EDITED, branch="main", commit=repo.head)[0] == 0


@pytest.mark.parametrize(
    ("how", "words"),
    [
        ({"report": REAL["new"][0]}, REAL["new"][1]),
        ({"report": REAL["maxfail"][0]}, REAL["maxfail"][1]),
        ({"report": junit(FLAKE), "files": EDITED}, "this change edits it"),
        ({"report": junit(FLAKE), "code": 137}, "exit code"),
        ({"report": junit(FLAKE), "url": "http://127.0.0.1:9"}, "cannot be reached"),
    ],
)
def test_otherwise_the_gate_exits_with_the_tests_own_code(gate, how, words):
    code, answer = gate(**how)

    assert code == how.get("code", 1) and words in json.dumps(answer)
