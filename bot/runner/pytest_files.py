"""Find the file and the package that hold a pytest test, without importing anything.

An id is relative to pytest's root, which may be a subfolder. Given the file, pytest finds that
root and its settings.
"""

import os
import re
from pathlib import Path

from bot.markers.tree import WorkingTree
from bot.model.names import key_of, without_case
from bot.runner import typed_names

_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")
_CONFIGS = {
    "pytest.ini": b"",
    ".pytest.ini": b"",
    "pytest.toml": b"",
    "pyproject.toml": b"[tool.pytest",
    "tox.ini": b"[pytest]",
    "setup.cfg": b"[tool:pytest]",
}


def named_file(name: str, folder: Path) -> str | None:
    """Return the file that a node id or a dotted name leads to, from here or from a subfolder."""
    parts = key_of(name).split(".")
    dotted = ["/".join(parts[:end]) + ".py" for end in range(len(parts) - 1, 0, -1)]
    files = [without_case(name).partition("::")[0].replace("\\", "/"), *dotted]
    for file in files:
        if os.path.isfile(folder / file) and "." in file:  # noqa: PTH113 (allows too long a name)
            return os.path.relpath(folder / file, folder).replace(os.sep, "/")
    endings = tuple(f"/{file}" for file in files if "." in file)
    paths = WorkingTree(folder).paths() if endings else []
    return _only(
        [path for path in paths if path.endswith(endings) and defines(folder / path, name)]
    )


def package_of(file: str, folder: Path) -> str:
    """Return the subfolder that is the file's own project, as in a monorepo, or "" if none is."""
    manifests = []
    for parent in Path(file).parents:
        if ".." in parent.parts:
            break
        here, name = folder / parent, parent.as_posix() if parent.parts else ""
        has_manifest = any((here / one).is_file() for one in _MANIFESTS)
        if _configures_pytest(here):
            # A `tests/pytest.ini` is used from the folder above it.
            if has_manifest or not parent.name.startswith("test"):
                return name
        elif has_manifest:
            manifests.append(name)
    return manifests[0] if manifests else ""


def is_set_up(folder: Path) -> bool:
    """Whether this folder, or one right below it, has settings or a conftest for pytest."""
    folders = [folder, *(path for path in folder.iterdir() if path.is_dir())]
    return any(_configures_pytest(path) or (path / "conftest.py").exists() for path in folders)


def _configures_pytest(folder: Path) -> bool:
    return any(
        (folder / name).is_file() and heading in (folder / name).read_bytes()
        for name, heading in _CONFIGS.items()
    )


def defining_file(name: str, folder: Path) -> str | None:
    """Return the file that defines a function of this name, or None unless exactly one does."""
    paths = (path for path in WorkingTree(folder).paths() if path.endswith(".py"))
    return _only([path for path in paths if defines(folder / path, name)])


def defines(file: Path, name: str) -> bool:
    function = re.escape(typed_names.bare(name).encode(errors="replace"))
    try:
        return bool(re.search(rb"\bdef %b\b" % function, file.read_bytes()))
    except OSError:
        return False


def _only(paths: list[str]) -> str | None:
    return paths[0] if len(paths) == 1 else None
