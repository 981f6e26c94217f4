"""Collects only some files of what the project's own pytest command would collect.

The command's arguments stay as they are, so its root, conftests and selection still apply.
"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import pytest


class Narrowing:
    def __init__(self, files: list[Path]) -> None:
        self._files = {file.resolve() for file in files}  # none: all
        self._folders = {folder for file in self._files for folder in file.parents}
        self.selected: dict[Any, None] = {}

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: Any) -> None:
        """Drop other files from pytest's arguments, since it never ignores a file named there."""
        paths = {word: Path(word.partition("::")[0]) for word in map(str, session.config.args)}
        session.config.args = [
            word for word, path in paths.items() if not (path.is_file() and self._is_other(path))
        ]

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        is_needed = collection_path.name == "__init__.py"
        return (self._is_other(collection_path) and not is_needed) or None

    def pytest_itemcollected(self, item: Any) -> None:
        self.selected[item] = None

    def pytest_deselected(self, items: list[Any]) -> None:
        """Forget the tests that the command deselects.

        Only `-k`, `-m` and `--deselect` count. A shard's share depends on what was collected.
        """
        frame: Any = sys._getframe(1)
        while frame.f_globals["__name__"].startswith("pluggy"):
            frame = frame.f_back
        if frame.f_globals["__name__"] in ("_pytest.mark", "_pytest.main"):
            for item in items:
                self.selected.pop(item, None)

    def _is_other(self, path: Path) -> bool:
        path = path.resolve()
        return bool(self._files) and path not in self._files and path not in self._folders
