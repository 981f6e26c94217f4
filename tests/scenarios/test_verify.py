"""A pull request's new and edited tests are tried before it merges."""

from dataclasses import replace

import pytest

from bot.model.diagnoses import FlakeCause, Trigger, Weakness
from bot.model.trials import Problem, Verified
from tests.released.test_runner_protocol import as_the_released_runner_reads
from tests.scenarios.real_project import CONFIG, RealProject
from tests.scenarios.story import ERROR, FILE, SOURCE, job
from tests.scenarios.test_excuses import checks, ended
from tests.scenarios.trials import answer, request_of, seeded, with_workflow

ON = {"verify": {"pull_requests": True}, "check": {"jobs": ["linux"]}}
NEW = f"{FILE}::test_new"
ADDED = {FILE: SOURCE + "\n\ndef test_new():\n    assert draw() < 0.25\n"}
COMMAND = f"flakybot rerun {NEW} 1x --seed FLAKYBOT_SEED=7"
SEED = Weakness(Trigger(FlakeCause.SEED, seeds=seeded(7)), 5, 5, 0, 5, None, (), (), ERROR, COMMAND)
SOUND = Verified(NEW, 200, diagnosed=True)
FLAKY = Verified(NEW, 100, 8, ERROR, COMMAND, weakness=SEED, diagnosed=True)


def opened(repo, files=ADDED, fork=False, **config):
    with_workflow(repo, **ON | config).greens(1)
    pull = repo.open_pull(files, fork=fork, branch="feature")
    repo.settle()
    return pull


def test_a_new_flake_turns_the_check_red_until_it_is_mended(repo, snapshot):
    pull = opened(repo)
    repo.ci(pull=pull)
    assert checks(repo, pull.head)[-1]["status"] == "in_progress"
    others = (
        Verified(f"{FILE}::test_pad", 60),
        Verified(f"{FILE}::test_dot"),
        Verified(f"{FILE}::test_add", problem=Problem.SKIPPED, message="it needs a GPU"),
    )

    request = answer(repo, verified=(FLAKY, *others))

    [comment] = pull.comments
    conclusion, summary = ended(repo, pull.head)
    assert ([one.test for one in request.verify], conclusion) == ([NEW], "failure")
    assert (repo.steady(comment.body), repo.steady(summary)) == snapshot

    repo.push({"mend.txt": "mended"}, branch="feature")
    assert "Trying the 1 test" in comment.body
    repo.ci(pull=pull)
    answer(repo, verified=(SOUND,))
    assert pull.comments == [comment] and "passed every run" in comment.body
    assert "earlier run" not in comment.body
    assert ended(repo, pull.head)[0] == "success"
    assert not repo.accusations


def test_a_finding_is_taken_back_when_its_test_is_removed(repo):
    pull = opened(repo)
    answer(repo, verified=(FLAKY,))

    repo.push({FILE: SOURCE, "a.txt": "a"}, branch="feature")

    assert "no longer counts" in pull.comments[0].body and not repo.dispatches


def test_known_flakes_and_new_ones_share_the_one_comment(repo):
    with_workflow(repo, **ON).greens(30)
    repo.flaky()
    pull = repo.open_pull(ADDED)
    repo.ci(pull=pull, fails="test_countsketch")

    answer(repo, verified=(FLAKY,))

    [comment] = pull.comments
    assert "Known flakes" in comment.body and COMMAND in comment.body
    assert ended(repo, pull.head)[0] == "failure"


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"verified": (SOUND,)}, ""),
        ({"verified": (replace(SOUND, weakness=SEED),)}, "A warning"),
        ({"verified": (Verified(NEW, 20, 20, "KeyError: 'DATABASE'"),)}, ""),
        ({"problem": Problem.UNKNOWN}, ""),
        ({}, ""),
    ],
    ids=["sound", "forced", "set-up", "old runner, lost", "old runner"],
)
def test_nothing_else_blocks(repo, fields, said):
    pull = opened(repo)
    repo.ci(pull=pull)

    answer(repo, **fields)

    assert ended(repo, pull.head)[0] == "success"
    assert [said in one.body for one in pull.comments] == [True] * bool(said)


@pytest.mark.parametrize(
    ("files", "options"),
    [
        ({"shop.py": "price = 1\n", FILE: "import os\n" + SOURCE}, {}),
        (ADDED, {"verify": {}}),
        (ADDED, {"fork": True, "rerun": {"forks": True}}),
        (ADDED, {"dry_run": True}),
    ],
)
def test_no_runner_time_is_spent(repo, files, options):
    pull = opened(repo, files, **options)

    assert not repo.dispatches and not pull.comments


