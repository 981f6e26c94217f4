"""Tell the project's source files from libraries, and find the project's line that made a call."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable
from typing import Any

from .originals import real_os, real_path

PACKAGE = __name__.partition(".")[0]
_PLUGIN = real_path.dirname(real_path.realpath(__file__))
_LIBRARY = real_path.dirname(real_path.realpath(os.__file__)) + os.sep


class Places:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.own = functools.cache(self._own)

    def _own(self, filename: str) -> str:
        """Return the file's path from the top of the project, or "" if it is not the project's."""
        if not filename.endswith(".py") or (path := real_path.realpath(filename)).startswith(
            _PLUGIN
        ):
            return ""
        if installed := path.partition(f"-packages{real_os.sep}")[2]:
            # The project itself may be installed, as under tox.
            homes = [f"{top}{installed}".replace(real_os.sep, "/") for top in ("", "src/")]
            found = (home for home in homes if real_os.access(f"{self.folder}/{home}", os.F_OK))
            return next(found, "")
        return "" if path.startswith(_LIBRARY) else self.inside(path)

    def inside(self, path: str) -> str:
        top = self.folder + real_os.sep
        return path[len(top) :].replace(real_os.sep, "/") if path.startswith(top) else ""

    def caller(self, unless_through: tuple[str, ...] = ()) -> str:
        """Return the project's innermost `file:line` on the stack.

        Return "" if there is none, or if the call came through a package in `unless_through`.
        """
        frame: Any = sys._getframe(1)
        while frame:
            if file := self.own(frame.f_code.co_filename):
                return f"{file}:{frame.f_lineno}"
            if package_of(frame) in unless_through:
                break
            frame = frame.f_back
        return ""


def package_of(frame: Any) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def is_our_fault(trace: Any) -> bool:
    """Return whether an exception that passed through the test came from flakybot's own code.

    A wrapper that only hands on what the real function raises, or that raises on purpose, says so
    with `__tracebackhide__`, which also keeps it out of pytest's report.
    """
    while trace:
        frame, trace = trace.tb_frame, trace.tb_next
        if package_of(frame) == PACKAGE and "__tracebackhide__" not in frame.f_code.co_varnames:
            return True
    return False


class StandIn:
    """Replaces a built-in function. Like one, it is not bound when a class holds it."""

    def __init__(self, original: Any, instead: Callable[..., Any]) -> None:
        functools.update_wrapper(self, original)
        self._instead = instead

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        return self._instead(*args, **kwargs)

    def __reduce__(self) -> str:
        return str(vars(self)["__name__"])
