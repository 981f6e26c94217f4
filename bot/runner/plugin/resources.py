"""Record the files that a test writes and the ports that it binds, and back the files up.

flakybot hears of each file before it is touched, so that it can put the checkout back even if the
run is killed.
"""

from __future__ import annotations

import contextlib
import os
import shutil
import socket
import sys
import tempfile
from collections.abc import Callable
from io import FileIO
from pathlib import Path
from stat import S_ISREG
from typing import Any

from .channel import Channel
from .originals import real_os, real_path
from .places import Places

LARGEST_COPY = 20_000_000
WRITING = os.O_WRONLY | os.O_RDWR
# For each audit event, the positions of its paths and of the folder that they may be relative to.
_EVENTS = {
    "open": ((0,), None),
    "sqlite3.connect": ((0,), None),
    "os.mkdir": ((0,), 2),
    "os.remove": ((0,), 1),
    "os.rename": ((0, 1), 2),
    "os.symlink": ((1,), 2),
}
_NOT_THE_TESTS = ("__pycache__", ".hypothesis", ".pytest_cache", ":memory:", "/dev/", "/proc/")


class Resources:
    def __init__(self, places: Places, channel: Channel, scratch: str) -> None:
        self._places, self._channel, self._scratch = places, channel, real_path.realpath(scratch)
        self._temporary = real_path.realpath(tempfile.gettempdir()) + os.sep
        self._on_use: Callable[[], object] | None = None
        self._copies = 0
        self._allowed: list[str] | None = None
        self.used: dict[str, str] = {}  # each port or path, and the line that first used it
        self.files: dict[
            str, tuple[str, str]
        ] = {}  # by name: the path, and its copy if it was there
        sys.addaudithook(self._hear)
        self._watch_listening()

    def watch(self, on_use: Callable[[], object] | None) -> None:
        """Start recording, and call `on_use` at each use of a file or port. None stops it."""
        if on_use:
            self.used, self.files = {}, {}
        self._on_use = on_use

    def confine(self, allowed: list[str]) -> None:
        """Refuse from now on what could not be undone, since the code is about to be made wrong.

        That is a signal to another program, the removal of one of the checkout's folders, and a
        change to a file that is not the checkout's, a temporary one or among those allowed.
        """
        self._allowed = allowed

    def _watch_listening(self) -> None:
        """Patch `socket.listen` to count as a use of its port.

        With SO_REUSEADDR two sockets can bind one port: it is taken only once one listens.
        """
        original = socket.socket.listen

        def listen(sock: Any, *backlog: Any) -> None:
            __tracebackhide__ = True
            original(sock, *backlog)
            address = sock.getsockname()
            if self._on_use and isinstance(address, tuple) and f"port {address[1]}" in self.used:
                self._on_use()

        socket.socket.listen = listen  # type: ignore[method-assign]

    def _is_lasting(self, event: str, args: tuple[Any, ...]) -> bool:
        if event in ("os.kill", "os.killpg"):
            with contextlib.suppress(OSError):
                return bool(args[0] < 1 or real_os.getsid(args[0]) != real_os.getsid(0))
        if event == "shutil.rmtree" and real_path.isdir(args[0]):
            path = real_path.realpath(real_os.fsdecode(args[0]))
            if path == self._places.folder or (name := self._places.inside(path)):
                return path == self._places.folder or name not in self.files
            return self._is_out_of_bounds(path)
        return False

    def _is_out_of_bounds(self, path: str) -> bool:
        is_ours = self._places.inside(path) or path.startswith((self._temporary, self._scratch))
        return self._allowed is not None and not is_ours and path not in self._allowed

    def _hear(self, event: str, args: tuple[Any, ...]) -> None:
        __tracebackhide__ = True
        if not (on_use := self._on_use):
            return
        if self._allowed is not None and self._is_lasting(event, args):
            raise PermissionError(f"flakybot refused {event}, since it has put a fault in")
        if event == "socket.bind" and isinstance(args[1], tuple):
            if args[1][1]:
                self.used.setdefault(f"port {args[1][1]}", self._places.caller())
                on_use()
        elif event == "socket.bind":
            self._touch(args[1], on_use)
        elif event in _EVENTS and (event != "open" or args[2] & WRITING):
            paths, folder = _EVENTS[event]
            if folder is None or args[folder] in (None, -1):
                for index in paths:
                    self._touch(args[index], on_use)

    def _touch(self, target: Any, on_use: Callable[[], object]) -> None:
        __tracebackhide__ = True
        given = real_os.fsdecode(target) if isinstance(target, (str, bytes, os.PathLike)) else ""
        if not given or "\0" in given or any(part in given for part in _NOT_THE_TESTS):
            return
        folder, last = real_path.split(given.rstrip(os.sep))
        path = (
            real_path.realpath(folder) + os.sep + last
            if last not in (".", "..")
            else real_path.realpath(given)
        )
        if path.startswith(self._scratch):
            return
        if self._is_out_of_bounds(path) and real_path.isfile(path):
            raise PermissionError(f"flakybot refused to change {path}, since it has put a fault in")
        inside = self._places.inside(path)
        name = inside or path
        if name not in self.used:
            self.used[name] = self._places.caller()
            if inside or path.startswith(self._temporary):
                self._remember(name, path, bool(inside))
        on_use()

    def _remember(self, name: str, path: str, is_inside: bool) -> None:
        try:
            status = real_os.lstat(path)
        except OSError:
            copy = ""
        else:
            if not is_inside or not S_ISREG(status.st_mode) or status.st_size > LARGEST_COPY:
                return
            self._copies += 1
            copy = f"{self._scratch}/copy-{real_os.getpid()}-{self._copies}"
            try:
                copy_file(path, copy)
                real_os.chmod(copy, status.st_mode)
            except OSError:
                return
        self.files[name] = path, copy
        self._channel.send(touched=[path, copy])

    def put_back(self, name: str) -> None:
        path, copy = self.files[name]
        with contextlib.suppress(OSError):
            if copy:
                copy_file(copy, path)
            elif Path(path).is_dir() and self._places.inside(path):
                shutil.rmtree(path)
            else:
                Path(path).unlink()


def copy_file(source: str, target: str) -> None:
    with FileIO(source) as old, FileIO(target, "w") as new:  # a test may have patched `open`
        new.write(old.readall())
