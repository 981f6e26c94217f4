"""Users pin `flakybot perform` in their CI, so a server and a runner of different ages must agree.

`protocol/` holds requests that the 0.1.0 server wrote, and the answers that the 0.1.0 runner gave
to them in a project of one file, `test_shop.py.txt`. Neither those files nor the limits written
out below may follow later changes to the code.
"""

import base64
import json
import re
import shutil
import zlib
from pathlib import Path

import jsonschema
import pytest

from bot.ci.jenkins.reruns import job_parameters
from bot.model import trials
from bot.model.results import Kind, Seed
from bot.model.sent_fields import MAX_ID, MAX_RUNS
from bot.model.trials import Answer, Bisected, Company, Mode, Problem, Request, workflow_inputs

FOLDER = Path(__file__).parent / "protocol"
UNLUCKY = Seed("MXNET_TEST_SEED", "77")
EARLIER = ("test_shop.py::test_clean", "test_shop::test_pollutes")
ASKED = {
    "seed": {
        "test": "test_shop.py::test_seeded",
        "framework": "pytest",
        "file": "test_shop.py",
        "runs": 5,
        "shards": 2,
        "seconds": 150.5,
        "seed": "MXNET_TEST_SEED=77",
    },
    "probe": {
        "test": "test_shop::test_skipped",
        "framework": "pytest",
        "runs": 3,
        "lift": True,
        "replay": ((UNLUCKY,), (Seed("--absent-seed", "1"),)),
    },
    "order": {"test": "test_victim", "runs": 2, "company": Company.ORDER, "earlier": EARLIER},
    "bisect": {
        "test": "test_shop.py::test_victim",
        "framework": "pytest",
        "mode": Mode.BISECT,
        "company": Company.ORDER,
        "earlier": EARLIER,
    },
    "unknown": {"test": "test_victin", "company": Company.FILE},
}


def text(most, least=0, pattern=".*", kind="string"):
    return {"type": kind, "minLength": least, "maxLength": most, "pattern": f"^(?:{pattern})$"}


def items(most, item):
    return {"type": "array", "maxItems": most, "items": item}


SEED_NAME = r"[A-Za-z_][A-Za-z0-9_]{0,99}|--?[A-Za-z][A-Za-z0-9_.-]{0,99}"
SEED_VALUE = r"-?[A-Za-z0-9_][A-Za-z0-9_:.+/=-]{0,199}"
SEED = {
    "type": "object",
    "required": ["name", "value"],
    "properties": {"name": text(102, 1, SEED_NAME), "value": text(201, 1, SEED_VALUE)},
}
# What the released runner takes. It ignores any other key.
RELEASED_REQUEST = {
    "type": "object",
    "required": ["version", "nonce", "commit", "test"],
    "properties": {
        "version": {"const": 1},
        "nonce": text(100, 1, "[A-Za-z0-9][A-Za-z0-9_.:-]*"),
        "commit": text(64, 7, "[0-9a-f]+"),
        "test": text(2000, 1),
        "framework": text(40),
        "file": text(2000, kind=["string", "null"]),
        "mode": {"enum": ["rerun", "bisect"]},
        "runs": {"type": "integer", "minimum": 0, "maximum": 10_000_000},
        "shards": {"type": "integer", "minimum": 1, "maximum": 256},
        "seconds": {"type": "number", "minimum": 1, "maximum": 604_800},
        "seed": text(300, 1, f"(?:(?:{SEED_NAME})=)?{SEED_VALUE}", ["string", "null"]),
        "replay": items(20, items(16, SEED)),
        "company": {"enum": ["alone", "order", "file"]},
        "earlier": {"type": "string"},
        "lift": {"type": "boolean"},
    },
}


def released(name, kind):
    return (FOLDER / f"{name}.{kind}.json").read_text()


def todays_request(name):
    commit = json.loads(released(name, "request"))["commit"]
    return Request(f"nonce-{name}", commit, **ASKED[name])


def as_the_released_runner_reads(request):
    assert len(request) <= 60_000
    fields = json.loads(request)
    jsonschema.validate(fields, RELEASED_REQUEST)
    assert {type(fields[name]) for name in ("version", "runs", "shards")} == {int}
    if fields["earlier"]:
        packed = base64.b64decode(fields["earlier"], validate=True)
        fields["earlier"] = json.loads(zlib.decompress(packed))
    return {name: fields[name] for name in RELEASED_REQUEST["properties"]}


def gist(answer):
    """What is the same in every run, unlike fresh seeds and times."""
    return (
        (answer.nonce, answer.shard, answer.test, answer.runs, answer.failed, answer.partial),
        (answer.problem, answer.candidates, answer.finding, answer.polluters),
        [(cause.outcome, cause.kind, cause.count) for cause in answer.causes],
        [(one.seeds, one.runs, one.failed) for one in answer.replays if one.recorded],
    )


