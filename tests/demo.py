"""`make demo`: a flaky test's whole life, against the real server and a stand-in for GitHub.

CI is real pytest on real checkouts, and reruns go through the shipped workflow's own steps.
Only the clock is not real: days pass in an instant. With --exit, it does not wait at the end.
"""

import difflib
import os
import re
import signal
import subprocess
import sys
import tempfile
import textwrap
from datetime import timedelta
from pathlib import Path

from rich.console import Console
from rich.markdown import Markdown
from rich.panel import Panel

from tests.chaos.deployment import Deployment
from tests.scenarios.real_project import (
    BACKWARDS,
    BUGGY,
    CONFIG,
    PAYERS,
    PAYERS_FILE,
    UNLUCKY,
    RealProject,
)

console = Console(highlight=False, width=min(Console().width, 110))


class Stage:
    """A deployment of real processes, with the words that a story needs of its world."""

    bot = None

    def __init__(self, deployment):
        self.deployment, self.github = deployment, deployment.github

    def skip(self, **length):
        self.deployment.move_clock(timedelta(**length))

    def settle(self):
        self.deployment.settle(self.github.deliver)

    def wait(self, **length):
        self.skip(**length)
        self.deployment.tick()
        self.settle()


def tell(text):
    console.print(f"\n[bold cyan]▶ {text}")


def note(text):
    console.print(textwrap.indent(text, "  "), markup=False, soft_wrap=True)


def show(title, body):
    body = re.sub(r"<!--.*?-->|</?sub>", "", body)
    body = re.sub(r"<details>.*?</details>", "*(a folded section)*", body, flags=re.DOTALL)
    body = re.sub(r"```mermaid.*?```", "*(a trend chart)*", body, flags=re.DOTALL)
    console.print(Panel(Markdown(body), title=title, title_align="left"))


def show_latest(issue):
    show(f"#{issue.number} is {issue.state}; flakybot comments", issue.comments[-1].body)


def flake_and_measure(shop, folder):
    tell("CI fails on main, and passes when someone re-runs it.")
    for _ in range(3):
        shop.build()
    shop.flake()
    [issue] = shop.accusations
    show(f"#{issue.number} {issue.title} ({', '.join(issue.labels)})", issue.body)

    tell("A maintainer comments `@flakybot rerun test_shares_add_up 100x`.")
    reply = shop.say(issue, "@flakybot rerun test_shares_add_up 100x")
    shop.probe()
    show("flakybot's reply, once the workflow has run", reply.body)

    tell("They paste its command into a checkout.")
    command = re.search(r"```sh\n(.*)", reply.body)[1]
    shop.checkout("main", folder / "laptop")
    done = subprocess.run(command, shell=True, cwd=folder / "laptop", capture_output=True)
    note(f"$ {command}\n{done.stdout.decode().strip()}")
    assert done.returncode == 1, "the seed did not reproduce the failure"
    return issue


def skip_and_fix(shop, issue):
    tell("It flakes twice more, so flakybot proposes a skip, which a maintainer merges.")
    for _ in range(2):
        shop.push()
        shop.flake()
    [skip] = shop.bot_pulls
    show(f"#{skip.number} {skip.title}", skip.body)
    shop.merge(skip)

    def probe():
        shop.probe()
        note(re.search(r"[\d,]+ of [\d,]+ green[^.]*", issue.body.replace("**", ""))[0])

    tell("flakybot probes the skipped test. It still fails.")
    probe()

    tell("A fix lands, and the daily probes turn green.")
    shop.merge(shop.offer_fix(issue))
    for _ in range(2):
        shop.wait(days=1)
        probe()
    shop.wait(days=1)
    shop.probe()
    _, unskip = shop.bot_pulls
    show(f"#{unskip.number} {unskip.title}", unskip.body)
    shop.merge(unskip)


def close_and_reopen(shop, issue):
    tell("That is merged too, and real CI stays green for two weeks.")
    for _ in range(2):
        shop.build(UNLUCKY)
        shop.wait(days=7, hours=1)
    assert issue.state == "closed"
    show_latest(issue)

    tell("A branch from before the fix flakes. Nothing happens.")
    shop.flake(branch="old")
    assert issue.state == "closed"
    note(f"#{issue.number} is still closed.")

    tell("Someone brings the bug back, and the test flakes on main.")
    shop.push({"bill.py": BUGGY}, "Simplify split")
    shop.flake()
    assert (issue.state, shop.accusations) == ("open", [issue])
    show_latest(issue)


def digest(shop):
    tell("The next weekly digest goes out.")
    shop.wait(days=7)
    [status] = [issue for issue in shop.issues if issue not in shop.accusations]
    show(f"#{status.number} {status.title}", status.comments[-1].body)


def fix_by_rule(shop):
    tell("Another test flakes, and a maintainer comments `@flakybot fix`.")
    shop.configure(**CONFIG, rerun={"rehearse": False, "minutes": 2})
    shop.push(PAYERS, "Name the payers")
    shop.flake(seed=BACKWARDS)
    issue = shop.accusations[-1]
    shop.say(issue, "@flakybot fix")
    note("In CI, flakybot diagnoses the test, writes a patch by rule, and proves it.")
    shop.probe()
    fix = shop.bot_pulls[-1]
    show(f"#{fix.number} {fix.title}", fix.body)

    tell("They read the patch, and merge it.")
    shop.merge(fix)
    versions = (text.splitlines() for text in (PAYERS[PAYERS_FILE], shop.read(PAYERS_FILE)))
    note("\n".join(difflib.unified_diff(*versions, PAYERS_FILE, PAYERS_FILE, lineterm="")))
    assert (issue.state, shop.build(BACKWARDS).conclusion) == ("closed", "success")
    note(f"\n#{issue.number} is closed, and CI passes with the seed that failed.")


def main():
    # The shipped workflow's steps and the pasted command need `python`, `flakybot` and pytest.
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with tempfile.TemporaryDirectory() as name:
        deployment = Deployment(Path(name))
        url = deployment.github.hook_url.removesuffix("/webhook")
        deployment.env["FLAKYBOT_PUBLIC_URL"] = url
        tell("Starting `flakybot serve`, two workers, and a stand-in for GitHub.")
        with deployment:
            shop = RealProject(Stage(deployment))
            shop.branch("old")
            issue = flake_and_measure(shop, Path(name))
            skip_and_fix(shop, issue)
            close_and_reopen(shop, issue)
            digest(shop)
            fix_by_rule(shop)
            tell("Done. Have a look:")
            note(f"flakybot's pages: {url}/r/{shop.full_name}")
            note(f"the stand-in's issues: {shop.html_url}/issues")
            if "--exit" not in sys.argv:
                note("Ctrl-C stops both.")
                try:
                    signal.pause()
                except KeyboardInterrupt:
                    print()


if __name__ == "__main__":
    main()
