from pathlib import Path
from typing import Annotated

import typer

from bot.config.reading import PATHS, local_config
from bot.config.schema import schema_text
from bot.init import files, rerun_workflow, runner_bundle
from bot.init.checkout import ProjectFolder
from bot.init.ci_jobs import CopiedCi, copy_ci
from bot.init.projects import Project, recognise
from bot.init.source import EXAMPLE, check_source, is_pinned

JENKINSFILE = ".github/flakybot.Jenkinsfile"

ARTIFACT = "junit-${{ github.job }}-${{ strategy.job-index }}-${{ github.run_attempt }}"
ACTIONS_STEPS = """
So that the bot knows passing tests by name, have your CI job write a report and keep it:

    - run: {junit}
    - uses: actions/upload-artifact@{version}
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
    update: Annotated[
        bool, typer.Option("--update", help="Copy CI's set-up again, and renew the runner.")
    ] = False,
    source: Annotated[
        str,
        typer.Option(
            metavar="ADDRESS", help=f"Have CI install all of flakybot from here: {EXAMPLE}"
        ),
    ] = "",
    jenkins: Annotated[
        bool | None,
        typer.Option("--jenkins/--actions", help="Where reruns go. By default, to the CI in use."),
    ] = None,
    enterprise: Annotated[
        bool | None,
        typer.Option(
            "--enterprise-server/--github-com", help="By default, what the git remotes say."
        ),
    ] = None,
    schema: Annotated[
        bool, typer.Option("--schema", help="Print the config's JSON Schema, and write nothing.")
    ] = False,
) -> None:
    """Write a config, a rerun workflow copied from this project's CI, and the runner that it uses.

    Only --update replaces a file.
    """
    if schema:
        print(schema_text(), end="")
        return
    source, folder = check_source(source) if source else "", ProjectFolder(Path.cwd())
    top, rerun = folder.top, local_config(folder.top).rerun
    if jenkins is None:
        jenkins = bool(rerun.jenkins_job) or (
            any(top.glob("Jenkinsfile*")) and not folder.workflows()
        )
    enterprise = folder.is_on_enterprise_server() if enterprise is None else enterprise
    projects = recognise(top)
    project = (projects or [UNKNOWN])[0]
    set_up = [line for one in projects if one is project or one.is_driven for line in one.set_up]
    ci = CopiedCi() if jenkins else copy_ci(folder.workflows(), folder.read)
    needs_command = not project.is_driven and bool(projects or not ci.jobs)

    if found := " and ".join(one.runner for one in projects):
        print(f"Found {found}.")
    elif not ci.jobs:
        print("Found no test runner that flakybot knows.")
    config = next((name for name in PATHS if folder.has(name)), PATHS[0])
    _write(
        folder,
        config,
        files.config(["jenkins_job"] * jenkins + ["command"] * needs_command).encode(),
    )
    path = JENKINSFILE if jenkins else f".github/workflows/{Path(rerun.workflow).name}"
    earlier = (folder.read(path) or b"").decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    if ci.jobs:
        text = files.with_source(rerun_workflow.text_of(ci.jobs, earlier if update else ""), source)
    else:
        text = (files.jenkinsfile if jenkins else files.workflow)(source, set_up)
    text = files.for_enterprise_server(text) if enterprise and not jenkins else text
    text = rerun_workflow.with_checksum(text) if ci.jobs else text
    # With nothing to copy from, the set-up that a person wrote is better than a guess.
    renews = update and bool(ci.jobs)
    if renews and earlier and earlier != text and not rerun_workflow.is_unedited(earlier):
        _write(folder, f"{path}.old", folder.read(path) or b"", replace=True)
    is_written = _write(folder, path, text.encode(), replace=renews)
    if runner_bundle.PATH in (text if is_written else earlier) and not source:
        _write(folder, runner_bundle.PATH, runner_bundle.bundle(), replace=update)
    if is_written:
        _advise(ci, source)
    elif ci.jobs and not update:
        print("\n`flakybot init --update` copies the set-up from CI, in place of that workflow's.")
    if needs_command:
        print(
            f"\nTo rerun a test, flakybot needs your test command: set rerun.command in {config}."
        )
    if not update:
        values = {"junit": project.junit, "reports": project.reports, "artifact": ARTIFACT}
        values["version"] = "v3-node20" if enterprise else "v4"
        print((JENKINS_STEPS if jenkins else ACTIONS_STEPS).format(path=path, **values), end="")


def _write(folder: ProjectFolder, name: str, data: bytes, replace: bool = False) -> bool:
    if folder.has(name) and not replace:
        print(f"Kept {name}, which exists.")
        return False
    is_same = folder.read(name) == data
    folder.write(name, data)
    print(f"{name} is up to date." if is_same else f"Wrote {name}.")
    return True


def _advise(ci: CopiedCi, source: str) -> None:
    for job in ci.jobs:
        legs = f", a matrix of {len(job.legs)}" if len(job.legs) > 1 else ""
        print(f"\nCopied {job.source}{legs}.")
        print("".join(f"  Left out {one}.\n" for one in job.left_out), end="")
        print("".join(f"  CHECK: {one}.\n" for one in job.to_check), end="")
    for problem in ci.problems:
        print(f"\nNot copied: {problem}.")
    if not ci.jobs:
        print('\nNo test job was found to copy. Check the step "Install the project", a guess.')
    if source and not is_pinned(source):
        print(f"\nWhat {source} holds can change. Pin it with @COMMIT or #sha256=HASH.")
    print("\nCommit these files to the default branch.")
