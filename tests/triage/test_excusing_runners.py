"""With each real runner: its plain flake is excused, and nothing that comes with it."""

import shutil

import pytest

from bot.jobs.excuses.gate import means_failed_tests
from bot.model.runs import Trust
from bot.reports.limits import NotAReport
from bot.reports.merging import merge
from bot.triage.excuses import CodeChange, rule
from tests.reports.reading import read
from tests.toolchains import NODE_MODULES, link_node_modules, need, run
from tests.triage.ci import CI, again
from tests.triage.shops import EITHER, SHOPS


def play(folder, command, mode, files):
    """Returns the exit code, and the run's files by what a job may send."""
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    shutil.rmtree(folder / "out", ignore_errors=True)
    (folder / "out").mkdir()
    env = {"SHOP_MODE": mode, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = run(folder, "sh", "-c", command, env=env)
    log, xml = [done.stdout], [path.read_bytes() for path in sorted(folder.glob("out/*.xml"))]
    return done.returncode, {"log": log, "xml": xml, "both": xml + log}


def report_of(files):
    reports = []
    for file in files:
        try:
            reports.append(read(file))
        except NotAReport:
            continue
    return merge(reports) if reports else None


def ruling_on(changed, flake, green):
    """None if there is nothing to upload."""
    if not (report := report_of(changed)):
        return None
    ci = CI()
    flaked = ci.report(report_of(flake))
    ci.report(report_of(green), **again(flaked))
    known = {failure.test: [failure.signature] for failure in flaked.failures}
    assert len(known) == 1
    red = ci.report(report, pull_request=1, trust=Trust.BRANCH)
    return rule(ci.history, [red], known, CodeChange())


@pytest.mark.slow
@pytest.mark.parametrize("runner", SHOPS)
def test_only_the_plain_flake_is_excused(runner, tmp_path, request):
    shop = SHOPS[runner]
    if shop.tool != "jest-junit":
        need(shop.tool)
    elif not (NODE_MODULES / shop.tool).exists():
        pytest.skip("jest-junit is not installed; run .ci/tools")
    if "package.json" in shop.files:
        link_node_modules(tmp_path)
    request.addfinalizer(lambda: run(tmp_path, "sh", "-c", shop.clean_up))
    assert play(tmp_path, shop.build, "green", shop.files)[0] == 0
    green_code, green = play(tmp_path, shop.command, "green", {})
    code, flake = play(tmp_path, shop.command, "flake", {})
    assert green_code == 0, green["log"][0]
    sent = EITHER if flake["xml"] else ("log",)

    for way in sent:
        ruling = ruling_on(flake[way], flake[way], green[way])
        assert ruling.is_green == (way in shop.enough), (way, ruling)
        assert means_failed_tests(code, CI().report(report_of(flake[way])))

    shown = dict.fromkeys(("second", "elsewhere", "stop"), EITHER) | shop.more | {"load": EITHER}
    excused = []
    for mode, ways in shown.items():
        command = shop.stop if mode == "stop" else shop.command
        _, changed = play(tmp_path, command, mode, shop.broken if mode == "load" else {})
        for way in set(ways) & set(sent):
            if (ruling := ruling_on(changed[way], flake[way], green[way])) and ruling.is_green:
                excused.append((mode, way))
    assert excused == []
