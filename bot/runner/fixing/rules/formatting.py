"""Lay out a rule's patch with the project's formatter, if that leaves the old file as it is."""

import subprocess
from pathlib import Path

from bot.runner.fixing.patches import Patch

FORMATTERS = (("ruff", "format", "--no-cache"), ("black", "--quiet"))
SECONDS = 20


def formatted(patch: Patch, folder: Path) -> Patch:
    after = dict(patch.after)
    for path in patch.paths:
        old, new = patch.before[path], patch.after[path]
        for words in FORMATTERS if old and new else ():
            if _format(words, path, old, folder) == old:
                after[path] = _format(words, path, new, folder) or new
                break
    return Patch(patch.before, after)


def _format(words: tuple[str, ...], path: str, data: bytes | None, folder: Path) -> bytes | None:
    command = [*words, f"--stdin-filename={path}", "-"]
    try:
        done = subprocess.run(command, cwd=folder, input=data, capture_output=True, timeout=SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return None if done.returncode else done.stdout
