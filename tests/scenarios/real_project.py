"""A small project with a real flake, whose CI is real pytest on a real checkout.

shop = RealProject(world)
shop.flake()                # a red run on the default branch, and its green retry
shop.probe()                # carry out what the bot has dispatched, with the shipped workflow
shop.merge(shop.bot_pulls[-1])
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.scenarios.story import Story
from tests.standin import Job, rerun_workflow

TEST = "tests/test_bill.py::test_shares_add_up"
UNLUCKY, LUCKY = 1, 2  # seeds

BUGGY = '''def split(cents, people):
    """Each person's share of a bill."""
    return [cents // people] * people
'''
FIXED = '''def split(cents, people):
    """Each person's share of a bill."""
    share, left = divmod(cents, people)
    return [share + (person < left) for person in range(people)]
'''
TESTS = """import os
import random

from bill import split


def test_even_bill():
    assert split(900, 3) == [300, 300, 300]


def test_shares_add_up():
    seed = int(os.environ.get("MXNET_TEST_SEED") or random.randrange(2**31))
    print(f"Setting test np/mx/python random seeds, use MXNET_TEST_SEED={seed} to reproduce.")
    cents = 1000 + seed % 1000
    assert sum(split(cents, 2)) == cents
"""
FILES = {
    "bill.py": BUGGY,
    "tests/test_bill.py": TESTS,
    "pytest.ini": "[pytest]\npythonpath = .\njunit_logging = system-out\n",
    ".github/CODEOWNERS": "/tests/ @maintainer\n",
}
# A second flake, which a rule can fix: the test takes the order of a set for granted.
BACKWARDS = 4  # a seed that fails it, and not the first
PAYERS_FILE = "tests/test_payers.py"
PAYERS = {
    "payers.py": """def payers(payments):
    return {name for name, cents in payments if cents}
""",
    PAYERS_FILE: """from payers import payers


def test_each_payer_is_named_once():
    payments = [("Ada", 300), ("Bob", 200), ("Ada", 100), ("Eve", 0)]
    assert list(payers(payments)) == ["Ada", "Bob"]
""",
}
CONFIG = {"green_runs": 60, "fixed": {"passes": 2}, "probes": {"suspects": False}}


class RealProject(Story):
    files = FILES
    fix = {"bill.py": FIXED}  # noqa: RUF012
    steps = rerun_workflow.QUICK

    def __init__(self, world, name="acme/bill", config=CONFIG, probes=True):
        super().__init__(world, name, self.files)
        self.configure(**config | {"rerun": {"rehearse": False, **config.get("rerun", {})}})
        if probes:
            rerun_workflow.add_to(self.repo)
            self.settle()

    @property
    def bot_pulls(self):
        return [pull for pull in self.pulls if pull.author == self.github.bot]

    def job(self, ref, seed, report=True):
        """The job that running the suite at `ref` makes. With no `report`, it has only its log."""
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name, "checkout")
            self.checkout(ref, folder)
            done = subprocess.run(
                [sys.executable, "-m", "pytest", "-v", "--junitxml=junit.xml"],
                cwd=folder,
                env=os.environ
                | dict.fromkeys(("MXNET_TEST_SEED", "PYTHONHASHSEED"), str(seed))
                | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
                capture_output=True,
                text=True,
            )
            artifacts = {"junit": {"junit.xml": (folder / "junit.xml").read_text()}}
        conclusion = "failure" if done.returncode else "success"
        return Job("linux", conclusion, log=done.stdout, artifacts=artifacts if report else {})

    def build(self, seed=LUCKY, branch=None, report=True):
        """One CI run of a branch, by default the default one."""
        job = self.job(branch or self.head, seed, report)
        return self.run(job, **({"branch": branch} if branch else {}))

    def flake(self, branch=None, seed=UNLUCKY):
        run = self.build(seed, branch)
        return self.retry(run, self.job(run.sha, LUCKY))

    def probe(self):
        """Run whatever the bot has dispatched, until it asks for no more."""
        while self.dispatches:
            self.dispatches[0].execute(instead=self.steps)
            self.settle()

    def offer_fix(self, issue):
        pull = self.open_pull(self.fix, "Share out the odd cents", f"For #{issue.number}")
        self.settle()
        return pull

    def merge(self, pull):
        self.world.skip(minutes=30)
        sha = pull.merge()
        self.settle()
        return sha
