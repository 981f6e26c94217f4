"""Put a fault into the code that a test runs, in this process only, and record the lines it runs.

A fault is a changed copy of one file's source, with every line where it was. Its functions take the
place of the loaded ones. The copies are made in fixing/proof/faults.py.
"""

from __future__ import annotations

import builtins
import copy
import gc
import sys
import threading
import warnings
from collections.abc import Iterator
from datetime import date, timedelta
from importlib.machinery import SourceFileLoader
from types import CodeType, FunctionType
from typing import Any

from .places import Places


class Coverage:
    """Records the project's lines that run inside functions, in the order first reached."""

    def __init__(self, places: Places) -> None:
        self.lines: dict[str, dict[int, None]] = {}

        def on_call(frame: Any, event: str, arg: Any) -> Any:
            if not (file := places.own(frame.f_code.co_filename)):
                return None
            lines = self.lines.setdefault(file, {})

            def on_line(frame: Any, event: str, arg: Any) -> Any:
                if event == "line":
                    lines[frame.f_lineno] = None
                return on_line

            return None if frame.f_code.co_name == "<module>" else on_line

        threading.settrace(on_call)
        sys.settrace(on_call)


def put_in(places: Places, file: str, source: str) -> None:
    """Have the functions of a file run this source, also if the file is imported later."""
    failures = iter([True])

    def fail(every_time: bool) -> None:
        __tracebackhide__ = True
        if every_time or next(failures, False):
            raise AssertionError("flakybot made this assertion fail")

    def compiled(path: str) -> CodeType:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return compile(source, path, "exec", dont_inherit=True)

    def get_code(loader: Any, name: str) -> Any:
        __tracebackhide__ = True
        is_it = places.own(loader.path) == file
        return compiled(loader.path) if is_it else get_own_code(loader, name)

    vars(builtins).update(_flakybot_fail=fail, _flakybot_spoil=spoil)
    get_own_code = SourceFileLoader.get_code
    SourceFileLoader.get_code = get_code  # type: ignore[method-assign,assignment]
    gc.unfreeze()  # or what was imported is not listed
    functions = [found for found in gc.get_objects() if type(found) is FunctionType]
    gc.freeze()
    last = file.rpartition("/")[2]
    functions = [
        function
        for function in functions
        if function.__code__.co_filename.endswith(last)
        and places.own(function.__code__.co_filename) == file
    ]
    path = functions[0].__code__.co_filename if functions else file
    codes = {_key(code): code for code in _inner(compiled(path))}
    for function in functions:
        if function.__name__ != "<lambda>":  # two on one line could not be told apart
            old = function.__code__  # whose flags a decorator may have changed
            function.__code__ = codes.get(_key(old), old).replace(co_flags=old.co_flags)


def spoil(value: Any, size: float) -> Any:
    """Return a wrong value of the same type: more for a size above 0, and less for one below.

    A number moves by that share of itself plus one. Other values gain or lose an item.
    """
    __tracebackhide__ = True
    kind = type(value)
    if value is None or kind is bool or kind.__name__ in ("bool", "bool_"):
        return not value
    if kind is int:
        return value + (round(size * (abs(value) + 1)) or (1 if size > 0 else -1))
    if isinstance(value, float) or getattr(getattr(value, "dtype", 0), "kind", "") == "f":
        return value + size * (abs(value) + 1)
    if isinstance(value, (date, timedelta)):
        return value + timedelta(days=400 * size)
    if kind in (str, bytes):
        return value[1:-1] if size < 0 and value else _extra(value) + value + _extra(value)
    if kind in (list, tuple):
        return value[:-1] if size < 0 and value else value + kind(value[:1] or ["?"])
    if kind in (set, frozenset):
        return kind(list(value)[:-1] if size < 0 and value else [*value, "?"])
    if isinstance(value, dict):
        changed = copy.copy(value)
        changed.popitem() if size < 0 and value else changed.update({"?": "?"})
        return changed
    return value


def _extra(text: str | bytes) -> Any:
    return "?" if isinstance(text, str) else b"?"


def _inner(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _inner(constant)


def _key(code: CodeType) -> tuple[object, ...]:
    return code.co_name, code.co_firstlineno, code.co_freevars
