"""Run each command of the README as typed, in a fresh clone: python -m tests.readme

No environment is active, and the clone installs its own, so this needs a package index and is no
part of the suite. `.ci/run` calls it. GitHub is the stand-in. `flakybot` commands run in a small
project with a flaky test, as a reader would run them in their own.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from uv import find_uv_bin

from tests.scenarios.real_project import FILES
from tests.scenarios.story import job
from tests.standin import GitHub

TOP = Path(__file__).parents[1]
LONGEST = 900  # seconds for one command
# What pip and uv need to find their index.
KEPT = re.compile(r"(?i)(PIP|UV)_.*|(HTTPS?|NO)_PROXY|SSL_CERT_FILE|REQUESTS_CA_BUNDLE|HOME")
# By a command's first two words: what it must print. Those that go on until Ctrl-C get one then.
PRINTS = {
    "uv tool": "Installed 1 executable: flakybot",
    "make demo": "Ctrl-C stops both",
    "make run": "To register the GitHub App, open",
    "make test": " passed",
    "flakybot scan": "test_countsketch",
    "flakybot diagnose": "the cause is seed",
    "flakybot fix": "test_default_currency: fixed",
    "flakybot verify": "test_odd_bill",
    "flakybot init": "Wrote .github/workflows/flakybot-sync.yml",
}
UNTIL_CTRL_C = ("make demo", "make run")
NEW_TEST = "from bill import split\n\n\ndef test_odd_bill():\n    assert split(3, 1) == [3]\n"
LEAK = """import os


def test_default_currency():
    assert "CURRENCY" not in os.environ


def test_euros():
    os.environ["CURRENCY"] = "EUR"
"""


def commands_in(readme):
    blocks = re.findall(r"^```sh\n(.*?)^```", readme, re.MULTILINE | re.DOTALL)
    return [line for block in blocks for line in block.splitlines()]


def git(*args, cwd):
    who = ("-c", "user.name=maintainer", "-c", "user.email=maintainer@example.org")
    return subprocess.check_output(["git", *who, *args], cwd=cwd, text=True)


def fresh_clone(folder):
    """What a clone would hold once the working tree is committed."""
    for name in git("ls-files", "-z", "-co", "--exclude-standard", cwd=TOP).split("\0"):
        if (TOP / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(TOP / name, folder / name)
    return committed(folder)


def committed(folder):
    for step in (["init", "-qb", "main"], ["add", "."], ["commit", "-qm", "Begin"]):
        git(*step, cwd=folder)
    return folder


def readers_project(folder):
    for name, text in {**FILES, "tests/test_currency.py": LEAK}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    git("checkout", "-qb", "work", cwd=committed(folder))
    (folder / "tests/test_new.py").write_text(NEW_TEST)
    python = folder.parent / "bin/python"  # stands for the project's own, which has pytest
    python.parent.mkdir()
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    return folder


def clean_environment(github):
    folders = os.environ["PATH"].split(os.pathsep)
    plain = [one for one in folders if not (Path(one).parent / "pyvenv.cfg").exists()]
    return {name: value for name, value in os.environ.items() if KEPT.fullmatch(name)} | {
        "PATH": os.pathsep.join(plain),
        "PYTHONUNBUFFERED": "1",
        "FLAKYBOT_HOST": "127.0.0.1",
        "PORT": "0",
        "FLAKYBOT_GITHUB_API_URL": github.environment["FLAKYBOT_GITHUB_API_URL"],
        "GITHUB_TOKEN": github.personal_token(),
    }


def with_uv(env, home):
    """Put uv on the path, and keep what it installs in `home`."""
    (folder := home / "bin").mkdir(parents=True)
    (folder / "uv").symlink_to(find_uv_bin())
    env = env | {"UV_TOOL_DIR": str(home / "tools"), "UV_TOOL_BIN_DIR": str(folder)}
    return env | {"PATH": f"{folder}{os.pathsep}{env['PATH']}", "UV_PYTHON_DOWNLOADS": "never"}


def run(script, name, folder, env):
    """Fails unless the command prints what it should, and ends well."""
    if name == "make test":  # the whole suite is another step of CI
        env = env | {"PYTEST_ADDOPTS": "-k test_machine"}
    with tempfile.NamedTemporaryFile() as log:
        options = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        process = subprocess.Popen(
            ["sh", "-ec", script], cwd=folder, env=env, start_new_session=True, **options
        )
        deadline, is_up = time.monotonic() + LONGEST, False
        try:
            while process.poll() is None and time.monotonic() < deadline and not is_up:
                time.sleep(0.5)
                is_up = name in UNTIL_CTRL_C and PRINTS[name] in Path(log.name).read_text()
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGINT if is_up else signal.SIGKILL)
        code, printed = process.wait(60), Path(log.name).read_text()
    if not (is_up or code == 0) or PRINTS[name] not in printed or "Traceback" in printed:
        sys.exit(f"{printed[-5000:]}\n`{name}` did not work as the README says (exit {code}).")


def main():
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that no command outlives us
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would ignore it
    with tempfile.TemporaryDirectory() as name, GitHub() as github:
        github.create_repo("OWNER/REPO", FILES, installed=False).ci(
            job(fails="test_countsketch")
        ).rerun(job())
        clone, project = fresh_clone(Path(name, "flakybot")), readers_project(Path(name, "shop"))
        env = with_uv(clean_environment(github), Path(name, "uv"))
        in_project = env | {"PATH": f"{project.parent}/bin{os.pathsep}{env['PATH']}"}
        for line in commands_in((TOP / "README.md").read_text()):
            print(f"$ {line}", flush=True)
            where = (project, in_project) if line.startswith("flakybot ") else (clone, env)
            run(line, " ".join(line.split()[:2]), *where)
    print("Each command of the README works.")


if __name__ == "__main__":
    main()
