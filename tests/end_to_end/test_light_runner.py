"""The runner that `init` writes, installed as CI installs it, with its pinned dependencies."""

import io
import os
import re
import subprocess
import sys
import zipfile
from importlib.metadata import version
from pathlib import Path

import pytest

from bot.init.runner_bundle import bundle
from bot.model.trials import Answer, Request
from bot.shipped import shipped

WHEELS = Path(__file__).parents[2] / ".tools/wheels"
SKIPPED = """import pytest


@pytest.mark.skip(reason="Flaky (flakybot): https://github.test/a/b/issues/1")
def test_a():
    pass
"""


def test_the_bundle_is_the_same_each_time_and_holds_nothing_of_the_server():
    assert bundle() == bundle()
    assert not re.search(rb"bot/(?:jobs|store|github|queue)/", bundle())


def test_the_bundle_holds_every_module_of_ours_that_it_imports():
    archive = zipfile.ZipFile(io.BytesIO(bundle()))
    modules = {
        re.sub(r"(/__init__)?\.py$", "", name).replace("/", ".") for name in archive.namelist()
    }
    sources = b"".join(map(archive.read, archive.namelist())).decode()

    assert set(re.findall(r"(?m)^ *from (bot\.[\w.]+) import", sources)) - modules == set()


def test_the_pins_are_of_the_major_versions_that_the_suite_runs_with():
    pins = re.findall(r"(?m)^([\w-]+)==(\d+)", shipped("runner/requirements.txt").read_text())
    by_year = ("regex",)
    assert pins and all(
        version(name).startswith(major) for name, major in pins if name not in by_year
    )


@pytest.mark.slow
@pytest.mark.skipif(not WHEELS.is_dir(), reason="run .ci/tools, which fetches the pinned wheels")
def test_it_installs_within_20_mb_and_probes_a_skipped_test(tmp_path):
    (file := tmp_path / "runner.pyz").write_bytes(bundle())
    (project := tmp_path / "shop").mkdir()
    (project / "test_shop.py").write_text(SKIPPED)
    request = Request("n1", "a" * 40, "test_shop.py::test_a", "pytest", runs=5, lift=True)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"FLAKYBOT_REQUEST": request.to_json(), "PATH": path}
    env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(WHEELS)}
    bare = tmp_path / "bare"
    subprocess.run([sys.executable, "-m", "venv", bare], check=True)

    subprocess.run([bare / "bin/python", "-I", file, tmp_path / "runner"], env=env, check=True)
    size = sum(one.stat().st_size for one in (tmp_path / "runner").rglob("*"))
    command = [tmp_path / "runner/bin/flakybot", "perform", "--output", tmp_path / "answer"]
    subprocess.run(command, cwd=project, env=env, check=True)

    answer = Answer.from_json((tmp_path / "answer").read_text())
    assert (answer.problem, answer.runs, answer.failed) == (None, 5, 0)
    assert size < 20_000_000
