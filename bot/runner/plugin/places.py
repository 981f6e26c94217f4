"""Tell the project's source files from libraries, and find the project's line that made a call."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable
from os.path import isfile, realpath, relpath
from pathlib import Path
from typing import Any

_PLUGIN = str(Path(__file__).resolve().parent)
_LIBRARY = str(Path(os.__file__).resolve().parent) + os.sep


class Places:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.own = functools.cache(self._own)

    def _own(self, filename: str) -> str:
        """Return the file's path from the top of the project, or "" if it is not the project's."""
        path = realpath(filename)
        if not path.endswith(".py") or path.startswith(_PLUGIN):
            return ""
        if installed := path.partition(f"-packages{os.sep}")[2]:
            # The project itself may be installed, as under tox.
            homes = [f"{top}{installed}".replace(os.sep, "/") for top in ("", "src/")]
            return next((home for home in homes if isfile(f"{self.folder}/{home}")), "")  # noqa: PTH113
        return "" if path.startswith(_LIBRARY) else self.inside(path)

    def inside(self, path: str) -> str:
        if not path.startswith(self.folder + os.sep):
            return ""
        return relpath(path, self.folder).replace(os.sep, "/")

    def caller(self, unless_through: tuple[str, ...] = ()) -> str:
        """Return the project's innermost `file:line` on the stack.

        Return "" if there is none, or if the call came through a module in `unless_through`.
        """
        frame: Any = sys._getframe(1)
        while frame:
            if file := self.own(frame.f_code.co_filename):
                return f"{file}:{frame.f_lineno}"
            if str(frame.f_globals.get("__name__")).partition(".")[0] in unless_through:
                break
            frame = frame.f_back
        return ""


class StandIn:
    """Replaces a built-in function. Like one, it is not bound when a class holds it."""

    def __init__(self, original: Any, instead: Callable[..., Any]) -> None:
        functools.update_wrapper(self, original)
        self._instead = instead

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._instead(*args, **kwargs)

    def __reduce__(self) -> str:
        return str(vars(self)["__name__"])
