"""`python launch.py ARGS` is `python -m pytest ARGS` with flakybot's plugin.

Nothing is added to PYTHONPATH or PYTEST_PLUGINS, so a test that starts pytest gets a plain one.
"""

import atexit
import importlib.util
import os
import sys
from pathlib import Path


def main() -> None:
    here = Path(__file__).resolve().parent
    if Path(sys.path[0]).resolve() == here:
        sys.path[0] = str(Path.cwd())
    spec = importlib.util.spec_from_file_location("_flakybot", here / "__init__.py")
    assert spec
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)

    channel = importlib.import_module("_flakybot.channel").Channel()
    settings = channel.receive()
    seeding = importlib.import_module("_flakybot.seeding").Seeding(settings, channel)
    import pytest

    forcing = None
    if settings["forcing"]:
        forcing = importlib.import_module("_flakybot.forcing").Forcing(settings, channel)
    serving = importlib.import_module("_flakybot.serving").Serving(
        settings, channel, seeding, forcing
    )
    code = pytest.main(sys.argv[1:], plugins=[one for one in (serving, forcing) if one])
    # An ordinary exit would wait for any thread that the project left running.
    atexit._run_exitfuncs()
    sys.stdout.flush()
    os._exit(code)


if __name__ == "__main__":
    main()
