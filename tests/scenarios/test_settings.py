"""Shards, renamed jobs, packages, and jobs whose log is only dots."""

import pytest
import requests

from bot.store.tokens import make_token
from tests.scenarios.ordinary import dotted, titles
from tests.scenarios.skipping import bot_pulls, merge
from tests.scenarios.story import FILE, SOURCE, TESTS, Story, job, junit
from tests.standin import Job

RED = {"operator": "..F..."}
PACKAGES = {f"libs/{name}/{FILE}": SOURCE for name in ("api", "api-client")}


def in_shards(name, home, fails):
    rest = [test for test in TESTS if test != "test_dot"]
    return [
        job(
            name.format(n),
            [fails] if fails and n == home else [],
            tests=rest[n::3] + ["test_dot"] * (n == home),
        )
        for n in range(3)
    ]


def in_dotted_shards(name, home, fails):
    moving = {"operator": "..F..." if fails else "......"}
    return [
        dotted(name.format(n), **{f"own{n}": "..."} | moving if n == home else {f"own{n}": "..."})
        for n in range(3)
    ]


@pytest.mark.parametrize("shards", [in_shards, in_dotted_shards])
@pytest.mark.parametrize("name", ["test (3.12, {})", "unit {}/3"])
def test_a_breakage_that_moves_between_shards_is_one_breakage(repo, shards, name):
    for n in range(7):
        repo.run(*shards(name, n % 3, "test_dot" * (1 <= n <= 3)), sha=repo.push())

    assert [(issue.title, issue.state) for issue in repo.issues] == [
        ("Broken test: test_dot", "closed")
    ]


def test_jobs_with_consecutive_numbers_and_the_same_tests_are_two_settings(repo):
    for _ in range(4):
        repo.run(job("node (21)", "test_dot"), job("node (22)"), sha=repo.push())

    assert [(issue.title, issue.state) for issue in repo.issues] == [
        ("Broken test: test_dot", "open")
    ]


@pytest.mark.parametrize(
    ("new", "state"), [("ubuntu (3.13)", "closed"), ("windows (3.13)", "open")]
)
def test_passes_count_in_a_job_s_successor_on_its_platform(repo, new, state):
    for fails in ((), "test_dot", "test_dot", "test_dot"):
        repo.ci(repo.push(), on="ubuntu (3.9)", fails=fails)
    for _ in range(4):
        repo.run(job(new, labels=(new.split()[0],)), sha=repo.push())

    assert repo.issue_for("test_dot").state == state


def test_a_job_that_still_runs_has_no_successor(repo):
    for fails in ((), "test_dot", "test_dot", "test_dot"):
        repo.world.skip(days=1)
        repo.ci(repo.push(), on="nightly", fails=fails)
    for _ in range(4):
        repo.ci(repo.push(), on="quick")

    assert repo.issue_for("test_dot").state == "open"


@pytest.mark.parametrize(
    "green",
    [
        dotted(operator="......", gpu="s"),
        dotted(operator="s....."),
        dotted(operator="......", gpu="s", quiet=True),
    ],
)
def test_dots_go_on_counting_after_an_unrelated_skip(repo, green):
    repo.configure(fixed={"passes": 3, "days": 0})
    repo.retry(repo.run(dotted(**RED)), dotted())
    for _ in range(6):
        repo.run(green, sha=repo.push())
    repo.wait(days=1)

    assert repo.issue_for("test_dot").state == "closed"


@pytest.mark.parametrize("quiet", [False, True])
def test_where_the_new_skip_may_be_the_test_the_issue_says_what_to_change(repo, quiet):
    repo.configure(fixed={"passes": 3, "days": 0})
    repo.retry(repo.run(dotted(**RED, quiet=quiet)), dotted(quiet=quiet))
    for _ in range(6):
        repo.run(dotted(operator="..s...", quiet=quiet), sha=repo.push())
    repo.wait(days=1)

    issue = repo.issue_for("test_dot")
    assert issue.state == "open"
    assert "**No passes can be counted:**" in issue.body and "--junitxml" in issue.body


