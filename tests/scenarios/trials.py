"""Words for scenarios with trials. To really run one, see tests/standin/rerun_workflow.py."""

import json
from dataclasses import replace

from sqlmodel import select

from bot.model.results import Kind, Seed
from bot.model.trials import ANSWER_FILE, ARTIFACT_PREFIX, Answer, Cause, RanIn, Request
from bot.store.tables.trials import Trial
from bot.triage.signatures import signature
from tests.scenarios.story import ERROR
from tests.standin import Job, rerun_workflow


def with_workflow(repo, **config):
    """Set the repository up for trials, by default with none that nobody asked for."""
    config["rerun"] = {"rehearse": False} | config.get("rerun", {})
    repo.configure(**{"probes": {"suspects": False}} | config)
    rerun_workflow.add_to(repo.repo)
    repo.settle()
    return repo


def seeded(number):
    return (Seed("MXNET_TEST_SEED", str(number)), Seed("FLAKYBOT_SEED", str(number)))


def request_of(run):
    return Request.from_json(run.inputs["request"])


def made_up(request, shard=1, failed=0, **fields):
    """What the runner would answer, had `failed` of the shard's runs failed."""
    seeds = tuple(seeded(100 + n) for n in range(min(failed, 20)))
    command = f"FLAKYBOT_SEED=100 flakybot rerun {request.test} 1x"
    cause = Cause(signature(ERROR), "failed", failed, ERROR, "", Kind.ASSERTION, seeds, command)
    runs = request.runs_of(shard) if request.mode == "rerun" else 0
    usual = Answer(request.nonce, request.commit, shard, request.test, "pytest", seconds=45)
    usual = replace(
        usual, ran_in=RanIn(), runs=runs, failed=failed, causes=(cause,) if failed else ()
    )
    return replace(usual, **fields)


def shard_job(answer, **more):
    artifacts = {f"{ARTIFACT_PREFIX}{answer.shard}": {ANSWER_FILE: answer.to_json()}}
    return Job(f"shard {answer.shard}", artifacts=artifacts, minutes=2, **more)


def answer(repo, failed=0, **fields):
    """Finish the first waiting dispatch, with all the failures in its first shard."""
    run = repo.dispatches[0]
    request = request_of(run)
    shards = range(1, request.shards + 1)
    repo.world.skip(minutes=2)
    labels = tuple(json.loads(run.inputs["runs-on"]))
    answers = (made_up(request, n, failed * (n == 1), **fields) for n in shards)
    run.finish(*(shard_job(made, labels=labels) for made in answers))
    repo.settle()
    return request


def trials(repo):
    with repo.bot.db.read() as session:
        return list(session.exec(select(Trial).order_by(Trial.id)))
