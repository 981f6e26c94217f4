"""What a shard spends on installing flakybot: the light runner, against the whole server.

    python -m tests.benchmarks.installing

Both install from pip's index, with pip's cache off, as on a fresh CI machine. The peer is what
`init --source` writes: a virtual environment, and `pip install` of the project.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bot.init.runner_bundle import bundle

TOP = Path(__file__).parents[2]


def measure(folder, *commands, framework=""):
    env = {"PIP_NO_CACHE_DIR": "1", "FLAKYBOT_REQUEST": json.dumps({"framework": framework})}
    start = time.perf_counter()
    for command in commands:
        subprocess.run(command, env=os.environ | env, check=True, capture_output=True, timeout=600)
    seconds = time.perf_counter() - start
    return seconds, sum(one.lstat().st_size for one in folder.rglob("*")) / 1e6


def main():
    with tempfile.TemporaryDirectory() as name:
        whole, file = Path(name, "whole"), Path(name, "runner.pyz")
        file.write_bytes(bundle())
        venv, pip = [sys.executable, "-m", "venv", whole], [whole / "bin/pip", "install", TOP]
        peer, size = measure(whole, venv, pip)
        print(f"the whole server: {peer:.1f} s, {size:.0f} MB")
        for framework in ("pytest", "go", "vitest", "maven", "cargo"):
            folder = Path(name, framework)
            seconds, size = measure(folder, [sys.executable, file, folder], framework=framework)
            print(f"for {framework}: {seconds:.1f} s, {seconds / peer:.3f} of that, {size:.1f} MB")


if __name__ == "__main__":
    main()
