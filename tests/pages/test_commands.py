"""Each command that a surface offers is run in a fresh clone, in each state of a test's life."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.pages.visiting import html_of, json_of, path_of
from tests.scenarios.real_project import BUGGY, LUCKY, TESTS, UNLUCKY, RealProject

FILE, NAME = "tests/test_bill.py", "test_shares_add_up"
FLAKE, BREAKAGE = r"assert \d+ == \d+", "NameError"
TOP = Path(__file__).parents[2]


class Reader:
    """Runs what is offered. A command is run once for each state of the code."""

    def __init__(self, shop, folder):
        self.shop, self.folder, self.results = shop, folder, {}

    def offered(self):
        shop, path = self.shop, path_of(self.shop, NAME)
        page = html_of(shop.world, f"/r{path}")
        posts = [one for one in shop.accusations if one.state == "open"]
        if shop.state_of(NAME) != "broken":  # a merged pull request still tells of the flake
            posts += shop.bot_pulls[:1]
        fenced = (
            re.findall(r"```sh\n(.*?)\n```|`(flakybot diagnose .*?)`", p.body, re.S) for p in posts
        )
        commands = {"".join(parts) for found in fenced for parts in found}
        commands |= {block.text for block in page.find_class("command")}
        commands.add(json_of(shop, f"{path}/failures")["failures"][0]["reproduce"])
        assert posts
        return sorted(command for command in commands if not command.startswith("@"))

    def run(self, command):
        key = (command, self.shop.read(FILE), self.shop.read("bill.py"))
        if key not in self.results:
            clone = self.folder / f"clone-{len(self.results)}"
            self.shop.checkout(self.shop.head, clone)
            done = subprocess.run(
                ["bash", "-c", command],
                cwd=clone,
                env=os.environ
                | {
                    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
                    "PYTHONPATH": str(TOP),
                    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
                },
                capture_output=True,
                text=True,
            )
            assert subprocess.run(["git", "diff", "--quiet"], cwd=clone).returncode == 0
            self.results[key] = done.returncode, done.stdout + done.stderr
        return self.results[key]

    def sees(self, state, error, but=()):
        assert self.shop.state_of(NAME) == state
        for command in self.offered():
            if not command.startswith(but):
                code, output = self.run(command)
                expected = (0, "seed") if "flakybot diagnose" in command else (1, error)
                assert code == expected[0] and re.search(expected[1], output), (command, output)


@pytest.mark.slow
def test_every_command_fails_with_the_error_at_hand_in_every_state(world, tmp_path):
    shop = RealProject(world)
    reader = Reader(shop, tmp_path)
    shop.flake()
    reader.sees("flaky", FLAKE)

    [issue] = shop.accusations
    shop.say(issue, "@flakybot disable")
    reader.sees("disabling", FLAKE)

    shop.merge(shop.bot_pulls[-1])
    assert "uv tool install" in issue.body
    reader.sees("disabled", FLAKE)
    shop.probe()
    shop.say(issue, "@flakybot diagnose")
    shop.probe()
    assert "Cause: seed" in issue.body
    reader.sees("disabled", FLAKE)

    shop.say(issue, "@flakybot enable")
    reader.sees("enabling", FLAKE)
    shop.merge(shop.bot_pulls[-1])
    reader.sees("watching", FLAKE)

    for number in range(3):
        shop.push({"bill.py": BUGGY.replace("[cents", "[cent"), "NEWS": str(number)})
        shop.build(LUCKY)
    reader.sees("broken", BREAKAGE)


@pytest.mark.slow
def test_under_a_person_s_skip_the_command_goes_back_to_where_it_failed(world, tmp_path):
    shop = RealProject(world, probes=False)
    shop.retry(run := shop.build(UNLUCKY), shop.job(run.sha, LUCKY))
    [issue] = shop.accusations
    marker = f'@pytest.mark.skip(reason="flaky, see {issue.html_url}")\ndef {NAME}'
    shop.push({FILE: "import pytest\n" + TESTS.replace(f"def {NAME}", marker)})

    Reader(shop, tmp_path).sees("disabled", FLAKE, but="flakybot diagnose")
    assert "take that off first" in html_of(world, f"/r{path_of(shop, NAME)}").text_content()
