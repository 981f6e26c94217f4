"""Take flakybot's skip marker off a test for the length of a command, and then put it back.

A second process puts it back once its standard input closes, so also if this one is killed.
"""

import json
import pickle
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bot.errors import BadInput
from bot.markers.editing import enable, inspect
from bot.markers.reasons import SIGNATURE
from bot.markers.tree import WorkingTree
from bot.markers.values import Edit, Target
from bot.runner import typed_names

_PUT_BACK = """import json, sys
sys.path[:] = json.loads(sys.argv[1])
from bot.runner.unskipping import put_back
put_back()
"""


@contextmanager
def unskipped(folder: Path, test: str) -> Iterator[bool]:
    """Yield whether the test had a marker. A skip that a person wrote is left alone."""
    tree = WorkingTree(folder)
    if not (edit := _lifting(tree, Target(typed_names.tidy(test)))):
        yield False
        return
    marked = {path: tree.read(path) for path in edit.files}
    command = [sys.executable, "-I", "-c", _PUT_BACK, json.dumps(sys.path)]
    with subprocess.Popen(
        command, cwd=folder, stdin=subprocess.PIPE, start_new_session=True
    ) as guard:
        assert guard.stdin
        pickle.dump((marked, edit.files), guard.stdin)
        guard.stdin.flush()
        tree.write(edit)
        yield True


def put_back() -> None:
    """Wait for the command's end, and restore each file that nobody has edited since."""
    marked, lifted = pickle.load(sys.stdin.buffer)
    sys.stdin.buffer.read()
    tree = WorkingTree(Path.cwd())
    for path, data in marked.items():
        try:
            if (now := tree.read(path)) == lifted[path]:
                tree.write(Edit({path: data}))
            elif now != data:
                raise BadInput(f"{path} was edited meanwhile")
        except BadInput as error:
            print(f"flakybot: the skip was not put back: {error}", file=sys.stderr)


def _lifting(tree: WorkingTree, target: Target) -> Edit | None:
    """Return the edit that removes the marker. Only files that hold one are worth parsing."""
    words = re.findall(r"[^\W_]{3,}", typed_names.bare(target.test))
    texts = map(tree.read, tree.containing(SIGNATURE))
    if any(not words or any(word.encode() in text for word in words) for text in texts):
        with suppress(BadInput):  # the runner will say what is wrong with the name
            if (skip := inspect(tree, target).skip) and skip.ours:
                return enable(tree, target)
    return None
