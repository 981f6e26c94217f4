from pathlib import Path
from typing import Annotated

import typer

from bot.config.reading import PATHS, local_config
from bot.config.schema import schema_text
from bot.errors import BadInput
from bot.init import files
from bot.init.projects import Project, recognise
from bot.init.source import EXAMPLE, check_source, is_pinned, own_source

JENKINSFILE = ".github/flakybot.Jenkinsfile"

ARTIFACT = "junit-${{ github.job }}-${{ strategy.job-index }}-${{ github.run_attempt }}"
ACTIONS_STEPS = """
So that the bot knows passing tests by name, have your CI job write a report and keep it:

    - run: {junit}
    - uses: actions/upload-artifact@v4
      if: ${{{{ !cancelled() }}}}
      with:
        name: {artifact}
        path: "{reports}"

On another CI, send the report instead: flakybot upload '{reports}' --url SERVER
"""
JENKINS_STEPS = """
So that the bot knows passing tests by name, have your test stage write a report and publish it:

    steps {{ sh '{junit}' }}
    post {{ always {{ junit '{reports}' }} }}

Make a Pipeline job from {path}, build it once by hand,
and give its address as rerun.jenkins_job in the config.
"""
UNKNOWN = Project(runner="", junit="YOUR TEST COMMAND, writing junit.xml")


def command(
    source: Annotated[
        str, typer.Option(metavar="ADDRESS", help=f"Where CI installs flakybot from: {EXAMPLE}")
    ] = "",
    jenkins: Annotated[
        bool | None,
        typer.Option("--jenkins/--actions", help="Where reruns go. By default, to the CI in use."),
    ] = None,
    schema: Annotated[
        bool, typer.Option("--schema", help="Print the config's JSON Schema, and write nothing.")
    ] = False,
) -> None:
    """Write a config and a rerun workflow for this project. No file is overwritten."""
    if schema:
        print(schema_text(), end="")
        return
    source = check_source(source) if source else own_source() or ""
    here = Path.cwd()
    top = next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)
    workflow = f".github/workflows/{Path(local_config(top).rerun.workflow).name}"
    if jenkins is None:
        jenkins = any(top.glob("Jenkinsfile*")) and not any(top.glob(".github/workflows/*.y*ml"))
    projects = recognise(top)
    project = (projects or [UNKNOWN])[0]
    set_up = [line for one in projects if one is project or one.is_driven for line in one.set_up]

    found = " and ".join(one.runner for one in projects)
    print(f"Found {found}." if found else "Found no test runner that flakybot knows.")
    needed = ["jenkins_job"] * jenkins + ["command"] * (not project.is_driven)
    config = next((name for name in PATHS if (top / name).exists()), PATHS[0])
    _write(top, config, files.config(needed))
    path = JENKINSFILE if jenkins else workflow
    text = (files.jenkinsfile if jenkins else files.workflow)(source, set_up)
    if _write(top, path, text):
        _advise(path, text, source)
    if not project.is_driven:
        print(
            f"\nTo rerun a test, flakybot needs your test command: set rerun.command in {config}."
        )
    steps = JENKINS_STEPS if jenkins else ACTIONS_STEPS
    values = {"junit": project.junit, "reports": project.reports, "artifact": ARTIFACT}
    print(steps.format(path=path, **values), end="")


def _write(top: Path, name: str, text: str) -> bool:
    path = top / name
    try:
        if path.exists() or path.is_symlink():
            print(f"Kept {name}, which exists.")
            return False
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8", newline="\n") as file:
            file.write(text)
    except OSError as error:
        raise BadInput(f"cannot write {name}: {error.strerror}") from None
    print(f"Wrote {name}.")
    return True


def _advise(path: str, text: str, source: str) -> None:
    if empty := files.SOURCE_LINE.search(text):
        line = text.count("\n", 0, empty.end()) + 1
        print(f"\nFill in FLAKYBOT_SOURCE on line {line} of {path}:")
        print(f"a pinned address of flakybot that you control, such as {EXAMPLE}")
    elif is_pinned(source):
        print(f"\nReruns install flakybot from {source}")
    else:
        print(f"\nWhat {source} holds can change. Pin it with @COMMIT or #sha256=HASH.")
    print('Check its "Install the project" step, which is a guess, and commit both files.')
