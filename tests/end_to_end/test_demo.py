import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_the_demo_plays_a_whole_life_and_ends_with_a_fix():
    command = [sys.executable, "-m", "tests.demo", "--exit"]
    inactive = os.environ | {"PATH": os.defpath}  # as under `make demo`

    done = subprocess.run(
        command, cwd=Path(__file__).parents[2], env=inactive, capture_output=True, text=True
    )

    assert done.returncode == 0, done.stdout + done.stderr
    assert "Reopening" in done.stdout
    assert "This is a proven fix" in done.stdout.partition("Flake digest")[2]
