"""Use git to find the tests that a branch adds or edits, uncommitted work included."""

import os
import shutil
import subprocess
from pathlib import Path

from bot.errors import BadInput
from bot.markers.changed_tests import ChangedTests, changed_tests
from bot.markers.files import Files
from bot.markers.tree import WorkingTree

# The branch that a pull request goes into, on Actions, GitLab, Jenkins and Buildkite.
_TARGETS = (
    "GITHUB_BASE_REF",
    "CI_MERGE_REQUEST_TARGET_BRANCH_NAME",
    "CHANGE_TARGET",
    "BUILDKITE_PULL_REQUEST_BASE_BRANCH",
)
_USUAL = ("upstream/HEAD", "origin/HEAD", "origin/main", "origin/master", "main", "master")
_FETCH = "In CI, fetch the history too: actions/checkout needs fetch-depth: 0"


def base_of(folder: Path, given: str | None) -> str:
    if not shutil.which("git"):
        raise BadInput("cannot start git: it is not on the path")
    if git(folder, "rev-parse", "--verify", "HEAD") is None:
        raise BadInput("this folder is not in a git checkout that has a commit")
    target = next(filter(None, map(os.environ.get, _TARGETS)), "")
    names = [given] if given is not None else [f"origin/{target}", target] if target else _USUAL
    for name in names:
        if git(folder, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}"):
            return name
    if given is None and not target:
        raise BadInput(f"there is no default branch to compare with; give --base. {_FETCH}")
    raise BadInput(f"git knows no branch or commit {names[0]!r}. {_FETCH}")


def changed_since(folder: Path, base: str) -> ChangedTests:
    """Return the tests under `folder` that were added or edited since the branch left `base`."""
    if not (left_at := (git(folder, "merge-base", "HEAD", base) or b"").decode().strip()):
        raise BadInput(f"this branch shares no history with {base}. {_FETCH}")
    edited = git(folder, "diff", "-z", "--name-only", "--no-renames", "--relative", left_at, "--")
    new = git(folder, "ls-files", "-z", "--others", "--exclude-standard")
    if edited is None or new is None:
        raise BadInput(f"git could not compare this checkout with {base}")
    return changed_tests(
        Files(WorkingTree(folder)),
        sorted(map(os.fsdecode, filter(None, (edited + new).split(b"\0")))),
        lambda path: git(folder, "cat-file", "blob", f"{left_at}:./{path}") or b"",
    )


def git(folder: Path, *words: str) -> bytes | None:
    """Return what a git command prints, or None if it fails or there is no git."""
    # In a container the checkout often belongs to another user, which git would refuse.
    trusted = ["-c", "safe.directory=*"] * bool(os.environ.get("FLAKYBOT_REQUEST"))
    try:
        done = subprocess.run(["git", *trusted, *words], cwd=folder, capture_output=True)
    except OSError:
        return None
    return None if done.returncode else done.stdout
