"""Puts back the files that forced runs made or changed, so that each starts from the same disk."""

import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


class Leftovers:
    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self._copies: dict[Path, str] = {}  # empty for a path that was not there
        self._running = 0
        self._lock = threading.Lock()

    def add(self, path: str, copy: str) -> None:
        self._copies.setdefault(Path(path), copy)

    @contextmanager
    def run(self) -> Iterator[None]:
        """Wrap one run, and restore the files afterwards. If runs overlap, wait for the last."""
        with self._lock:
            self._running += 1
        try:
            yield
        finally:
            with self._lock:
                self._running -= 1
                while self._copies and not self._running:
                    with suppress(OSError):
                        self._put_back(*self._copies.popitem())

    def _put_back(self, path: Path, copy: str) -> None:
        if copy:
            if not path.exists() or path.read_bytes() != Path(copy).read_bytes():
                shutil.copy(copy, path)
        elif path.is_symlink() or not path.is_dir():
            path.unlink()
        elif path.is_relative_to(self._folder):
            shutil.rmtree(path)
        else:
            path.rmdir()  # another program may have put files there since
