"""Download the logs of an attempt's jobs as one zip, to save API calls."""

import re
import shutil
import tempfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import BinaryIO

from bot.errors import RetryLater
from bot.github.actions import LOG_LIMIT, Actions
from bot.github.actions_values import WorkflowJob, WorkflowRun
from bot.github.errors import REFUSALS, RateLimited

FEWEST_JOBS = 3  # the zip holds each log twice, whole and by step
_WHOLE_LOG = re.compile(r"-?\d+_([^/]*)\.txt")
_JOB_NAME = re.compile(rb"^\S+ Complete job name: (.*)$", re.MULTILINE)
_OPENING = 1 << 16
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)


class RunLogs:
    def __init__(self, archive: zipfile.ZipFile | None = None, jobs: Sequence[WorkflowJob] = ()):
        self._archive = archive
        self._members = _members(archive, jobs) if archive else {}

    def take(self, job: WorkflowJob) -> BinaryIO | None:
        """Return the job's log as a temporary file, or None if it must be downloaded by itself."""
        if self._archive is None or job.id not in self._members:
            return None
        with suppress(*_DAMAGE), ExitStack() as unless_whole:
            file = unless_whole.enter_context(tempfile.TemporaryFile())
            with self._archive.open(self._members[job.id]) as member:
                shutil.copyfileobj(member, file)
            unless_whole.pop_all()
            return file
        return None


@contextmanager
def logs_of(
    actions: Actions, attempt: WorkflowRun, jobs: Sequence[WorkflowJob]
) -> Iterator[RunLogs]:
    """Open the attempt's archive of logs, or yield an empty one if it cannot be had.

    `jobs` are all that the attempt lists, so that two with the same name are noticed.
    """
    with ExitStack() as files:
        try:
            file = files.enter_context(actions.download_logs(attempt.id, attempt.attempt))
            logs = RunLogs(files.enter_context(zipfile.ZipFile(file)), jobs)
        except RateLimited:
            raise
        except (RetryLater, *REFUSALS, *_DAMAGE):
            # GitHub cuts off a large archive after about 30 s, so a retry would not help.
            logs = RunLogs()
        yield logs


def _members(archive: zipfile.ZipFile, jobs: Sequence[WorkflowJob]) -> dict[int, zipfile.ZipInfo]:
    """Map job ids to their logs in the zip, by name. Jobs that share a name get none."""
    named = [
        (_job_name(archive, member) or found[1], member)
        for member in archive.infolist()
        if (found := _WHOLE_LOG.fullmatch(member.filename)) and 0 < member.file_size <= LOG_LIMIT
    ]
    members = {_plain(name): member for name, member in named}
    in_zip = Counter(_plain(name) for name, _ in named)
    listed = Counter(_plain(job.name) for job in jobs)
    names = {job.id: _plain(job.name) for job in jobs}
    return {id: members[name] for id, name in names.items() if in_zip[name] == listed[name] == 1}


def _job_name(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> str:
    """Read the job's name from its log, since the file's name is cut at 90 characters."""
    with archive.open(member) as log:
        found = _JOB_NAME.search(log.read(_OPENING))
    return found[1].decode(errors="replace") if found else ""


def _plain(name: str) -> str:
    """Remove whitespace and the characters that a file name cannot hold."""
    return re.sub(r'[\s/\\:*?"<>|]', "", name)
