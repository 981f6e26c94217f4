import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = [
    "tests.loopback",
    "tests.missing_tools",
    "tests.postgres",
    "tests.standin.fixtures",
    "tests.scenarios.fixtures",
]

TOP = Path(__file__).parents[1]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")

# `python`, `flakybot` and the tools of `make tools` come first for every child process.
os.environ["PATH"] = os.pathsep.join(
    [str(Path(sys.executable).parent), str(TOP / ".tools/bin"), os.environ["PATH"]]
)
for name in [n for n in os.environ if n.startswith(("FLAKYBOT_", "GITHUB_", "DATABASE_URL"))]:
    del os.environ[name]
# A child process that is given no address for GitHub must not fall back to the real one.
os.environ["FLAKYBOT_GITHUB_API_URL"] = "http://127.0.0.1:9"


@pytest.fixture
def cli(tmp_path):
    """Runs the real command, by default in an empty folder."""

    def run(*args, cwd=tmp_path, env=None, input=None):
        return subprocess.run(
            ["flakybot", *map(str, args)],
            cwd=cwd,
            env=os.environ | (env or {}),
            input=input,
            capture_output=True,
            text=True,
        )

    return run
