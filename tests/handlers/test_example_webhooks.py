"""GitHub's own example payloads, through every handler and the jobs that they ask for."""

import asyncio
import json
from dataclasses import replace
from pathlib import Path

import pytest
from gidgethub.sansio import Event

from bot.github.manifest import shipped_manifest
from bot.jobs.catalog import JOBS
from handlers.events import tasks_for

EXAMPLES = Path(__file__).parents[2] / ".tools/github/webhooks.json"  # .ci/tools fetches it
pytestmark = pytest.mark.skipif(not EXAMPLES.exists(), reason="run .ci/tools to get the examples")
EVENTS = [*shipped_manifest()["default_events"], "installation", "installation_repositories"]


@pytest.fixture(scope="module")
def examples():
    return {one["name"]: one["examples"] for one in json.loads(EXAMPLES.read_bytes())}


def asked_by(name, payloads):
    events = (Event(one, event=name, delivery_id=f"{name}-{n}") for n, one in enumerate(payloads))
    return [task for event in events for task in asyncio.run(tasks_for(event))]


def test_no_example_of_any_event_is_refused(examples):
    asked = {task.job for name, payloads in examples.items() for task in asked_by(name, payloads)}

    assert {"read_workflow_run", "publish", "update_installations", "update_pull"} <= asked
    assert asked <= JOBS.keys()


@pytest.mark.parametrize("name", ["check_run", "check_suite"])
def test_of_a_check_s_events_only_its_rerun_button_asks_for_a_job(examples, name):
    heads = [one[name]["head_sha"] for one in examples[name] if one["action"] == "rerequested"]

    assert heads and [task.args["head"] for task in asked_by(name, examples[name])] == heads


@pytest.mark.parametrize("name", EVENTS)
def test_their_jobs_come_to_rest_and_write_nothing(repo, examples, name):
    """They are moved to a repository that lacks the runs, issues and commits that they name."""
    seen_as = {"seen_as": [repo.full_name, repo.installation.id]}
    payloads = json.loads(json.dumps(examples[name]))
    for one in payloads:
        if "comment" in one:
            one["comment"] |= {"body": "@flakybot status", "created_at": repo.world.now.isoformat()}
        if name == "status":
            one |= {"target_url": "http://127.0.0.1:9/job/a/1/"}
        if name == "push":
            one["ref"] = f"refs/heads/{one['repository']['default_branch']}"
    tasks = asked_by(name, payloads)
    assert tasks

    for task in tasks:
        here = replace(task, repository=repo.id, args={**task.args, **seen_as})
        repo.world.queue.put(here if task.repository else task)
    repo.settle()

    written = [one for one in repo.github.writes if one.status != 404]
    assert (repo.world.retried, written) == ([], [])
