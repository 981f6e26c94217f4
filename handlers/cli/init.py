import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from bot.config.reading import PATHS, local_config
from bot.config.repository import Config
from bot.config.schema import schema_text
from bot.errors import BadInput, RetryLater
from bot.init import files, no_server, own_source, rerun_workflow, runner_bundle, stamps
from bot.init.advice import account_of
from bot.init.checkout import ProjectFolder
from bot.init.ci_jobs import WHOLE, CopiedCi, Evidence, copy_ci
from bot.init.enterprise_server import for_enterprise_server, stop_saving_caches
from bot.init.projects import Project, recognise
from bot.init.source import EXAMPLE, check_source, is_pinned
from bot.model import sync_workflow
from bot.model.controls import CONTROLS
from bot.templates.words import count
from handlers.cli.personal_token import addresses, personal_token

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
"""
UPLOAD_STEPS = """
On another CI, send the report instead: flakybot upload '{reports}' --url SERVER
"""
JENKINS_STEPS = """
So that the bot knows passing tests by name, have your test stage write a report and publish it:

    steps {{ sh '{junit}' }}
    post {{ always {{ junit '{reports}' }} }}

Make a Pipeline job from {path}, build it once by hand,
and give its address as rerun.jenkins_job in the config.
"""
NO_SERVER_STEPS = """
So that the bot may open pull requests, tick "Allow GitHub Actions to create and approve pull
requests" in the repository's Settings > Actions > General.
"""
UNKNOWN = Project(runner="", junit="YOUR TEST COMMAND, writing junit.xml")


def command(
    update: Annotated[
        bool, typer.Option("--update", help="Copy CI's set-up again, and renew the runner.")
    ] = False,
    without_server: Annotated[
        bool, typer.Option("--no-server", help="Also write the workflow that runs the whole bot.")
    ] = False,
    job: Annotated[
        list[str] | None,
        typer.Option(metavar="'FILE: JOB'", help="Copy this job too, as in 'ci.yml: check'."),
    ] = None,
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
    top, settings = folder.top, local_config(folder.top)
    rerun, syncs = settings.rerun, without_server or folder.has(sync_workflow.PATH)
    if jenkins is None:
        jenkins = bool(rerun.jenkins_job) or (
            any(top.glob("Jenkinsfile*")) and not folder.workflows()
        )
    enterprise = folder.is_on_enterprise_server() if enterprise is None else enterprise
    if without_server and (jenkins or enterprise):
        raise BadInput(
            "--no-server needs GitHub Actions on github.com;"
            " if this project has that, add --actions --github-com"
        )
    projects = recognise(top)
    project = (projects or [UNKNOWN])[0]
    set_up = [line for one in projects if one is project or one.is_driven for line in one.set_up]
    path = JENKINSFILE if jenkins else f".github/workflows/{Path(rerun.workflow).name}"
    earlier = (folder.read(path) or b"").decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    ci = CopiedCi() if jenkins else _copy(folder, path, earlier, job or [])
    if enterprise:
        stop_saving_caches(ci, folder.read)
    runners = [found for copied in ci.jobs for found in copied.runners]
    is_driven = project.is_driven or any(found.is_a_runner and found.is_hooked for found in runners)
    needs_command = not (is_driven or rerun.command)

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
    if ci.jobs:
        text = rerun_workflow.text_of(ci, earlier if update else "", bool(rerun.command))
        text = files.with_source(text, source)
    else:
        text = (files.jenkinsfile if jenkins else files.workflow)(source, set_up)
    text = for_enterprise_server(text) if enterprise and not jenkins else text
    text = no_server.with_wake_job(text) if syncs and not jenkins else text
    text = stamps.with_checksum(text) if ci.jobs else text
    # With nothing to copy from, the set-up that a person wrote is better than a guess.
    renews = update and bool(ci.jobs)
    if renews and earlier and earlier != text and not stamps.is_unedited(earlier):
        _write(folder, f"{path}.old", folder.read(path) or b"", replace=True)
    is_written = _write(folder, path, text.encode(), replace=renews)
    if runner_bundle.PATH in (text if is_written else earlier) and not source:
        _write(folder, runner_bundle.PATH, runner_bundle.bundle(), replace=update)
    if without_server or (syncs and update):
        _write_sync_workflow(folder, source, ci, settings, update)
    if is_written:
        _advise(ci, source, bool(rerun.command), jenkins)
    elif ci.jobs and not update:
        print("\n`flakybot init --update` copies the set-up from CI, in place of that workflow's.")
    if without_server:
        print(NO_SERVER_STEPS, end="")
    if without_server and not is_written and no_server.WAKE_JOB not in earlier:
        print(
            f"\nCHECK: {path} does not wake the bot, so a rerun's answer waits for the next sync."
            " Run `flakybot init --update`, or delete the file and run this again."
        )
    if needs_command:
        print(
            "\nCHECK: flakybot found no test runner here that it can start itself."
            f" Set rerun.command in {config}, and run `flakybot init --update`."
        )
    if not update:
        values = {"junit": project.junit, "reports": project.reports, "artifact": ARTIFACT}
        values["version"] = "v3-node20" if enterprise else "v4"
        steps = JENKINS_STEPS if jenkins else ACTIONS_STEPS + UPLOAD_STEPS * (not syncs)
        print(steps.format(path=path, **values), end="")


def _write_sync_workflow(
    folder: ProjectFolder, source: str, ci: CopiedCi, settings: Config, update: bool
) -> None:
    path, earlier = sync_workflow.PATH, folder.read(sync_workflow.PATH)
    if earlier and not update:
        print(f"Kept {path}, which exists.")
        return
    if source := source or own_source.pinned_address() or "":
        print(f"The bot will be installed from {source}, which a runner must be able to read.")
    else:
        print("This flakybot comes from no published commit, so the project gets a copy of it.")
        source, wheel = own_source.wheel()
        _write(folder, source, wheel, replace=True)
    awaited = no_server.awaited_workflows(folder.workflows(), folder.read, ci, settings)
    text = no_server.workflow(source, awaited, settings, datetime.now(UTC).date())
    if earlier and not stamps.is_unedited(earlier.decode(errors="replace").replace("\r\n", "\n")):
        _write(folder, f"{path}.old", earlier, replace=True)
    _write(folder, path, stamps.with_checksum(text).encode(), replace=True)
    names = CONTROLS.sub("?", " or ".join(f'"{name}"' for name in awaited))
    after = f"after {names}, " if awaited else ""
    print(f"It runs {after}on a comment that mentions @flakybot, and every 6 hours.")


def _write(folder: ProjectFolder, name: str, data: bytes, replace: bool = False) -> bool:
    if folder.has(name) and not replace:
        print(f"Kept {name}, which exists.")
        return False
    is_same = folder.read(name) == data
    folder.write(name, data)
    print(f"{name} is up to date." if is_same else f"Wrote {name}.")
    return True


def _copy(folder: ProjectFolder, own: str, earlier: str, asked: list[str]) -> CopiedCi:
    paths = [path for path in folder.workflows() if path != own]
    recorded = stamps.evidence_in(earlier)
    chosen = [*asked, *(job for job, steps in recorded.items() if WHOLE in steps)]
    evidence = {**recorded, **_from_logs(folder, paths), **{job: [WHOLE] for job in chosen}}
    ci = copy_ci(paths, folder.read, evidence)
    known = {job.copy.source for job in ci.jobs} | {job.source for job in ci.skipped}
    if unknown := set(asked) - known:
        raise BadInput(f"--job: there is no job {min(unknown)!r}; name one as in 'ci.yml: check'")
    return ci


def _from_logs(folder: ProjectFolder, paths: list[str]) -> Evidence:
    """Ask CI's logs which steps run tests, where a token and a remote are at hand."""
    token, remote = personal_token(), folder.remote()
    if not (token and remote and paths):
        return {}
    # Imported here: GitHub's client takes long to load.
    from bot.ci.actions.steps_with_tests import steps_with_tests
    from bot.github.errors import GitHubError
    from bot.github.repo import with_token

    host, name = remote
    api_url = addresses().github_api_url
    if host != "github.com" and "FLAKYBOT_GITHUB_API_URL" not in os.environ:
        print(f"To choose jobs by their logs, set FLAKYBOT_GITHUB_API_URL to the API of {host}.")
        return {}
    try:
        evidence = steps_with_tests(with_token(api_url, token, name).actions, paths, folder.read)
    except (GitHubError, RetryLater) as error:
        print(f"The logs of {name} could not be read, so jobs are chosen by their words: {error}")
        return {}
    print(f"Read the logs of {count(len(evidence), 'job')} of {name}.")
    return evidence


def _advise(ci: CopiedCi, source: str, has_command: bool, jenkins: bool) -> None:
    for line in account_of(ci, has_command):
        print(CONTROLS.sub("?", line))
    if ci.skipped and not personal_token():
        print("With a token in GITHUB_TOKEN, jobs are chosen by what their logs show.")
    if not ci.jobs:
        why = "" if jenkins else "no test job was found to copy, so "
        print(f'\nCHECK: {why}the step "Install the project" is a guess.')
    if source and not is_pinned(source):
        print(f"\nWhat {source} holds can change. Pin it with @COMMIT or #sha256=HASH.")
    print("\nCommit these files to the default branch.")