def test_the_server_reads_released_answers():
    seed, probe, order, bisect, unknown = (Answer.from_json(released(n, "answer")) for n in ASKED)

    assert (seed.shard, seed.runs, seed.failed, seed.causes[0].kind) == (2, 2, 2, Kind.ASSERTION)
    assert seed.causes[0].message.startswith("AssertionError: unlucky seed")
    assert [UNLUCKY in seeds for seeds in seed.causes[0].seeds] == [True, True]
    assert (probe.runs, probe.failed) == (3, 0)
    assert probe.replays == (trials.Replay((UNLUCKY,), 5, 5, recorded=True),)
    assert probe.notes[0].startswith("Could not replay --absent-seed=1")
    assert [(one.failed, one.recorded) for one in order.replays] == [(5, False), (5, False)]
    assert bisect.finding is Bisected.POLLUTERS
    assert bisect.polluters == ("test_shop.py::test_pollutes",)
    assert unknown.problem is Problem.UNKNOWN
    assert unknown.candidates == ("test_shop.py::test_victim",)


@pytest.mark.parametrize("name", ASKED)
def test_no_value_of_a_released_answer_is_lost(name):
    def holds(now, then):
        if isinstance(then, dict):
            return all(holds(now[key], value) for key, value in then.items())
        if isinstance(then, list):
            return len(now) == len(then) and all(map(holds, now, then))
        return now == then

    answer = released(name, "answer")
    assert holds(json.loads(Answer.from_json(answer).to_json()), json.loads(answer))


def test_answers_are_looked_for_where_the_released_workflow_puts_them():
    assert trials.ARTIFACT_PREFIX == "flakybot-answer-"
    assert trials.ANSWER_FILE == "flakybot-answer.json"


@pytest.mark.parametrize("name", ASKED)
def test_the_runner_reads_released_requests(name):
    assert Request.from_json(released(name, "request")) == todays_request(name)


@pytest.mark.slow
@pytest.mark.parametrize("name", ASKED)
def test_the_runner_performs_released_requests(name, cli, tmp_path):
    shutil.copy(FOLDER / "test_shop.py.txt", tmp_path / "test_shop.py")
    then = Answer.from_json(released(name, "answer"))
    env = {
        "FLAKYBOT_REQUEST": released(name, "request"),
        "FLAKYBOT_SHARD": str(then.shard),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }

    done = cli("perform", "--output", "answer.json", env=env)

    assert done.returncode == 0, done.stderr
    assert gist(Answer.from_json((tmp_path / "answer.json").read_bytes())) == gist(then)


@pytest.mark.parametrize("name", ASKED)
def test_the_released_workflow_and_runner_take_what_the_server_sends(name):
    request = todays_request(name)

    inputs = workflow_inputs(request, ["self-hosted", "gpu"], "test (3.12)")

    sent = as_the_released_runner_reads(inputs.pop("request"))
    assert sent == as_the_released_runner_reads(released(name, "request"))
    # GitHub refuses a dispatch with an input that the workflow does not declare.
    assert inputs == {
        "nonce": request.nonce,
        "commit": request.commit,
        "runs-on": '["self-hosted", "gpu"]',
        "job": "test (3.12)",
        "shards": "[1, 2]" if name == "seed" else "[1]",
    }


@pytest.mark.parametrize("name", ASKED)
def test_the_released_jenkinsfile_and_runner_take_what_the_server_sends(name):
    request = todays_request(name)

    parameters = job_parameters(request, ["linux", "gpu"], "unit")

    sent = as_the_released_runner_reads(parameters.pop("REQUEST"))
    assert sent == as_the_released_runner_reads(released(name, "request"))
    assert re.fullmatch("[0-9a-f]{40,64}", parameters.pop("COMMIT"))
    assert parameters == {
        "NONCE": request.nonce,
        "RUNS_ON": "linux && gpu",
        "JOB": "unit",
        "SHARDS": "2" if name == "seed" else "1",
    }


def test_the_largest_request_is_within_the_released_limits():
    seeds = tuple(Seed(f"SEED_{n}", "1") for n in range(100))
    request = Request(
        "n" * 100,
        "a" * 64,
        "t" * MAX_ID,
        file="f" * MAX_ID,
        runs=MAX_RUNS,
        replay=(seeds,) * 100,
        earlier=tuple(f"test_{n * 7919 % 100_003}_{n**3}" for n in range(20_000)),
    )

    sent = as_the_released_runner_reads(request.to_json())

    assert (len(sent["replay"]), len(sent["replay"][0]), sent["earlier"]) == (20, 16, "")