def test_an_xfail_earns_its_greens_from_dots(repo):
    repo.configure(green_runs=2, disable={"after_flakes": 1})
    repo.retry(repo.run(dotted(**RED)), dotted())
    merge(repo, bot_pulls(repo)[0])
    for marks in ("..X...", "..x...", "..X...", "..X..."):
        assert len(bot_pulls(repo)) == 1
        repo.run(dotted(operator=marks))
        repo.wait(days=1)

    assert bot_pulls(repo)[1].title == "Enable test_dot again"


@pytest.mark.parametrize(
    "package",
    [
        lambda name, red: dotted(f"job {len(name) * 7}", f"libs/{name}", **RED if red else {}),
        lambda name, red: job(f"test ({name})", "test_dot" * red or ()),
    ],
    ids=["by-folder", "by-job"],
)
def test_namesakes_in_two_packages_are_two_tests(world, package):
    repo = Story(world, files=PACKAGES)
    for _ in range(3):
        run = repo.run(package("api", False), package("api-client", True), sha=repo.push())
        repo.retry(run, package("api-client", False))
    pull = repo.open_pull({"a.txt": "a"})
    run = repo.run(package("api", True), package("api-client", False), pull=pull)

    assert f"cd libs/api-client && (for _ in $(seq 10); do python -m pytest {FILE}::test_dot" in (
        repo.issues[0].body
    )
    assert [list(one.changes) for one in bot_pulls(repo)] == [[f"libs/api-client/{FILE}"]]
    assert (pull.comments, run.attempt) == ([], 1)


def test_a_flaky_test_keeps_its_issue_when_it_gets_a_namesake(world):
    repo = Story(world, files={f"libs/api/{FILE}": SOURCE})
    repo.flake("test_dot", on="test (api)")
    repo.push(PACKAGES)
    repo.retry(repo.run(job("test (api)", "test_dot"), job("test (api-client)")))

    assert titles(repo) == ["Flaky test: test_dot"]
    assert "**2 of 4 runs**" in repo.issues[0].body


@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize(
    "seen",
    [
        lambda fails: job(fails=fails),
        lambda fails: dotted(**RED if fails else {}),
        lambda fails: Job("linux", "failure" if fails else "success"),
    ],
    ids=["report", "dots", "nothing"],
)
def test_a_job_on_actions_that_also_uploads_counts_once(repo, seen, late):
    with repo.bot.db.write() as session:
        token = make_token(session, repo.full_name, True, repo.world.now)

    def both(run, fails=()):
        fields = {"commit": run.sha, "job": "CI / linux", "run": run.id, "attempt": run.attempt}
        files, headers = {"file": ("a.xml", junit(fails))}, {"Authorization": f"Bearer {token}"}
        url = f"{repo.world.url}/api/v1/runs"
        steps = [
            lambda: requests.post(url, data=fields, files=files, headers=headers, timeout=30),
            lambda: run.finish(seen(fails)),
        ]
        for step in steps[:: -1 if late else 1]:
            repo.world.skip(minutes=11)
            step()
            repo.settle()

    for _ in range(2):
        run = repo.repo.ci(sha=repo.push())
        both(run, "test_dot")
        run.restart({"linux"}, "maintainer")
        both(run)
    repo.wait(days=1)

    assert "**2 of 4 runs**" in repo.issue_for("test_dot").body
    assert not repo.pulls


def test_a_flake_that_never_turned_ci_red_gets_no_skip(repo):
    absorbed = dotted(**RED).log + "\n##[warning]Attempt 1 failed.\n" + dotted().log
    for _ in range(4):
        repo.run(Job("linux", log=absorbed), sha=repo.push())

    assert "It has never turned CI red" in repo.issue_for("test_dot").body
    assert not repo.pulls
