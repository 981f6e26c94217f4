"""Build the zipapp that runs `flakybot perform` in CI, without the server's code."""

import io
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from bot.shipped import shipped

PATH = ".github/flakybot-runner.pyz"
_PARTS = (
    "__init__.py",
    "errors.py",
    "yaml_files.py",
    "config",
    "markers",
    "model",
    "reports",
    "runner",
    "triage",
    "workflows",
)


def bundle() -> bytes:
    """Return the runner's .pyz archive.

    The build is reproducible, so renewing the file changes nothing unless flakybot has changed.
    """
    top = Path(__file__).parents[2]
    files = files_in(shipped("runner"), ("__main__.py", "requirements.txt"))
    words = [f"bot/templates/{file.name}" for file in (top / "bot/templates").glob("[!_]*.py")]
    files |= files_in(top, [*words, *(f"bot/{part}" for part in _PARTS)])
    files["bot/templates/__init__.py"] = b""  # its words, without Jinja
    return zipped(files)


def files_in(top: Path, parts: Iterable[str]) -> dict[str, bytes]:
    """Read these files and folders of `top`, by their paths from there."""
    paths = (path for part in parts for path in (top / part, *(top / part).rglob("*")))
    return {
        path.relative_to(top).as_posix(): path.read_bytes()
        for path in paths
        if path.is_file() and "__pycache__" not in path.parts
    }


def zipped(files: Mapping[str, bytes]) -> bytes:
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, data in sorted(files.items()):
            entry = zipfile.ZipInfo(name)
            entry.create_system = 3
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return packed.getvalue()
