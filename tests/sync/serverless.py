"""A world with no server: GitHub starts the sync workflow, each time on a new machine.

The workflow's triggers, `if` and permissions are read from the file. Its `flakybot sync --restore`
runs in this process, on the world's clock, and whatever the data folder then holds is uploaded.
"""

import io
import json
import os
import shutil
import sqlite3
import tempfile
import zipfile
from contextlib import closing, redirect_stdout
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from pathlib import Path
from unittest import mock

import typer
import yaml

from bot.config.repository import Config
from bot.errors import BadInput
from bot.init import no_server
from bot.model import sync_workflow
from bot.sync.files import DATABASE, open_database
from bot.sync.run import SyncBot
from handlers.cli import sync as sync_command
from tests.scenarios.story import FILE, SOURCE, Story
from tests.scenarios.world import START
from tests.standin import GitHub, Job, Run, rerun_workflow, shapes, triggers, workflows
from tests.standin.executor import Runner, should_run
from tests.standin.rules import ACTIONS

PINNED = f"git+https://github.com/acme/flakybot@{'a' * 40}"
_MACHINE = tempfile.TemporaryDirectory()


@cache
def _database(folder):
    """One engine for every job, since each new one migrates and compiles its queries again."""
    database = open_database(folder)
    database.close()
    return database, (folder / DATABASE).read_bytes()


def _open_quickly(folder):
    restored = (folder / DATABASE).exists()
    database, empty = _database(folder)
    if not restored:
        (folder / DATABASE).write_bytes(empty)
    return database


class Killed(BaseException):
    """The process has been killed."""


@dataclass
class Synced:
    run: Run
    calls: list
    code: int = 0
    summary: str = ""


class Serverless:
    bot, url = None, "https://no.server.test"

    def __init__(self, now=START):
        self.now = now
        self.github = GitHub(lambda: self.now)
        self.github.slug = ACTIONS.removesuffix("[bot]")  # so stories know the bot's comments
        self.synced = []
        self.dies_before_write = None  # 1: before the next sync's first write
        self.uploads_when_killed = False  # as when only the step is cancelled, or times out
        self.as_app = None  # the login of an App whose token the workflow is given

    def __enter__(self):
        self.github.__enter__()
        return self

    def __exit__(self, *error):
        self.github.__exit__(*error)

    def skip(self, **length):
        self.now += timedelta(**length)

    def wait(self, *, step=timedelta(days=1), **length):
        end = self.now + timedelta(**length)
        while self.now < end:
            self.now = min(end, self.now + step)
            for repo in self.github.repos:
                triggers.tick(repo)
            self.settle()

    def settle(self):
        """Run the sync workflow until nothing starts it."""
        for repo in self.github.repos:
            for _ in range(50):
                if (started := self._next_run(repo)) is None:
                    break
                self._execute(*started)
            else:
                raise AssertionError("the workflow starts itself in a loop")

    def _next_run(self, repo):
        for run in repo.dispatches:
            if run.workflow.path == sync_workflow.PATH:
                return run, {"repository": shapes.repository(repo)}
        if not repo.starts:
            return None
        start, where = repo.starts.pop(0), {"sha": repo.head, "branch": repo.default_branch}
        return Run(repo, start.workflow, start.event, by=start.by, **where), start.payload

    def _execute(self, run, payload):
        job = workflows.read(run.repo, sync_workflow.PATH)["jobs"]["sync"]
        contexts = workflows.contexts(run)
        contexts["github"]["event"] = payload
        if not should_run(job, contexts, failed=False):
            run.finish(Job("sync", "skipped"), conclusion="skipped")
            return
        self.skip(seconds=30)
        token = self.github.workflow_token(run.repo, job["permissions"])
        if self.as_app:
            self.github.tokens[token].login, self.github.tokens[token].home = self.as_app, None
        before, synced = len(self.github.requests), Synced(run, [])
        folder = Path(_MACHINE.name, "job")
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        (folder / "event.json").write_text(json.dumps(payload))
        state = self.run_job(synced, folder, token)
        synced.calls = self.github.requests[before:]
        self.synced.append(synced)
        artifacts = {sync_workflow.STATE_ARTIFACT: state} if state else {}
        run.finish(Job("sync", "failure" if synced.code else "success", artifacts=artifacts))

    def run_job(self, synced, folder, token):
        """Return the files to upload."""
        environment = {
            "GITHUB_TOKEN": token,
            "GH_TOKEN": "",
            "FLAKYBOT_GITHUB_TOKEN": "",
            "GITHUB_REPOSITORY": synced.run.repo.full_name,
            "GITHUB_EVENT_PATH": str(folder / "event.json"),
            "GITHUB_STEP_SUMMARY": str(folder / "summary.md"),
            "FLAKYBOT_GITHUB_API_URL": self.github.api_url,
            "FLAKYBOT_DATA_DIR": str(folder / "state"),
        }
        with (
            mock.patch.dict(os.environ, environment),
            mock.patch.multiple(sync_command, SyncBot=self._bot, start_logging=lambda _: None),
            mock.patch("bot.sync.files.open_database", _open_quickly),
            redirect_stdout(io.StringIO()),
        ):
            try:
                sync_command.command(restore=True)
            except typer.Exit as stop:
                synced.code = stop.exit_code
            except BadInput as error:
                synced.code, synced.summary = 2, str(error)
            except Killed:
                synced.code, synced.summary = 137, "Killed"
                if not self.uploads_when_killed:
                    return {}
        synced.summary = synced.summary or (folder / "summary.md").read_text()
        return {file.name: file.read_bytes() for file in folder.glob("state/*")}

    def _bot(self, settings, github):
        bot = SyncBot(settings, github, lambda: self.now)
        fatal, self.dies_before_write = self.dies_before_write, None

        def sleep(seconds):
            self.skip(seconds=seconds)
            if len(bot.outcome.writes) + 1 == fatal:
                raise Killed

        bot.sleep = sleep
        return bot