def test_what_the_default_branch_edited_since_is_not_the_pull_requests(repo):
    pull = opened(repo, verify={})
    repo.push({FILE: SOURCE.replace("pad():\n", "pad():\n    size = 2\n")})

    repo.say(pull, "@flakybot verify")

    assert [one.test for one in request_of(repo.dispatches[0]).verify] == [NEW]


def test_the_days_minutes_bound_it(repo):
    opened(repo, verify={"pull_requests": True, "minutes_per_day": 1})
    answer(repo, verified=(SOUND,))

    repo.push({"a.txt": "a"}, branch="feature")

    assert not repo.dispatches


def test_it_runs_as_the_job_that_has_the_files_tests(repo):
    with_workflow(repo, **ON)
    other = job("docs")
    other.artifacts["junit-docs"]["junit.xml"] = other.artifacts["junit-docs"]["junit.xml"].replace(
        "tests.test_operator", "docs.test_pages"
    )
    repo.run(job("unit"))
    repo.run(other)

    repo.open_pull(ADDED)
    repo.settle()

    assert repo.dispatches[0].inputs["job"] == "ci / unit"


def test_a_fork_that_is_opted_in_cannot_put_a_command_in_the_bots_mouth(repo):
    pull = opened(repo, fork=True, probes={"forks": True, "suspects": False})

    answer(repo, verified=(replace(FLAKY, test="@everyone `x`"),))

    for text in (pull.comments[0].body, ended(repo, pull.head)[1]):
        assert "8 of 100" in text and COMMAND not in text and "`` @everyone `x` ``" in text


def test_the_command_answers_in_its_reply_even_if_all_is_sound(repo):
    pull = opened(repo, verify={})

    reply = repo.say(pull, "@flakybot can you verify this PR?")
    assert "This comment will hold the result" in reply.body
    answer(repo, verified=(SOUND,))

    assert "below 1.5% could have been missed" in reply.body and len(pull.comments) == 2


@pytest.mark.parametrize(
    ("options", "by", "words"),
    [
        ({"files": {"a.txt": "a"}}, "maintainer", "nothing to verify"),
        ({"fork": True}, "maintainer", "rerun.forks"),
        ({}, "stranger", "write access"),
    ],
)
def test_the_command_says_why_it_runs_nothing(repo, options, by, words):
    pull = opened(repo, verify={}, **options)

    assert words in repo.say(pull, "@flakybot verify", by).body and not repo.dispatches


def test_a_released_runner_takes_the_request_and_is_not_taken_to_have_passed_it(repo):
    many = "".join(f"\n\ndef test_{'long' * 100}_{n}():\n    pass\n" for n in range(80))
    pull = opened(repo, {FILE: SOURCE + many}, verify={})
    reply = repo.say(pull, "@flakybot verify")

    assert as_the_released_runner_reads(repo.dispatches[0].inputs["request"])["runs"] == 0
    answer(repo, ran_in=None)

    assert "too old" in reply.body


def test_tests_beyond_what_a_request_holds_are_named_as_left_out(repo):
    many = "".join(f"\n\ndef test_n{n}():\n    pass\n" for n in range(52))
    reply = repo.say(opened(repo, {FILE: SOURCE + many}, verify={}), "@flakybot verify")

    answer(repo, verified=(SOUND,))

    assert f"(`verify.seconds`): `{FILE}::test_n50` and `{FILE}::test_n51`." in reply.body


def test_a_verification_that_is_cancelled_frees_the_check(repo):
    pull = opened(repo)
    repo.ci(pull=pull)

    repo.dispatches[0].finish(conclusion="cancelled")
    repo.settle()

    conclusion, summary = ended(repo, pull.head)
    assert conclusion == "success" and "has no result" in summary


@pytest.mark.slow
def test_the_real_runner_finds_a_new_flake_and_its_cause(world):
    shop = RealProject(world, config=CONFIG | ON)
    shop.build()
    test = "import random\n\n\ndef test_tip():\n    assert random.randrange(4)\n"
    pull = shop.open_pull({"tests/test_tip.py": test})
    shop.settle()

    shop.probe()

    [comment] = pull.comments
    assert "is flaky" in comment.body and "**Cause: seed.**" in comment.body
    assert "flakybot rerun tests/test_tip.py::test_tip 1x --seed" in comment.body
    assert ended(shop, pull.head)[0] == "failure"
