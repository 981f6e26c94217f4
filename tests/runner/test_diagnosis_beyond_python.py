"""A diagnosis forces failures in Go and under Node's runners, and stalls any process."""

import json

import pytest

from bot.model.diagnoses import FlakeCause
from bot.model.results import Seed
from bot.runner.diagnosis.control import find_control
from bot.runner.diagnosis.lab import Lab
from bot.runner.diagnosis.timing import _many_runs
from bot.runner.forced_runs import run_forced
from bot.runner.values import RunPlan
from bot.templates import weaknesses
from tests.runner.test_diagnosis import first_finding
from tests.toolchains import link_node_modules, need

pytestmark = pytest.mark.slow

HEADS = {
    "jest": "",
    "vitest": 'import { test } from "vitest";',
    "mocha": "const test = it;",
    "node": 'const { test } = require("node:test");',
}


def ready(driver, cause):
    lab = Lab(driver)
    assert find_control(lab) is True
    lab.trying = FlakeCause(cause)
    return lab


def go_driver(project, body, head="", **how):
    need("go")
    project.write("module shop\ngo 1.18\n", "go.mod")
    imports = 'import ("runtime"; "testing"; "time")\nvar n, _, _ = 0, time.Now, runtime.GC'
    source = f"{head}package shop\n{imports}\nfunc TestIt(t *testing.T) {{\n{body}\n}}\n"
    return project.write(source, "it_test.go").driver("TestIt", diagnosing=True, **how)


@pytest.mark.parametrize(
    ("cause", "body", "change"),
    [
        ("repeat", "if n++; n > 1 { t.Fatal(n) }", "times=2"),
        (
            "timing",
            "done := make(chan bool); go func() { n++; done <- true }(); n++; <-done",
            "race=on",
        ),
    ],
)
def test_go(project, cause, body, change):
    found = first_finding(ready(go_driver(project, body), cause))

    assert found.trigger.changes == (change,) and project.shell(found.reproduce).returncode == 1


def test_a_goroutine_is_paused_in_a_build_with_the_flags_of_the_projects_command(project):
    body = """done := make(chan bool, 1)
        go func() {
            done <- true
        }()
        select { case <-done: case <-time.After(200 * time.Millisecond): t.Fatal("late") }"""
    driver = go_driver(project, body, "//go:build slow\n\n", through="go test -tags slow ./...")

    found = first_finding(ready(driver, "timing"))

    assert (found.where, found.message) == (("it_test.go:9",), "late")
    assert project.shell(found.reproduce).returncode == 1
    assert [path.name for path in project.folder.glob("*.go")] == ["it_test.go"]


@pytest.mark.parametrize(
    ("needs", "cause"), [("runtime.GOMAXPROCS(0) == 8", "timing"), ("true", None)]
)
def test_a_rare_go_failure_is_timing_only_if_the_schedule_decides_it(project, needs, cause):
    body = f'if n++; n == 4 && {needs} {{ t.Fatal("rare") }}'
    lab = ready(go_driver(project, body), "timing")
    lab.driver.can_force -= {"race"}

    found = next(filter(None, _many_runs(lab, {})), None)

    assert (found and found.cause, bool(lab.leads)) == (cause, not cause)


def node_driver(project, runner, body, script=None, **how):
    need(runner)
    link_node_modules(project.folder)
    script = script or ("node --test" if runner == "node" else runner)
    project.write(json.dumps({"scripts": {"test": script}}), "package.json")
    check = "const check = (ok) => { if (!ok) throw new Error('wrong'); };"
    project.write(
        f'{HEADS[runner]}\n{check}\ntest("it", async () => {{\n{body}\n}});', "test/a.test.js"
    )
    return project.driver("test/a.test.js::it", diagnosing=True, runner=runner, **how)


@pytest.mark.parametrize("runner", HEADS)
def test_each_runner_gets_its_seed_its_clock_and_its_pauses(project, runner):
    body = """const first = Date.now(); await new Promise((done) => setTimeout(done));
        throw Error(`${Math.random()} ${new Date().getFullYear()} ${Date.now() - first >= 300}`);"""
    driver = node_driver(project, runner, body)
    changes = (
        "random=seeded",
        "clock=2031-05-05T12:00",
        "pause=test/a.test.js:4,main,0.3,before:setTimeout",
    )

    runs = [driver.run(RunPlan((Seed("FLAKYBOT_SEED", seed),), changes=changes)) for seed in "112"]

    (first, *rest), (again, *_), (other, *_) = (run.message.split() for run in runs)
    assert first == again != other and rest == ["2031", "true"]


@pytest.mark.parametrize(
    ("cause", "body", "words"),
    [
        ("seed", "check(Math.random() > 0.3);", "FLAKYBOT_SEED="),
        ("clock", "check(new Date().getDate() ===\nnew Date().getDate());", "a day ends between"),
        (
            "timing",
            """let read; require("fs").readFile(__filename, () => (read = true));
            await new Promise((done) => setTimeout(done, 200)); check(read);""",
            "test/a.test.js:",
        ),
        (
            "timing",
            """const net = require("net"); let heard;
            const server = net.createServer((socket) => socket.on("data", () => (heard = true)));
            await new Promise((done) => server.listen(0, "127.0.0.1", done));
            const client = net.connect(server.address().port, "127.0.0.1");
            await require("events").once(server, "connection"); client.write("a");
            for (let n = 0; n < 3; n++) await new Promise((done) => setImmediate(done));
            check(heard);""",
            "the call of write that test/a.test.js:8 leads to takes",
        ),
    ],
)
def test_a_cause_under_node(project, cause, body, words):
    found = first_finding(ready(node_driver(project, "mocha", body), cause))

    assert found.cause == cause and words in weaknesses.summary(found)
    assert project.shell(found.reproduce).returncode == 1


def test_the_search_for_a_polluter_loads_only_the_files_of_the_packages_script(project):
    project.write('require("fs").writeFileSync("started", "");', "test/server.js")
    project.write('it("other", () => {});', "test/b.test.js")

    driver = node_driver(
        project, "mocha", "", "mocha --no-such-flag test/*.test.js", whole_suite=True
    )

    assert driver.others() == ["test/b.test.js::other"]
    assert project.driver("other", runner="mocha").test == "test/b.test.js::other"
    assert not (project.folder / "started").exists()


def test_any_command_can_be_stopped_and_continued(project):
    script = 'trap "exit 1" CONT; n=0; while [ $n -lt 50 ]; do sleep 0.01; n=$((n + 1)); done'
    project.write("rerun:\n  command: sh check.sh {test}", ".github/flakybot.yml")
    project.write(f'[ "$1" = it ] || exit 3; {script}', "check.sh")
    driver = project.driver("it", diagnosing=True)

    outcomes = [
        run_forced(driver, RunPlan(changes=changes)).outcome for changes in [(), ("stall=1",)]
    ]

    assert outcomes == ["passed", "failed"]


def test_a_hang_names_the_time_that_it_was_given(project):
    driver = go_driver(project, "time.Sleep(time.Hour)")

    assert driver.run(RunPlan(patience=0.5)).message == "Timeout: still running after 0.5 s"
