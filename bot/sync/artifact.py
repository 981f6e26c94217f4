"""Find the state that the sync workflow's last run uploaded as an artifact, and unpack it.

Any run can upload an artifact of that name: a fork's pull request, or a rerun of a stranger's code.
So the run that made one is checked before it is downloaded.
"""

import logging
import sqlite3
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import islice
from pathlib import Path

from bot.errors import BadInput
from bot.github.actions_values import Artifact
from bot.github.errors import REFUSALS, Gone, NotFound
from bot.github.repo import Repo
from bot.github.values import RepoInfo
from bot.model.sync_workflow import EVENTS, PATH, STATE_ARTIFACT
from bot.store.database import Database
from bot.sync import files

log = logging.getLogger(__name__)

MOST_LISTED = 1000
MOST_BYTES = 2 << 30
MOST_DELETED = 10  # in one sync


class StateArtifacts:
    """The state artifacts of `workflow`, a file's path, on the default branch."""

    def __init__(self, repo: Repo, info: RepoInfo, workflow: str) -> None:
        self._actions, self._info, self._workflow = repo.actions, info, workflow
        listed = self._actions.artifacts_named(STATE_ARTIFACT, MOST_LISTED)
        self._unread: Iterator[Artifact] = (
            artifact
            for artifact in listed
            if not artifact.expired and artifact.head_repo_id in (0, info.id)
        )

    def restore(self, folder: Path) -> bool:
        """Unpack the newest sound state into `folder`. Return False if there is none."""
        for artifact in filter(self._is_ours, self._unread):
            try:
                self._unpack(artifact, folder)
            except (NotFound, Gone, zipfile.BadZipFile, zlib.error, sqlite3.Error) as error:
                log.warning("The state of run %d is left out: %s", artifact.run_id, error)
            else:
                log.info("Going on from the state of run %d", artifact.run_id)
                return True
        return False

    def delete_older(self) -> None:
        """Free the storage of those before the restored one, which stays in case this run dies."""
        for artifact in islice(self._unread, MOST_DELETED):
            with suppress(*REFUSALS):
                self._actions.delete_artifact(artifact.id)

    def _is_ours(self, artifact: Artifact) -> bool:
        try:
            run = self._actions.run(artifact.run_id)
        except (NotFound, Gone):
            return False
        source = (run.path, run.head_repo_id, run.head_branch)
        own = (self._workflow, self._info.id, self._info.default_branch)
        if not (is_ours := source == own and run.event in EVENTS):
            log.warning("Run %d is no sync of the default branch; its state is ignored", run.id)
        return is_ours

    def _unpack(self, artifact: Artifact, folder: Path) -> None:
        """The database is moved in last, so a folder that has it has the rest."""
        with (
            tempfile.TemporaryDirectory(dir=folder, prefix=".") as name,
            self._actions.download_artifact(artifact.id, MOST_BYTES) as packed,
            zipfile.ZipFile(packed) as archive,
        ):
            scratch = Path(name)
            archive.extractall(scratch, set(archive.namelist()) & set(files.FILES))
            address = f"{(scratch / files.DATABASE).resolve().as_uri()}?mode=rw"
            with closing(sqlite3.connect(address, uri=True)) as database:
                database.execute("SELECT id FROM repositories")
            for file in reversed(files.FILES):
                if (scratch / file).exists():
                    (scratch / file).replace(folder / file)


@contextmanager
def fetched_database(repo: Repo, info: RepoInfo) -> Iterator[Database]:
    """Open a temporary copy of the database that the workflow uploaded last."""
    with tempfile.TemporaryDirectory() as name:
        if not StateArtifacts(repo, info, PATH).restore(Path(name)):
            raise BadInput(f"no run of {PATH} in {info.full_name} has left a state to fetch")
        with closing(files.open_database(Path(name))) as database:
            yield database
