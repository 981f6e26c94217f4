"""A flake's whole life where Jenkins runs both CI and the trials, from a nose console on."""

import pytest

from bot.jobs.trials.plan import has_failed
from bot.markers.hunks import file_patch
from bot.model.trials import ANSWER_FILE, Request
from bot.shipped import shipped
from tests import fallout
from tests.jenkins import Jenkins, Stage
from tests.jenkins.jenkinsfile import as_exported
from tests.recorded import origins
from tests.scenarios.fixing import fix_answer, fix_of
from tests.scenarios.skipping import bot_pulls, merge, source
from tests.scenarios.story import Story
from tests.scenarios.trials import made_up, trials

FILE = "tests/python/gpu/test_operator_gpu.py"
SOURCE = """import os
import unittest


def test_countsketch():
    assert int(os.environ["MXNET_TEST_SEED"]) % 3, "the sketch is too far off"
"""
FIXED = ("% 3,", ">= 0,")
SEEDED = "[INFO] Setting test np/mx/python random seeds, use MXNET_TEST_SEED={} to reproduce."
ENDING = "\n" + "-" * 70 + "\nRan {} tests in 1.0s\n\n{}\n"
GREEN = (
    "test_operator_gpu.test_abs ... ok\ntest_operator_gpu.test_countsketch ... ok\n"
    + ENDING.format(2, "OK")
)
RED = "\n".join(
    [
        "test_operator_gpu.test_abs ... ok",
        f"test_operator_gpu.test_countsketch ... {SEEDED.format(300)}",
        "FAIL",
        *(f"test_operator_gpu.test_layer_{n} ... {SEEDED.format(n)}\nERROR" for n in range(8)),
        "test_operator_gpu.test_sum ... run.sh: line 9:  7 Aborted  (core dumped) nosetests -v",
    ]
)


class JenkinsShop(Story):
    def __init__(self, world, jenkins):
        super().__init__(world, files={FILE: SOURCE})
        world.configure(jenkins=jenkins.setting)
        reruns = jenkins.pipeline("flakybot-rerun", shipped("Jenkinsfile").read_text())
        vars(self).update(jenkins=jenkins, main=jenkins.multibranch("unix").branch("main"))
        jenkins.labels["gpu-1"] = ["gpu"]
        self.configure(
            rerun={"jenkins_job": reruns.url, "jobs": 1},
            disable={"after_flakes": 2},
            probes={"suspects": False},
            fixed={"passes": 2},
            green_runs=30,
        )

    def build(self, log, **facts):
        self.world.skip(minutes=30)
        stage = Stage("GPU", log, node="gpu-1", failed=log != GREEN)
        build = self.main.ran(self.head, stages=[stage], **facts)
        self.status(self.head, "error" if stage.failed else "success", target_url=build.display_url)
        self.settle()
        return build

    def flake(self, log):
        self.push()
        self.build(GREEN, cause=f"Rebuilt #{self.build(log).number}")

    def make_up_answer(self, failed=0, fields=None, **facts):
        [item] = self.jenkins.waiting
        request = Request.from_json(as_exported(item.parameters["REQUEST"]))
        answer = made_up(request, failed=failed, **fields or {}).to_json()
        build = item.start(artifacts={f"1/{ANSWER_FILE}": answer}, **facts)
        self.wait(minutes=10)
        return build

    def really_run(self, folder):
        [item] = self.jenkins.waiting
        item.run(self.git.folder, folder)
        self.wait(minutes=10)


@pytest.fixture
def shop(world):
    with Jenkins(credentials="flakybot:api-token", now=lambda: world.now) as jenkins:
        yield JenkinsShop(world, jenkins)


def test_a_fix_that_jenkins_proves_is_proposed(shop):
    shop.flake(RED)
    reply, fixed = shop.say(shop.accusations[0], "@flakybot fix"), SOURCE.replace(*FIXED)
    patch = file_patch(FILE, SOURCE.encode(), fixed.encode())

    shop.make_up_answer(fields=fix_answer(fix_of(patch=(patch,))))

    assert "is proven" in reply.body
    assert source(shop, FILE, bot_pulls(shop)[0].head) == fixed


@pytest.mark.slow
@pytest.mark.parametrize("red", [RED, fallout.nose_log()], ids=["alone", "with fallout"])
def test_a_flakes_whole_life_on_jenkins(shop, red, tmp_path):
    shop.flake(red)
    [issue] = shop.accusations
    assert issue.title == "Flaky test: test_countsketch"

    reply = shop.say(issue, "@flakybot rerun 40x")
    assert shop.jenkins.waiting[0].parameters["RUNS_ON"] == "gpu"
    shop.really_run(tmp_path / "rerun")
    assert "of 40 runs**" in reply.body and "earlier failures still fail" in reply.body, reply.body

    shop.flake(red)
    merge(shop, bot_pulls(shop)[0])
    assert "skip(" in source(shop, FILE) and "Disabled test" in issue.labels
    shop.really_run(tmp_path / "probe")
    assert has_failed(trials(shop)[-1])

    shop.push({FILE: source(shop, FILE).replace(*FIXED)}, "Mend the sketch")
    for _ in range(3):
        assert len(bot_pulls(shop)) == 1
        shop.wait(days=1)
        shop.make_up_answer()
    merge(shop, bot_pulls(shop)[1])
    assert source(shop, FILE) == SOURCE.replace(*FIXED)

    for _ in range(2):
        shop.build(GREEN)
    shop.world.skip(days=14)
    shop.wait(days=1)
    assert issue.state == "closed"

    shop.flake(red)
    assert shop.accusations == [issue] and issue.state == "open"


def test_a_trials_build_is_no_ci_run(shop):
    talk = shop.open_issue("Is it flaky?", "")
    reply = shop.say(talk, "@flakybot rerun test_countsketch")
    build = shop.make_up_answer(stages=[Stage("shard 1", RED, failed=True)])
    shop.status(shop.head, "error", target_url=build.url, description=shop.head)
    shop.settle()
    assert "0 of 100 runs" in reply.body and build.url in reply.body
    assert origins(shop.world) == []
    assert not any("consoleText" in request.path for request in shop.jenkins.seen)


def test_each_way_of_getting_no_result_from_jenkins(shop):
    talk, jenkins = shop.open_issue("Is it flaky?", ""), shop.jenkins

    def ask(then=lambda item: None, minutes=10):
        reply = shop.say(talk, "@flakybot rerun test_countsketch")
        for item in jenkins.waiting:
            then(item)
        shop.wait(minutes=minutes)
        return reply.body

    assert "cancelled" in ask(lambda item: setattr(item, "cancelled", True))
    assert "cancelled" in ask(lambda item: item.start(result="ABORTED"))
    assert "ended without a result" in ask(lambda item: item.start(result="FAILURE"))
    assert "never reported" in ask(lambda item: item.start(result=None), minutes=240)
    del jenkins.jobs["flakybot-rerun",]
    assert "answered 404" in ask()
    shop.world.configure(jenkins={})
    assert "FLAKYBOT_JENKINS" in ask()
