"""Take flakybot's skip marker off a test for the length of a command."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bot.errors import BadInput
from bot.markers.editing import enable, inspect
from bot.markers.reasons import SIGNATURE
from bot.markers.tree import WorkingTree
from bot.markers.values import Edit, Target
from bot.runner import typed_names
from bot.runner.temporary_edits import TemporaryEdits, temporary_edits


@contextmanager
def unskipped(folder: Path, test: str) -> Iterator[bool]:
    """Yield whether the test had a marker."""
    with temporary_edits(folder) as edits:
        yield unskip(edits, test)


def unskip(edits: TemporaryEdits, test: str) -> bool:
    """Lift the test's marker, and return whether it had one. A person's skip is left alone."""
    tree = WorkingTree(edits.folder)
    if edit := _lifting(tree, Target(typed_names.tidy(test))):
        edits.change({path: tree.read(path) for path in edit.files}, edit.files)
    return bool(edit)


def _lifting(tree: WorkingTree, target: Target) -> Edit | None:
    """Return the edit that removes the marker. Only files that hold one are worth parsing."""
    words = re.findall(r"[^\W_]{3,}", typed_names.bare(target.test))
    texts = map(tree.read, tree.containing(SIGNATURE))
    if any(not words or any(word.encode() in text for word in words) for text in texts):
        with suppress(BadInput):  # the runner will say what is wrong with the name
            if (skip := inspect(tree, target).skip) and skip.ours:
                return enable(tree, target)
    return None
