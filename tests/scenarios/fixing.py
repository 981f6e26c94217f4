"""Words for scenarios about fixes, with answers that are made up."""

from dataclasses import replace

from bot.markers.hunks import file_patch
from bot.model.diagnoses import Explanation, FlakeCause, Trigger, Weakness
from bot.model.fixes import Checked, Fix, Proof, ProofPart
from bot.triage.signatures import signature
from tests.scenarios.skipping import TEST, bot_pulls
from tests.scenarios.story import ERROR, FILE, SOURCE
from tests.scenarios.trials import answer, with_workflow

TRIGGER = Trigger(FlakeCause.FILE_ORDER, signature(ERROR), changes=("listing=reversed",))
COMMAND = f"flakybot rerun {TEST} 5x --force listing=reversed"
FOUND = Weakness(TRIGGER, 10, 10, 0, 20, True, (f"{FILE}:6",), message=ERROR, reproduce=COMMAND)
PROOF = Proof(tuple(Checked(part, True) for part in ProofPart), 10, 10, 0, 20)


def mended(text=SOURCE, test=TEST):
    return text.replace(f"def {test}():\n", f"def {test}():\n    names.sort()\n")


def fix_of(text=SOURCE, test=TEST, **fields):
    patch = file_patch(FILE, text.encode(), mended(text, test).encode())
    return replace(Fix(FOUND, "The listing is now sorted.", PROOF, (patch,)), **fields)


def fix_answer(fix):
    return {"runs": 0, "explanation": Explanation(FOUND), "fix": fix}


def fix_pulls(repo):
    return [pull for pull in bot_pulls(repo) if pull.branch.startswith("flakybot/fix-")]


def ask(repo, issue, fix=None, test=""):
    """Comment `fix`, answer its trial, and return the reply."""
    reply = repo.say(issue, f"@flakybot fix {test}")
    answer(repo, **fix_answer(fix or fix_of()))
    return reply


def offered(repo, **config):
    """The issue of a flake, and the pull request with its fix."""
    issue = with_workflow(repo, **config).flaky()
    ask(repo, issue)
    return issue, fix_pulls(repo)[-1]
