import json
import os
import subprocess
from pathlib import Path

from tests.missing_tools import UNCHECKED

TESTS = """
import os, pathlib, pytest
from tests.standin import contract

contract.SPEC = pathlib.Path("absent")

@pytest.mark.skipif(not os.environ.get("INSTALLED"), reason="no tool")
def test_with_a_tool(): pass
def test_with_github(): list(contract.request_problems("GET", "/app", {}, None))
def test_plain(): pass
"""


def test_only_the_tests_that_lacked_a_tool_run_again(tmp_path):
    (tmp_path / "test_three.py").write_text(TESTS)
    command = ["pytest", "-p", "tests.missing_tools", "-rp"]
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"

    subprocess.check_output([*command, "-p", "xdist.plugin", "-n1"], cwd=tmp_path, env=env)
    kept = json.loads((tmp_path / ".pytest_cache/v" / UNCHECKED).read_text())
    again = subprocess.check_output(
        [*command, "--lacked-tools"], cwd=tmp_path, env=env | {"INSTALLED": "1"}, text=True
    )

    assert "1 passed, 2 deselected" in again and "test_with_a_tool" in again
    assert kept == {'["request", "GET", "/app", {}, null]': "test_three.py::test_with_github"}
