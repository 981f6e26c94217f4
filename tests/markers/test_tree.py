import subprocess

from bot.markers.editing import disable
from bot.markers.tree import WorkingTree, enable_in
from bot.markers.values import Target
from tests.markers.sources import URL

ROWS = b'import pytest\r\n@pytest.mark.parametrize("n", [1, 2])\r\ndef test_a(n): pass'


def test_the_commands_keep_bytes_and_mode(cli, tmp_path):
    file = tmp_path / "test_a.py"
    file.write_bytes(ROWS)
    file.chmod(0o755)

    disabled = cli("disable", "test_a.py::test_a[2]", "--issue", URL, "--platform", "macos")
    assert disabled.stdout == "Disabled test_a.py::test_a[2] on macos. Changed test_a.py.\n"
    assert URL in file.read_text()
    assert cli("enable", "test_a").stdout == "Enabled test_a.py::test_a. Changed test_a.py.\n"

    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (ROWS, 0o755)
    assert list(tmp_path.iterdir()) == [file]
    again = cli("enable", "test_a")
    assert (again.returncode, again.stderr) == (2, "flakybot: test_a.py::test_a is not disabled\n")


def test_links_and_ignored_copies_are_not_candidates(tmp_path):
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    (tmp_path / ".gitignore").write_text("build\n")
    (tmp_path / "build").mkdir()
    for path in ("test_a.py", "build/test_a.py"):
        (tmp_path / path).write_bytes(ROWS)
    (tmp_path / "test_link.py").symlink_to("test_a.py")

    tree = WorkingTree(tmp_path)
    assert tree.write(disable(tree, Target("test_a"), URL)) == ["test_a.py"]
    assert enable_in(tmp_path, "test_a") == ["test_a.py"]
