"""The commands run a test that flakybot has skipped, and leave its source as it was."""

import json
import subprocess

import pytest

from bot.markers.editing import disable
from bot.markers.tree import WorkingTree
from bot.markers.values import Target
from bot.runner.unskipping import unskipped
from tests.toolchains import link_node_modules, need

ISSUE = "https://github.com/acme/shop/issues/7"
POLLUTED = "def test_a(): os.environ['X'] = '1'\ndef test_it(): assert 'X' not in os.environ\n"


def skip(project, test="test_it", **how):
    """Mark the test as a skip pull request does, and return a way to see that the file is so."""
    tree = WorkingTree(project.folder)
    edit = disable(tree, Target(test, **how), ISSUE)
    [path] = tree.write(edit)
    return lambda: tree.read(path) == edit.files[path]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "code"),
    [
        (["rerun", "test_it", "1x", "--after", "test_a"], 1),
        (["bisect", "test_it.py::test_it"], 0),
        (["diagnose", "test_it"], 0),
    ],
)
def test_each_command_and_the_one_that_it_prints_run_a_skipped_test(project, cli, words, code):
    is_marked = skip(project.write(POLLUTED))

    done = cli(*words)

    assert (done.returncode, is_marked()) == (code, True), done.stderr
    [command] = [line for line in done.stdout.splitlines() if "flakybot rerun" in line]
    again = project.shell(command[command.index("flakybot rerun") :])
    assert (again.returncode, is_marked()) == (1, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tool", "test", "files"),
    [
        (
            "go",
            "TestIt",
            {
                "go.mod": "module shop\ngo 1.18\n",
                "a_test.go": 'package shop\n\nimport "testing"\n\n'
                "func TestIt(t *testing.T) {\n\tt.Fail()\n}\n",
            },
        ),
        (
            "mocha",
            "test/a.test.js::adds up",
            {
                "package.json": '{"devDependencies": {"mocha": "*"}}',
                "test/a.test.js": 'it("adds up", () => {\n  throw Error("no");\n});\n',
            },
        ),
    ],
)
def test_other_languages(project, cli, tool, test, files):
    need(tool)
    if tool == "mocha":
        link_node_modules(project.folder)
    for path, text in files.items():
        project.write(text, path)
    is_marked = skip(project, test)

    result = json.loads(cli("rerun", test, "1x", "--json").stdout)

    assert (result["failed"], is_marked()) == (1, True)
    assert project.shell(result["failures"][0]["reproduce"]).returncode == 1


@pytest.mark.slow
def test_the_marker_comes_back_after_a_kill(project):
    is_marked = skip(project.write("def test_it(): os.kill(int(open('parent').read()), 9)\n"))
    script = "echo $$ > parent; exec flakybot rerun test_it 1x"

    # This returns once the process that puts the marker back has closed the pipes too.
    done = subprocess.run(["sh", "-c", script], cwd=project.folder, capture_output=True)

    assert (done.returncode, is_marked()) == (-9, True)


def test_a_file_that_is_edited_meanwhile_keeps_the_edit(project, capfd):
    skip(project.write(POLLUTED))
    subprocess.run(["git", "init", "-q"], cwd=project.folder, check=True)

    with unskipped(project.folder, "test_it") as lifted:
        project.write("def test_it(): 'fixed'")

    assert lifted and project.lines("test_it.py")[-1] == "def test_it(): 'fixed'"
    assert "test_it.py was not put back: it was edited meanwhile" in capfd.readouterr().err


def test_a_persons_skip_and_another_tests_marker_stay(project):
    project.write(f"@pytest.mark.skip('flaky')\n{POLLUTED}")
    is_marked = skip(project)

    with unskipped(project.folder, "test_a") as lifted:
        assert not lifted and is_marked()
