"""Run a coding agent's command in the checkout, and take what it changed as a patch."""

import math
import os
import shutil
import signal
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bot.runner.fixing.checkout import Checkout
from bot.runner.fixing.patches import UNPATCHED, Patch
from bot.runner.fixing.snapshots import Snapshot

SHELL = ["cmd", "/c"] if sys.platform == "win32" else ["sh", "-c"]


@dataclass(frozen=True)
class Work:
    patch: Patch  # already undone
    code: int | None  # of the command's exit; None if its time ran out
    undone: list[str]  # files in which it takes back somebody's uncommitted work


class Agent:
    def __init__(self, command: str, checkout: Checkout) -> None:
        self._command, self._checkout = command, checkout
        self._attempts = 0
        self._kept = Path(tempfile.mkdtemp(prefix="flakybot-fix-"))

    def work(self, brief: str, seconds: float = math.inf) -> Work:
        """Give it the brief on standard input. What it prints goes to standard error."""
        checkout, processes = self._checkout, self._checkout.processes
        checkout.use(UNPATCHED)
        checkout.close()
        self._attempts += 1
        aside = self._kept / f"attempt-{self._attempts}"
        snapshot = Snapshot(checkout.setup.folder.resolve(), self._kept / "snapshot")
        (file := processes.scratch() / "brief").write_text(brief, encoding="utf-8")
        checkout.edits.if_killed(partial(_after_a_kill, None, snapshot, aside))
        try:
            with file.open("rb") as stdin:
                words, streams = [*SHELL, self._command], {"stdin": stdin, "stdout": 2}
                child = processes.start(words, checkout.setup.folder, os.environ, **streams)
            checkout.edits.if_killed(partial(_after_a_kill, child.process.pid, snapshot, aside))
            child.allow(seconds)
            code = child.process.wait()
            processes.end(child)
        finally:
            patch = snapshot.roll_back(aside)
            checkout.edits.if_killed()
            shutil.rmtree(snapshot.store, ignore_errors=True)
        processes.check()
        patch, undone = snapshot.without_reverts(patch)
        return Work(patch, None if child.timed_out else code, undone)

    def close(self) -> Path | None:
        """Return the folder that holds each changed file, before and after, if there is any."""
        with suppress(OSError):
            self._kept.rmdir()
        return self._kept if self._kept.exists() else None


def _after_a_kill(group: int | None, snapshot: Snapshot, aside: Path) -> None:
    with suppress(OSError, AttributeError):
        if group:
            os.killpg(group, signal.SIGKILL)
    snapshot.roll_back(aside)
    shutil.rmtree(snapshot.store, ignore_errors=True)
    print(f"flakybot: the command's changes were undone, and are kept in {aside}", file=sys.stderr)
