"""Build the zipapp that runs `flakybot perform` in CI, without the server's code."""

import io
import zipfile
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
    files = {name: shipped(f"runner/{name}") for name in ("__main__.py", "requirements.txt")}
    files |= {f"bot/templates/{one.name}": one for one in (top / "bot/templates").glob("[!_]*.py")}
    for part in (top / "bot" / name for name in _PARTS):
        own = (one for one in (part, *part.rglob("*")) if "__pycache__" not in one.parts)
        files |= {one.relative_to(top).as_posix(): one for one in own if one.is_file()}
    files["bot/templates/__init__.py"] = top / "bot/__init__.py"  # empty: its words, without Jinja
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, file in sorted(files.items()):
            entry = zipfile.ZipInfo(name)
            entry.create_system = 3
            archive.writestr(entry, file.read_bytes(), zipfile.ZIP_DEFLATED)
    return packed.getvalue()
