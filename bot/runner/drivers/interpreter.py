"""Finds the project's Python when no command of the project has shown it."""

import os
import shutil
import sys
from pathlib import Path

from bot.model.trials import Problem
from bot.runner.values import CannotRun, Setup


def find_python(setup: Setup, package: str, near: Path) -> tuple[str, dict[str, str]]:
    """Return the interpreter, and the variables that activate its environment.

    An inactive `.venv` or `venv` at or above `near` is used if it has `package` installed.
    """
    if not setup.python and not _has_active_environment():
        for folder in (near, *near.parents):
            for home in (folder / ".venv", folder / "venv"):
                scripts = home / ("Scripts" if sys.platform == "win32" else "bin")
                has_package = any(home.glob(f"[Ll]ib/**/site-packages/{package}"))
                if has_package and (python := shutil.which("python", path=scripts)):
                    path = f"{scripts}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
                    return python, {"VIRTUAL_ENV": str(home), "PATH": path}
            if (folder / ".git").exists():
                break
    for name in [setup.python] if setup.python else ["python", "python3"]:
        if found := shutil.which(name):
            return str(Path(found).absolute()), {}  # not resolved: a venv's python is a link
    raise CannotRun(Problem.ERROR, f"{setup.python or 'python'} was not found; give --python")


def _has_active_environment() -> bool:
    """Return whether a virtual or conda environment is active.

    flakybot's own does not count, nor does conda's base, which many shells start in.
    """
    is_condas = os.environ.get("CONDA_DEFAULT_ENV", "base") != "base"
    return is_condas or Path(os.environ.get("VIRTUAL_ENV", sys.prefix)) != Path(sys.prefix)
