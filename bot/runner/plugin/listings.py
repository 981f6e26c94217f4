"""Patch `os.listdir` and `os.scandir` to sort, reverse or shuffle directory listings.

As on a real disk, one folder keeps its order.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from hashlib import sha256
from typing import Any

from .originals import real_os, real_path
from .places import Places, StandIn

_BYSTANDERS = ("_pytest", "importlib", "tempfile")


class Listings:
    def __init__(self, places: Places) -> None:
        self._places = places
        self._orders: dict[str, str] = {}  # by call; the one for all others is under ""
        self._folders: dict[object, int] = {}
        self.calls: list[str] = []
        listdir, scandir = os.listdir, os.scandir

        def listed(path: Any = None) -> Any:
            __tracebackhide__ = True
            return self._arranged(listdir(path), path)

        def scanned(path: Any = None) -> Any:
            __tracebackhide__ = True
            if not self._places.caller(_BYSTANDERS):
                return scandir(path)
            with scandir(path) as entries:
                return Entries(self._arranged(list(entries), path))

        for original, instead in ((listdir, listed), (scandir, scanned)):
            stand_in = StandIn(original, instead)
            setattr(os, original.__name__, stand_in)
            if original in os.supports_fd:
                os.supports_fd.add(stand_in)
            for holder in _classes_of("pathlib", "glob"):  # which took their own references
                held = vars(holder).get(original.__name__)
                if getattr(held, "__func__", held) is original:
                    setattr(holder, original.__name__, stand_in)

    def arrange(self, orders: list[str]) -> None:
        """Set the orders in which to list directories.

        Each is `sorted`, `reversed` or a seed; then perhaps the one call to apply it to.
        """
        self._orders = {one.partition(",")[2]: one.partition(",")[0] for one in orders}
        self._folders = {}

    def _arranged(self, entries: list[Any], path: Any) -> list[Any]:
        if len(entries) < 2 or not (place := self._places.caller(_BYSTANDERS)):
            return entries
        if place not in self.calls:
            self.calls.append(place)
        if not (order := self._orders.get(place) or self._orders.get("")):
            return entries
        key = (
            real_os.fstat(path).st_ino
            if isinstance(path, int)
            else real_path.abspath(real_os.fsdecode(path or "."))
        )
        folder = self._folders.setdefault(key, len(self._folders))

        def rank(entry: Any) -> bytes:
            name: bytes = real_os.fsencode(getattr(entry, "name", entry))
            if order.isdecimal():
                return sha256(f"{order} {folder} ".encode() + name).digest()
            return name

        return sorted(entries, key=rank, reverse=order == "reversed")


class Entries:
    """A stand-in for the iterator that `os.scandir` returns."""

    def __init__(self, entries: list[Any]) -> None:
        self._entries = iter(entries)

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        __tracebackhide__ = True
        return next(self._entries)

    def __enter__(self) -> Entries:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries = iter(())


def _classes_of(*modules: str) -> list[type]:
    members = [
        one for name in modules if name in sys.modules for one in vars(sys.modules[name]).values()
    ]
    return [one for one in members if isinstance(one, type)]
