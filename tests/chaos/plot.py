"""Two weeks in a repository's life. Each `yield` lets the bot come to rest.

It names the time that then passes, after which the timers fire. What happens between two of them
must end the same in any order: a reply that counts runs, say, does not share a step with a run.
"""

from datetime import timedelta

import yaml

from bot.model.diagnoses import Explanation
from tests.scenarios.story import FILE, SOURCE, job
from tests.scenarios.test_triggers import FOUND
from tests.scenarios.trials import made_up, request_of, shard_job
from tests.standin import rerun_workflow

A_WHILE = timedelta(minutes=30)
NO_ANSWER = {"test_pad": "TimeoutError: no answer"}
CONFIG = {"disable": {"auto": False}, "probes": {"minutes_per_day": 0}}


def plot(github, name):
    files = {FILE: SOURCE, ".github/flakybot.yml": yaml.safe_dump(CONFIG)}
    repo = github.create_repo(name, files)
    yield A_WHILE

    def issue_for(test):
        found = [one for one in repo.issues if one.title == f"Flaky test: {test}"]
        assert len(found) == 1, f"{name} has {len(found)} issues for {test}"
        return found[0]

    runs = [repo.ci(job(fails="test_countsketch"))]
    repo.commit({"NEWS": "1"})
    runs.append(repo.ci(job("mac", fails=NO_ANSWER)))
    yield A_WHILE
    runs[0].rerun(job())
    runs[1].rerun(job("mac"))
    yield A_WHILE
    sketch, pad = issue_for("test_countsketch"), issue_for("test_pad")

    repo.commit({".github/flakybot.yml": yaml.safe_dump(CONFIG | {"check": {"jobs": ["mac"]}})})
    rerun_workflow.add_to(repo)
    yield A_WHILE
    excused = repo.open_pull({"a.txt": "a"}, "Flake")
    repo.ci(job("mac", fails=NO_ANSWER), pull=excused)
    yield A_WHILE  # its comment counts the test's runs, and the next run is one of them
    broken = repo.open_pull({"b.txt": "b"}, "Break")
    red = repo.ci(job("mac", fails="test_add"), pull=broken)
    yield A_WHILE
    checks = {one["head_sha"]: one.get("conclusion") for one in repo.check_runs}
    assert (checks[excused.head], checks[broken.head]) == ("success", "failure")
    sketch.comment("@flakybot diagnose")
    broken.comment("@flakybot retry")
    yield A_WHILE
    red.finish(job("mac", fails="test_add"))
    [trial] = repo.dispatches
    trial.finish(shard_job(made_up(request_of(trial), runs=0, explanation=Explanation(FOUND))))
    yield A_WHILE
    assert "pool.py:10" in sketch.body, "the issue does not hold the cause"

    pull = repo.open_pull({"docs.md": "Words\n"}, "Add words")
    run = repo.ci(job(fails="test_countsketch"), pull=pull)
    sketch.comment("@flakybot help")
    yield A_WHILE
    assert run.status == "queued", "the bot has not retried the flake"
    pad.comment("@flakybot disable")
    pull.comment("@flakybot status test_countsketch")
    yield A_WHILE
    run.finish(job())
    [skip] = [one for one in repo.pulls if one.author == github.bot]
    skip.merge()
    repo.open_pull({"fix.txt": "A fix\n"}, "Fix it", f"Fixes #{sketch.number}").merge()
    yield A_WHILE
    assert sketch.state == "closed"

    run = repo.ci(job(fails="test_countsketch"))
    yield A_WHILE
    run.rerun(job())
    yield A_WHILE
    assert sketch.state == "open", "the bot has not reopened the issue"

    sketch.comment("@flakybot ignore")
    pad.comment("@flakybot enable")
    yield timedelta(days=14)
    assert sketch.state == "closed", "the bot has not closed the issue"
