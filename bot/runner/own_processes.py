"""Call one of flakybot's functions in a second Python, such as after this one is killed."""

import json
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_CALL = """import importlib, json, sys
sys.path[:] = json.loads(sys.argv[1])
getattr(importlib.import_module(sys.argv[2]), sys.argv[3])(*sys.argv[4:])
"""

Action = Callable[[], object]


def calling(function: Callable[..., object], *arguments: str) -> list[str]:
    """Return the arguments with which a Python calls this function, whatever its folder holds."""
    names = function.__module__, function.__name__
    return ["-I", "-c", _CALL, json.dumps(sys.path), *names, *arguments]


@contextmanager
def guarded(folder: Path) -> Iterator[Callable[[Action | None], None]]:
    """Yield a way to set the action that is taken if this process is killed inside the block.

    The action must be one that can be pickled. It is taken in `folder`.
    """
    command = [sys.executable, *calling(_guard)]
    with subprocess.Popen(
        command, cwd=folder, stdin=subprocess.PIPE, start_new_session=True
    ) as guard:

        def if_killed(action: Action | None) -> None:
            assert guard.stdin
            pickle.dump(action and pickle.dumps(action), guard.stdin)
            guard.stdin.flush()

        try:
            yield if_killed
        finally:
            if_killed(None)


def _guard() -> None:
    """Wait until standard input closes, and take the last action that came in whole."""
    action = None
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            action = pickle.load(sys.stdin.buffer)
    if action:
        pickle.loads(action)()