class Project(Story):
    """A repository that has committed what `init --no-server` writes, and has synced once."""

    def __init__(self, world, config=None, reruns=False, files=None, **options):
        config = {"probes": {"suspects": False}, "rerun": {"rehearse": False}} | (config or {})
        files = {FILE: SOURCE} | (files or {})
        files[".github/flakybot.yml"] = yaml.safe_dump(config)
        settings = Config.model_validate(config)
        files[sync_workflow.PATH] = no_server.workflow(PINNED, ["CI"], settings, START.date())
        super().__init__(world, files=files, installed=False, **options)
        self.actions_may_open_pulls = True
        if reruns:
            rerun_workflow.add_to(self.repo)
            woken = no_server.with_wake_job(self.read(rerun_workflow.PATH))
            self.commit({rerun_workflow.PATH: woken})
        self.sync()

    def sync(self):
        """A run on the schedule."""
        self.world.skip(minutes=1)
        triggers.tick(self.repo)
        self.settle()
        return self.world.synced[-1]

    def lose_state(self):
        for run in self.runs:
            if run.workflow.path == sync_workflow.PATH:
                run.expire()

    @property
    def bot_comments(self):
        comments = (comment for issue in self.conversations for comment in issue.comments)
        return [comment for comment in comments if comment.author.endswith("[bot]")]

    def wake_from(self, trial):
        """Run the last job of the rerun workflow, with its real `curl`."""
        source = workflows.read(self.repo, trial.workflow.path)
        job = source["jobs"][no_server.WAKE_JOB]
        contexts = workflows.contexts(trial)
        contexts["github"]["token"] = self.github.workflow_token(self.repo, job["permissions"])
        with tempfile.TemporaryDirectory() as name:
            runner = Runner(trial, Path(name), contexts | {"matrix": {}}, {}, [])
            runner.work(source, no_server.WAKE_JOB, {})
        self.settle()

    def state_of(self, test):
        (state,) = self.world.synced[-1].run.artifacts
        with (
            tempfile.TemporaryDirectory() as name,
            zipfile.ZipFile(io.BytesIO(state.data)) as packed,
            closing(sqlite3.connect(packed.extract(DATABASE, name))) as database,
        ):
            query = "SELECT state FROM tests WHERE name LIKE ?"
            return database.execute(query, [f"%{test}"]).fetchone()[0]
