"""Say where a runner can install this very flakybot from: its commit, or else a wheel of it."""

import base64
import hashlib
import json
import subprocess
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from bot.init.checkout import ProjectFolder
from bot.init.runner_bundle import files_in, zipped
from bot.shipped import shipped

WHEELS = ".github/flakybot-*-py3-none-any.whl"
TOP = Path(__file__).parents[2]
CODE = ("flakybot.py", "bot", "handlers", "migrations")


def pinned_address() -> str | None:
    """Return a git address with this installation's commit, if a runner may be able to fetch it."""
    # Installers record here what they were given (PEP 610).
    origin = json.loads(distribution("flakybot").read_text("direct_url.json") or "{}")
    url, commit = urlsplit(origin.get("url", "")), origin.get("vcs_info", {}).get("commit_id")
    if commit and url.scheme == "https" and "@" not in url.netloc:
        return f"git+{url.geturl()}@{commit}"
    if url.scheme == "file" and "dir_info" in origin:
        return _address_of_clone(Path(url2pathname(url.path)))
    return None


def _address_of_clone(clone: Path) -> str | None:
    def git(*args: str) -> str:
        command = ["git", "-C", str(clone), *args]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

    if not (clone / ".git").exists() or (remote := ProjectFolder(clone).remote()) is None:
        return None
    try:
        is_edited = git("status", "--porcelain", "--untracked-files=no")
        is_pushed = git("branch", "--remotes", "--contains", "HEAD")
        commit = git("rev-parse", "HEAD")
    except (OSError, subprocess.CalledProcessError):
        return None
    # The clone may have moved on since this copy was installed from it.
    if not is_pushed or is_edited or files_in(clone, CODE) != files_in(TOP, CODE):
        return None
    return f"git+https://{'/'.join(remote)}@{commit}"


def wheel() -> tuple[str, bytes]:
    """Return a path in the project, and a reproducible wheel of this installation to put there."""
    installed, files = distribution("flakybot"), files_in(TOP, CODE)
    deploy = shipped("")
    files |= {f"flakybot_deploy/{name}": data for name, data in files_in(deploy, ["."]).items()}
    about = f"flakybot-{installed.version}.dist-info"
    for name in ("METADATA", "WHEEL", "entry_points.txt"):
        files[f"{about}/{name}"] = (installed.read_text(name) or "").encode()
    rows = [f"{name},sha256={_hash(data)},{len(data)}\n" for name, data in sorted(files.items())]
    files[f"{about}/RECORD"] = "".join([*rows, f"{about}/RECORD,,\n"]).encode()
    return WHEELS.replace("*", installed.version), zipped(files)


def _hash(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
