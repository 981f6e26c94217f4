"""Snapshot the process's global state, to list what earlier tests changed and undo each change."""

from __future__ import annotations

import contextlib
import functools
import os
import random
import sys
import types
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from .places import Places

OWN_DEPTH = 6
LIBRARY_DEPTH = 2
MOST_OBJECTS = 150_000
MOST_ITEMS = 200
_CONTAINERS = (dict, list, set, deque, bytearray)
_PLAIN = (str, bytes, int, float, bool, type(None))
_MACHINERY = ("_pytest", "pytest", "pluggy", "_flakybot", "__main__", "importlib", "linecache")
_CACHED = type(functools.cache(len))
_ABSENT = object()

Undo = Callable[[], object]


class Snapshot:
    def __init__(self, places: Places) -> None:
        self._environment, self._folder = os.environ.copy(), Path.cwd()
        self._random = random.getstate()
        self._modules = dict(sys.modules)
        self._seen = {id(os.environ), id(sys.modules), id(vars(os.environ))}
        # Each is a name, whether it is the project's, an object, and a shallow copy of it.
        self._namespaces: list[tuple[str, bool, Any, dict[str, Any]]] = []
        self._containers: list[tuple[str, bool, Any, list[Any]]] = []
        self._caches: list[tuple[str, bool, Any, int]] = []
        self._places = places
        modules = {
            name: module
            for name, module in self._modules.items()
            if issubclass(type(module), types.ModuleType) and not name.startswith(_MACHINERY)
        }
        self._own = {name for name, module in modules.items() if self._is_own(module)}
        for is_own in (True, False):
            self._walk([one for one in modules.items() if (one[0] in self._own) == is_own], is_own)

    def add(self, name: str, value: Any) -> None:
        self._walk([(name, value)], True)

    def changes(self) -> Iterator[tuple[str, bool, Undo]]:
        """Yield each change's name, whether it is the project's own, and a function to undo it."""
        for name in sorted({*self._environment, *os.environ} - {"PYTEST_CURRENT_TEST"}):
            if (old := self._environment.get(name, _ABSENT)) != os.environ.get(name, _ABSENT):
                yield f'os.environ["{name}"]', True, functools.partial(_put, os.environ, name, old)
        here = None
        with contextlib.suppress(OSError):
            here = Path.cwd()
        if here != self._folder:
            yield "working directory (cwd)", True, lambda: os.chdir(self._folder)
        for name, is_own, holder, before in self._namespaces:
            now = _members(holder)
            for key in dict.fromkeys([*before, *now]):
                old, new = before.get(key, _ABSENT), now.get(key, _ABSENT)
                is_import = old is _ABSENT and type(new) is types.ModuleType
                if not _same(old, new) and not is_import:
                    yield f"{name}.{key}", is_own, functools.partial(_set, holder, key, old)
        for name, is_own, container, items in self._containers:
            later = _items(container)
            if len(items) != len(later) or not all(map(_same, items, later)):
                yield name, is_own, functools.partial(_refill, container, items)
        for name, is_own, function, size in self._caches:
            if function.cache_info().currsize != size:
                yield f"{name} (its cache)", is_own, function.cache_clear
        for name in {*self._modules, *sys.modules}:
            old, new = self._modules.get(name, _ABSENT), sys.modules.get(name, _ABSENT)
            if old is not new and (old is not _ABSENT or self._is_own(new) or not _file_of(new)):
                undo = functools.partial(_put, sys.modules, name, old)
                yield f'sys.modules["{name}"]', self._is_own(new), undo
        if random.getstate() != self._random:
            yield "the state of random", False, lambda: random.setstate(self._random)

    def _is_own(self, module: Any) -> bool:
        return bool((file := _file_of(module)) and self._places.own(file))

    def _walk(self, roots: list[tuple[str, Any]], is_own: bool) -> None:
        """Record the objects reachable from `roots`, breadth first to get the shortest names."""
        queue = deque((name, value, 0) for name, value in roots)
        while queue and len(self._seen) < MOST_OBJECTS:
            name, value, depth = queue.popleft()
            kind = type(value)
            if kind in _PLAIN or id(value) in self._seen:
                continue
            if depth and issubclass(kind, types.ModuleType):
                continue
            if issubclass(kind, (type, types.FunctionType)):
                home = _members(value, dunders=True).get("__module__", None) or value.__module__
                if is_own and home not in self._own:
                    continue  # it is met again under its library's name
                name = f"{home}.{value.__qualname__}" if is_own else name
            self._seen.add(id(value))
            with contextlib.suppress(Exception):  # any object may be odd
                inside = list(self._note(name, value, is_own))
                if depth < (OWN_DEPTH if is_own else LIBRARY_DEPTH):
                    queue.extend((path, one, depth + 1) for path, one in inside)

    def _note(self, name: str, value: Any, is_own: bool) -> Iterator[tuple[str, Any]]:
        """Record a shallow copy of `value`, and yield the name and value of each thing it holds."""
        kind = type(value)
        if kind.__module__.startswith(_MACHINERY):
            return
        if issubclass(kind, _CONTAINERS):
            self._containers.append((name, is_own, value, _items(value)))
        if issubclass(kind, dict):
            for key, one in list(dict.items(value))[:MOST_ITEMS]:
                yield f"{name}[{key!r:.60}]" if type(key) in _PLAIN else f"{name}[...]", one
        elif issubclass(kind, (list, tuple)):
            yield from ((f"{name}[{n}]", one) for n, one in enumerate(value[:MOST_ITEMS]))
        elif kind is _CACHED:
            self._caches.append((name, is_own, value, value.cache_info().currsize))
        elif kind in (classmethod, staticmethod, types.MethodType):
            yield name, value.__func__
        elif kind is types.FunctionType:
            if not is_own:
                return
            defaults = [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
            yield from ((f"{name} (a default argument)", one) for one in defaults)
            for variable, cell in zip(value.__code__.co_freevars, value.__closure__ or ()):
                yield f"{name}.{variable}", cell.cell_contents
        if (members := _members(value)) or issubclass(kind, type) or is_own:
            self._namespaces.append((name, is_own, value, members))
            yield from ((f"{name}.{key}", one) for key, one in members.items())


def kind_of(undo: Any) -> str:
    """Say what a change is to: a type of container, an `item` or an `attribute`, perhaps `new`."""
    function = getattr(undo, "func", None)
    if function is _refill:
        return next(kind.__name__ for kind in _CONTAINERS if isinstance(undo.args[0], kind))
    if function in (_put, _set):
        return "new " * (undo.args[2] is _ABSENT) + ("item" if function is _put else "attribute")
    return ""


def first_value(undo: Any) -> str:
    """Return the source of the value before a change, if that is empty or a plain number."""
    function = getattr(undo, "func", None)
    if function is _refill:
        return "" if undo.args[1] else "empty"
    is_plain = function is _set and type(undo.args[2]) in (int, float, bool, type(None))
    return repr(undo.args[2]) if is_plain else ""


def module_of(name: str, places: Places) -> tuple[str, str]:
    """Return the module with which a change's name begins, and its file if it is the project's."""
    while name and name not in sys.modules:
        name = name.rpartition(".")[0]
    return name, places.own(_file_of(sys.modules.get(name)))


def _members(holder: Any, dunders: bool = False) -> dict[str, Any]:
    """Return an object's attributes, without calling any of its own code."""
    try:
        lookup: Any = type if issubclass(type(holder), type) else object
        members = dict(lookup.__getattribute__(holder, "__dict__"))
    except (AttributeError, TypeError):
        members = {}
    for name, slot in _slots(type(holder)).items():
        with contextlib.suppress(AttributeError):
            members[name] = slot.__get__(holder)
    return {k: v for k, v in members.items() if dunders or not str(k).endswith("__")}


def _slots(kind: type) -> dict[str, Any]:
    return {
        name: member
        for base in kind.__mro__
        if "__slots__" in vars(base)
        for name, member in vars(base).items()
        if type(member) is types.MemberDescriptorType
    }


def _file_of(module: Any) -> str:
    file = _members(module, dunders=True).get("__file__")
    return file if isinstance(file, str) else ""


def _items(container: Any) -> list[Any]:
    if isinstance(container, dict):
        return [part for pair in list(dict.items(container)) for part in pair]
    return list(container)


def _same(old: Any, new: Any) -> bool:
    return old is new or (type(old) in _PLAIN and type(old) is type(new) and old == new)


def _put(mapping: Any, key: str, old: Any) -> None:
    if old is _ABSENT:
        del mapping[key]
        package, _, name = key.rpartition(".")
        if mapping is sys.modules and package:  # or `from package import name` would find it
            vars(sys.modules[package]).pop(name, None)
    else:
        mapping[key] = old


def _set(holder: Any, key: str, old: Any) -> None:
    if slot := _slots(type(holder)).get(key):
        slot.__delete__(holder) if old is _ABSENT else slot.__set__(holder, old)
    elif not isinstance(holder, type):
        _put(vars(holder), key, old)
    elif old is _ABSENT:
        delattr(holder, key)
    else:
        setattr(holder, key, old)


def _refill(container: Any, items: list[Any]) -> None:
    container.clear()
    if isinstance(container, dict):
        for key, value in zip(items[::2], items[1::2]):
            container[key] = value
    elif isinstance(container, set):
        container.update(items)
    else:
        container.extend(items)
