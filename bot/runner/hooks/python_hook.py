"""Intercept pytest, Django's runner and unittest just before they run tests, and tell flakybot.

Every Python that the project's command starts loads this, from 3.7 on. It also puts the hooks back
into each child's environment, which tox and its like build from scratch.
"""

from __future__ import annotations

import functools
import importlib.machinery
import importlib.util
import json
import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
RUN = 75
RUNS_NO_TEST = {"--version", "-V", "--help", "-h", "--collect-only", "--co", "--fixtures"}

_hooks = json.loads((HERE.parent / "hooks.json").read_text())
_first_main, _first_arguments = sys.modules.get("__main__"), getattr(sys, "argv", [])[1:]
_first_folder = str(Path.cwd())
_has_reported = False


def report(runner: str, **details: Any) -> None:
    """Tell flakybot how the runner was started, and exit the process unless it may go ahead."""
    global _has_reported
    if _has_reported:
        return
    _has_reported = True
    main = sys.modules["__main__"]
    # coverage and its like replace the main module, and take their own options off `sys.argv`.
    arguments = _first_arguments if main is _first_main else sys.argv[1:]
    spec, file = getattr(main, "__spec__", None), getattr(main, "__file__", None)
    if spec and spec.name != "__main__":
        entry = ["-m", spec.name[:-9] if spec.name.endswith(".__main__") else spec.name]
    else:
        entry = [file] if file and Path(file).is_file() else []
    if not entry:  # `python -c`
        entry, arguments = ["-m", runner], details.get("pytest_arguments", arguments)
    flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
    version = ".".join(map(str, sys.version_info[:3]))
    details.update(flags=flags, entry=entry, arguments=arguments, version=version)
    details.update(
        path=[folder for folder in sys.path if folder != str(HERE)], started_in=_first_folder
    )
    words = [sys.executable, *flags, *entry, *arguments]
    code = subprocess.call([*_hooks["report"], runner, json.dumps(details), *words])
    if code != RUN:
        sys.stdout.flush()
        os._exit(code)


def report_pytest(arguments: Any = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    words = list(map(str, arguments)) if isinstance(arguments, list) else [str(arguments)]
    if not RUNS_NO_TEST.intersection(words):
        report("pytest", pytest_arguments=words)


def _before(owner: Any, name: str, action: Callable[..., object]) -> None:
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        action(*args, **kwargs)
        return original(*args, **kwargs)

    setattr(owner, name, wrapper)


_PATCHES: dict[str, Callable[[Any], None]] = {
    "_pytest.config": lambda module: _before(
        module, "_prepareconfig", lambda args=None, *_, **__: report_pytest(args)
    ),
    "django.test.runner": lambda module: _before(
        module.DiscoverRunner, "setup_test_environment", lambda *_, **__: report("django")
    ),
    "unittest.runner": lambda module: _before(
        module.TextTestRunner, "run", lambda *_, **__: report("unittest")
    ),
}


class _PatchOnImport:
    def __init__(self) -> None:
        self._finding: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in _PATCHES or name in self._finding:
            return None
        self._finding.add(name)
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._finding.discard(name)
        if spec and isinstance(spec.loader, importlib.machinery.SourceFileLoader):
            load = spec.loader.exec_module

            def load_and_patch(module: Any) -> None:
                load(module)
                _PATCHES[name](module)

            vars(spec.loader)["exec_module"] = load_and_patch
        return spec


def _armed(environment: Mapping[Any, Any]) -> dict[str, str]:
    armed = {os.fsdecode(name): os.fsdecode(value) for name, value in environment.items()}
    for name, (ours, separator) in _hooks["variables"].items():
        value = armed.get(name, os.defpath if name == "PATH" else "")
        if not value.startswith(ours):
            others = value.replace(separator + ours, "")
            armed[name] = ours + separator + others if others else ours
    return armed


def _arm_children() -> None:
    original: Any = subprocess.Popen.__init__

    @functools.wraps(original)
    def start(self: Any, *args: Any, **kwargs: Any) -> None:
        if len(args) <= 10:  # the eleventh is `env`
            given = kwargs.get("env")
            kwargs["env"] = _armed(os.environ if given is None else given)
        original(self, *args, **kwargs)

    subprocess.Popen.__init__ = start  # type: ignore[method-assign]


def install() -> None:
    """Patch the test runners as they are imported, and pass the hooks on to child processes.

    Called from our `sitecustomize`, which hides the project's own and so must load it.
    """
    sys.meta_path.insert(0, _PatchOnImport())
    _arm_children()
    sys.path[:] = [entry for entry in sys.path if Path(entry) != HERE]
    ours = sys.modules.pop("sitecustomize")
    if importlib.util.find_spec("sitecustomize"):
        importlib.import_module("sitecustomize")
    else:
        sys.modules["sitecustomize"] = ours
