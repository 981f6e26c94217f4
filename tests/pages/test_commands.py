"""Each command that a surface offers is run in a fresh clone, in each state of a test's life."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from bot.model.trials import Cause
from tests.pages.visiting import html_of, json_of, path_of
from tests.scenarios.real_project import BUGGY, CONFIG, LUCKY, TESTS, UNLUCKY, RealProject
from tests.scenarios.trials import answer

FILE, NAME = "tests/test_bill.py", "test_shares_add_up"
FLAKE, BREAKAGE = r"assert \d+ == \d+", "NameError"
TOP = Path(__file__).parents[2]


def commands_in(post):
    """Those in shell blocks, in the brief, and any `flakybot diagnose` in a sentence."""
    forms = r"```sh\n(.*?)\n```|This command makes it fail:\n +(.*?)\n|`(flakybot diagnose .*?)`"
    return {"".join(parts) for parts in re.findall(forms, post.body, re.S)}


class Reader:
    """Runs what is offered. A command is run once for each state of the code."""

    def __init__(self, shop, folder):
        self.shop, self.folder, self.results = shop, folder, {}

    def offered(self):
        shop, path = self.shop, path_of(self.shop, NAME)
        page = html_of(shop.world, f"/r{path}")
        posts = [one for one in shop.accusations if one.state == "open"]
        if shop.state_of(NAME) != "broken":  # old pull requests and replies still tell of the flake
            posts += [*shop.accusations[:1], *shop.accusations[0].comments, *shop.bot_pulls]
        commands = {command for post in posts for command in commands_in(post)}
        commands |= {block.text for block in page.find_class("command")}
        commands.add(json_of(shop, f"{path}/failures")["failures"][0]["reproduce"])
        assert posts
        return sorted(command for command in commands if not command.startswith("@"))

    def run(self, command, at=None):
        key = (command, at, self.shop.read(FILE), self.shop.read("bill.py"))
        if key not in self.results:
            clone = self.folder / f"clone-{len(self.results)}"
            self.shop.checkout(at or self.shop.head, clone)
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
                self.sees_it_fail(command, error)

    def sees_it_fail(self, command, error, at=None):
        code, output = self.run(command, at)
        expected = (0, "seed") if "flakybot diagnose" in command else (1, error)
        assert code == expected[0] and re.search(expected[1], output), (command, output)


@pytest.mark.slow
def test_every_command_fails_with_the_error_at_hand_in_every_state(world, tmp_path):
    shop = RealProject(world)
    reader = Reader(shop, tmp_path)
    shop.flake()
    [issue] = shop.accusations
    reply = shop.say(issue, "@flakybot rerun 20x")
    shop.probe()
    assert commands_in(reply), reply.body
    reader.sees("flaky", FLAKE)

    shop.say(issue, "@flakybot disable")
    reader.sees("disabling", FLAKE)

    shop.merge(shop.bot_pulls[-1])
    assert "uv tool install" in issue.body
    reader.sees("disabled", FLAKE)
    shop.probe()
    reply = shop.say(issue, "@flakybot diagnose")
    shop.probe()
    assert commands_in(reply) and "This command makes it fail" in issue.body
    reader.sees("disabled", FLAKE)

    shop.say(issue, "@flakybot enable")
    reader.sees("enabling", FLAKE)
    shop.merge(shop.bot_pulls[-1])
    reader.sees("watching", FLAKE)

    for number in range(3):
        shop.push({"bill.py": BUGGY.replace("[cents", "[cent"), "NEWS": str(number)})
        shop.build(LUCKY)
    reader.sees("broken", BREAKAGE)

    shop.merge_fix(issue, shop.fix)
    shop.build(UNLUCKY)
    assert shop.state_of(NAME) == "fixed"
    for command in reader.offered():
        if "git checkout" in command:
            reader.sees_it_fail(command, FLAKE)
        elif "flakybot diagnose" not in command:  # which would search until its time is up
            code, output = reader.run(command)
            assert code == 0 and re.search(r"1 passed|\b0 of \d+", output), (command, output)


@pytest.mark.slow
def test_the_commands_of_a_pull_request_s_comment_fail_on_its_branch(world, tmp_path):
    shop = RealProject(world, config=CONFIG | {"verify": {"pull_requests": True}})
    shop.build()
    pull = shop.open_pull({"tests/test_tip.py": TESTS.replace(NAME, "test_tip")})
    shop.retry(shop.run(shop.job(pull.head, UNLUCKY), pull=pull), shop.job(pull.head, LUCKY))
    shop.probe()

    [comment] = pull.comments
    commands = commands_in(comment)
    assert {command.split()[1] for command in commands} == {"diagnose", "rerun"}
    for command in commands:
        Reader(shop, tmp_path / command.split()[1]).sees_it_fail(command, FLAKE, at=pull.head)


@pytest.mark.slow
def test_a_reply_s_plain_pytest_command_still_fails_after_a_skip(world, tmp_path):
    shop = RealProject(world)
    shop.flake()
    [issue] = shop.accusations
    reply = shop.say(issue, "@flakybot rerun 20x")
    plain = Cause("assertion", "failed", 1, reproduce=f"MXNET_TEST_SEED=1 pytest {FILE}::{NAME}")
    answer(shop, failed=1, causes=(plain,))

    shop.say(issue, "@flakybot disable")
    shop.merge(shop.bot_pulls[-1])

    [command] = commands_in(reply)
    Reader(shop, tmp_path).sees_it_fail(command, FLAKE)


@pytest.mark.slow
def test_under_a_person_s_skip_the_command_goes_back_to_where_it_failed(world, tmp_path):
    shop = RealProject(world, probes=False)
    shop.retry(run := shop.build(UNLUCKY), shop.job(run.sha, LUCKY))
    [issue] = shop.accusations
    marker = f'@pytest.mark.skip(reason="flaky, see {issue.html_url}")\ndef {NAME}'
    shop.push({FILE: "import pytest\n" + TESTS.replace(f"def {NAME}", marker)})

    Reader(shop, tmp_path).sees("disabled", FLAKE, but="flakybot diagnose")
    assert "take that off first" in html_of(world, f"/r{path_of(shop, NAME)}").text_content()
