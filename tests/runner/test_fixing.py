"""`flakybot fix` leaves a proven patch or nothing, and never loses anybody's work."""

import json
import os
import signal
import subprocess

import pytest

from bot.runner.fixing.snapshots import Snapshot
from tests.runner.flakes import MODE, write
from tests.runner.test_unskipping import skip

NO_RULE = {  # the leak is in a default argument, which a test cannot reach
    "shop.py": "def add(item, cart=[]):\n    cart.append(item)\n    return cart\n",
    "test_it.py": "import shop\n\n\ndef test_it():\n    assert shop.add(1) == [1]\n",
}
CHEAT = "sed -i 's/== \\[1\\]/== [1] or True/' test_it.py"
FIX = "sed -i 's/cart=\\[\\]):/cart=()):\\n    cart = list(cart)/' shop.py"
GIT = "git -c user.name=x -c user.email=x@example.com"


def at_work(project, files):
    """Commit the files, and leave staged, unstaged, untracked and ignored work on top."""
    write(project.folder, {**files, "notes.md": "a\nb\nc\n", ".gitignore": ".env\n__pycache__\n"})
    done = project.shell(
        f"git init -q && git add . && {GIT} commit -qm first && echo staged >> notes.md && "
        "git add . && echo unstaged >> notes.md && echo new > draft.txt && echo KEY=1 > .env"
    )
    assert done.returncode == 0, done.stderr
    return lambda: (
        project.shell(
            "git rev-parse HEAD --abbrev-ref HEAD; git status -s; git diff; git diff --cached; "
            "cat draft.txt .env; ls -l notes.md | cut -c 1-10"
        ).stdout
    )


@pytest.mark.slow
def test_a_rules_patch_is_left_in_the_tree_and_lifts_the_skip(project, cli):
    write(project.folder, MODE)
    skip(project)

    done = cli("fix", "test_it", "--budget", 60, "--json")

    said = json.loads(done.stdout)
    assert (done.returncode, said["fixed"], said["cause"]) == (0, True, "polluted")
    assert said["files"] == ["test_it.py"]
    assert [part["holds"] for part in said["proof"]["parts"]] == [True] * 4
    assert (
        "2 passed" in project.shell("pytest -q test_it.py::test_sandbox test_it.py::test_it").stdout
    )


@pytest.mark.slow
def test_with_no_rule_it_says_where_the_fault_is_and_changes_nothing(project, cli):
    state = at_work(project, NO_RULE)
    is_marked, before = skip(project), state()

    done = cli("fix", "test_it")

    assert (done.returncode, state(), is_marked()) == (1, before, True)
    assert "The fault is in shop.py" in done.stdout


@pytest.mark.slow
def test_an_agent_is_told_why_its_patch_was_refused_and_tries_again(project, cli, tmp_path_factory):
    state, brief = at_work(project, NO_RULE), tmp_path_factory.mktemp("agent") / "brief"
    before = state()
    agent = f"git stash -uq; if tee {brief} | grep -q 'was refused'; then {FIX}; else {CHEAT}; fi"

    done = cli("fix", "test_it", "--budget", 100, "--with", agent, "--json")

    said = json.loads(done.stdout)
    assert (done.returncode, said["files"]) == (0, ["shop.py"]), said
    for part in ("flakybot rerun test_it.py::test_it", "The fault is in shop.py", "cannot fail"):
        assert part in brief.read_text()
    project.shell("git checkout shop.py")
    assert state() == before


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_work_survives_an_agent_that_is_cut_short(project, ending):
    state = at_work(project, NO_RULE)
    is_marked, before = skip(project), state()
    agent = "git reset -q --hard; git clean -qfdx; echo x > shop.py; echo working; exec sleep 600"
    words = ["flakybot", "fix", "test_it", "--with", agent]

    with subprocess.Popen(words, cwd=project.folder, stderr=subprocess.PIPE, text=True) as fixing:
        assert "working\n" in fixing.stderr
        os.kill(fixing.pid, ending)
        fixing.stderr.read()  # until all that it started has ended

    assert (state(), is_marked()) == (before, True)
    assert fixing.returncode == (1 if ending == signal.SIGINT else -ending)


@pytest.mark.parametrize(
    ("command", "patched", "undone"),
    [
        ("git reset -q --hard; git clean -qfdx", [], []),
        (f"git checkout -qb own; git add -A; {FIX}; {GIT} commit -qam fix", ["shop.py"], []),
        (
            "chmod +x notes.md; rm .gitignore; mkdir new; echo 1 > new/file",
            [".gitignore", "new/file"],
            [],
        ),
        ("git checkout -q HEAD notes.md; sed -i s/a/A/ notes.md", ["notes.md"], ["notes.md"]),
        ("sed -i s/b/B/ notes.md", ["notes.md"], []),
    ],
)
def test_all_that_an_agent_did_is_undone_and_kept_as_a_patch(
    project, tmp_path_factory, command, patched, undone
):
    state, aside = at_work(project, NO_RULE), tmp_path_factory.mktemp("aside")
    before, snapshot = state(), Snapshot(project.folder, aside / "snapshot")
    assert project.shell(command).returncode == 0

    patch, reverted = snapshot.without_reverts(snapshot.roll_back(aside))

    assert (state(), patch.paths, reverted) == (before, patched, undone)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--with", " "], "--with is empty"),
        (["--budget", "0"], "above 0"),
        ([], "no test is named"),
    ],
)
def test_bad_input_is_named(project, cli, words, said):
    done = cli("fix", "test_it", *words)

    assert (done.returncode, said in done.stderr) == (2, True), done.stderr
