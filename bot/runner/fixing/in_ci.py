"""Answer the server's request for a fix by rule, or for the proof of a pull request."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from bot.errors import BadInput
from bot.markers.hunks import file_patch
from bot.model.fixes import MAX_FILES, MAX_HUNKS, MAX_LINES, Checked, Fix, Proof, ProofPart
from bot.model.sent_fields import MAX_ID
from bot.model.trials import Answer, Request
from bot.runner.branch import git
from bot.runner.diagnosis.control import find_control
from bot.runner.diagnosis.lab import Conditions
from bot.runner.fixing.checkout import Checkout
from bot.runner.fixing.fixing import DIAGNOSIS_SECONDS, fix
from bot.runner.fixing.patches import UNPATCHED, Patch
from bot.runner.fixing.proof.proving import Prover
from bot.runner.forced_runs import relocated
from bot.runner.processes import Processes
from bot.runner.repeating import sendable
from bot.runner.temporary_edits import temporary_edits
from bot.runner.unskipping import unskip
from bot.runner.values import CannotRun, Setup

FRESH_SHARE = 0.4  # of the budget, for the fresh diagnosis in a pull request's proof


def answer_fix(request: Request, answer: Answer, setup: Setup, processes: Processes) -> Answer:
    with _checkout(request, setup, processes) as checkout:
        outcome = fix(checkout, lambda lab: lab.informed_by(request))
    best, found = outcome.best, outcome.explanation.found
    result = Fix(found, sendable(outcome.why), best.proof.reworded(sendable) if best else None)
    if outcome.proven:
        result = _with_patch(result, outcome.proven.patch, setup)
    return replace(
        answer,
        test=checkout.test[:MAX_ID],
        framework=outcome.runner,
        explanation=outcome.explanation,
        fix=result,
        notes=tuple(map(sendable, outcome.notes))[:10],
    )


def answer_proof(request: Request, answer: Answer, setup: Setup, processes: Processes) -> Answer:
    """Take the checkout back to the base commit, and prove the way from there as a patch."""
    assert request.trigger
    with _checkout(request, setup, processes) as checkout:
        driver = checkout.lab(UNPATCHED).driver
        checkout.test, checkout.test_files = driver.test, {driver.test.partition("::")[0]}
        answer = replace(answer, test=driver.test[:MAX_ID], framework=driver.runner)
        checkout.close()
        try:
            patch = _back_to(request.prove_since, checkout)
            if (changes := relocated(request.trigger, setup.folder)) is None:
                raise BadInput("the line at which the trigger pauses is gone from the base branch")
            lab = checkout.lab(UNPATCHED)
        except BadInput as error:
            why = error.detail if isinstance(error, CannotRun) else error
            unknown = Checked(ProofPart.TRIGGER, None, sendable(f"It could not be checked: {why}."))
            return replace(answer, proof=Proof((unknown,)), triggered=False)
        control = lab.control if find_control(lab) is True else Conditions(request.trigger.seeds)
        seconds = min(DIAGNOSIS_SECONDS, FRESH_SHARE * processes.budget)
        prover = Prover(checkout, replace(request.trigger, changes=changes), control, seconds, True)
        proof = prover.prove(patch, past_doubts=True).reworded(sendable)
    return replace(
        answer,
        proof=proof,
        runs=proof.runs_after,
        failed=proof.failed_after,
        triggered=bool(proof.failed_before),
    )


@contextmanager
def _checkout(request: Request, setup: Setup, processes: Processes) -> Iterator[Checkout]:
    with (
        temporary_edits(setup.folder) as edits,
        closing(Checkout(request.test, setup, processes, edits)) as checkout,
    ):
        yield checkout


def _back_to(commit: str, checkout: Checkout) -> Patch:
    """Put the files of a commit on the disk, without the test's skip; return the way back."""
    folder, edits = checkout.setup.folder, checkout.edits
    if git(folder, "cat-file", "-e", commit) is None:
        git(folder, "fetch", "--quiet", "--depth=1", "--no-tags", "origin", commit)
    listed = git(folder, "diff", "-z", "--name-only", "--no-renames", commit, "HEAD")
    if listed is None:
        raise BadInput(f"git could not fetch the base commit {commit[:7]}")
    top = folder / os.fsdecode(git(folder, "rev-parse", "--show-cdup") or b"").strip()
    names = map(os.fsdecode, filter(None, listed.split(b"\0")))
    paths = {os.path.relpath(top / name, folder).replace(os.sep, "/"): name for name in names}
    paths = {path: name for path, name in paths.items() if _can_swap(folder / path)}
    after = {path: edits.read(path) for path in paths}
    base = {path: git(folder, "cat-file", "--filters", f"{commit}:{paths[path]}") for path in paths}
    edits.change(after, base)
    with suppress(BadInput):
        unskip(edits, checkout.test)
    return Patch({path: edits.read(path) for path in paths}, after)


def _can_swap(file: Path) -> bool:
    """A submodule is no file, and flakybot may be running from the archive."""
    return not file.is_dir() and file.suffix != ".pyz"


def _with_patch(result: Fix, patch: Patch, setup: Setup) -> Fix:
    prefix = os.fsdecode(git(setup.folder, "rev-parse", "--show-prefix") or b"").strip()
    files = [
        file_patch(prefix + path, patch.before[path], patch.after[path] or b"")
        for path in patch.paths
    ]
    hunks = [hunk for file in files for hunk in file.hunks]
    lines = sum(hunk.removed + len(hunk.added) for hunk in hunks)
    if len(files) > MAX_FILES or len(hunks) > MAX_HUNKS or lines > MAX_LINES:
        return replace(
            result, why="The proven patch is too large to send. Run flakybot fix by hand."
        )
    return replace(result, patch=tuple(files))
