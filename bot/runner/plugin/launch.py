"""Start pytest with flakybot's plugin: `python launch.py ARGS` replaces `python -m pytest ARGS`.

If the settings name an entry, that script or module is run in place of pytest, and flakybot takes
over when it gets to pytest, Django's runner or unittest. Nothing is added to PYTHONPATH or
PYTEST_PLUGINS, so a test that starts pytest gets a plain one.
"""

from __future__ import annotations

import atexit
import importlib.util
import os
import runpy
import sys
import traceback
from pathlib import Path
from typing import Any, NoReturn


def main() -> None:
    here = Path(__file__).resolve().parent
    if Path(sys.path[0]).resolve() == here:
        sys.path[0] = str(Path.cwd())
    spec = importlib.util.spec_from_file_location("_flakybot", here / "__init__.py")
    assert spec
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)

    channel = importlib.import_module("_flakybot.channel").Channel()
    settings = channel.receive()
    entry = settings["entry"]
    sys.path[:] = entry.get("path", sys.path)
    seeding = importlib.import_module("_flakybot.seeding").Seeding(settings, channel)
    is_pytest = settings["runner"] == "pytest"
    # Imported first, so that the runner itself keeps the real clock.
    runner = importlib.import_module("pytest" if is_pytest else "unittest")
    forcing = None
    if settings["forcing"]:
        forcing = importlib.import_module("_flakybot.forcing").Forcing(settings, channel)
    elif settings["fenced"]:
        importlib.import_module("_flakybot.network").fence_only(settings, channel)
    if not is_pytest:
        take_over = importlib.import_module("_flakybot.unittest_serving").take_over
        take_over(settings, channel, seeding, forcing)
        _run(entry)
    serving = importlib.import_module("_flakybot.serving").Serving(
        settings, channel, seeding, forcing
    )
    plugins = [plugin for plugin in (serving, serving.forcing_hooks) if plugin]
    if entry:
        _take_over_pytest(sys.argv[1:], plugins)
        _run(entry)
    _exit(runner.main(sys.argv[1:], plugins=plugins))


def _take_over_pytest(options: list[str], ours: list[Any]) -> None:
    import _pytest.config
    import pytest

    prepare = _pytest.config._prepareconfig

    class Ending:
        @pytest.hookimpl(hookwrapper=True, tryfirst=True)
        def pytest_cmdline_main(self) -> Any:
            """Exit once pytest is done, skipping whatever the script would do after its tests."""
            if not (yield).excinfo:
                _exit(0)

    def with_ours(args: Any = None, plugins: Any = None, **more: Any) -> Any:
        _pytest.config._prepareconfig = prepare
        given = list(sys.argv[1:] if args is None else args)
        end = given.index("--") if "--" in given else len(given)
        given[end:end] = options
        return prepare(given, [*(plugins or ()), *ours, Ending()], **more)

    _pytest.config._prepareconfig = with_ours


def _run(entry: dict[str, Any]) -> NoReturn:
    *option, target = entry["entry"]
    sys.argv = [target, *entry["arguments"]]
    try:
        if option:
            runpy.run_module(target, run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(target, run_name="__main__")
    except SystemExit as ending:
        if isinstance(ending.code, str):
            print(ending.code, file=sys.stderr)
    except BaseException:
        traceback.print_exc()
    _exit(1)


def _exit(code: int) -> NoReturn:
    # An ordinary exit would wait for any thread that the project left running.
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


if __name__ == "__main__":
    main()
