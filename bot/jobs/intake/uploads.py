"""An upload is read and stored at once. Its claims are checked later: GitHub may be down."""

import hashlib
import json
import logging
import zlib
from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime

from pydantic import TypeAdapter
from sqlalchemy import delete
from sqlalchemy.exc import IntegrityError
from sqlmodel import col, func, select

from bot.ci.trust import checked, distrusted
from bot.ci.upload.fields import Claim
from bot.ci.upload.files import Files, read_files
from bot.errors import BadInput
from bot.github.errors import NotFound
from bot.github.repo import Repo
from bot.jobs import catalog
from bot.jobs.context import Bot
from bot.jobs.excuses.gate import GateAnswer, answer_gate
from bot.jobs.intake.results import record
from bot.jobs.intake.upload_senders import Sender
from bot.jobs.repositories import find_repository, run_for
from bot.model.redaction import redact
from bot.model.redaction.credentials import without_credentials
from bot.model.results import Outcome, Report
from bot.model.runs import Origin, Trust
from bot.store.runs import find_run
from bot.store.same_job import UNTRUSTED, UPLOAD
from bot.store.tables.repositories import Repository
from bot.store.tables.runs import RunRow
from bot.store.tables.uploads import WaitingUpload
from bot.store.tokens import note_use

MAX_WARNINGS = 50
REPEAT = (
    "nothing changed. If these files are from another part of a matrix or of a split job, "
    "give each part its own --job or --shard; if from a re-run, its own --attempt"
)

log = logging.getLogger(__name__)


class NoReports(BadInput):
    """No file of an upload is a report."""


@dataclass(frozen=True, kw_only=True)
class Upload:
    """An upload that waits for its check. Stored as JSON, so a new field needs a default."""

    repository_name: str
    repository_id: int | None
    token_id: int | None
    origin: Origin
    report: Report
    problems: list[str]


@dataclass(frozen=True, kw_only=True)
class Receipt:
    status: str  # stored or repeat
    repository: str
    passed: int
    failed: int
    skipped: int
    warnings: list[str]
    gate: GateAnswer | None = None


_JSON = TypeAdapter(Upload)


def accept(bot: Bot, sender: Sender, claim: Claim, files: Files) -> Receipt:
    """Read and store an upload, and queue the check of its claims, all before returning."""
    repository = sender.repository
    origin = _origin(sender.vouches_for(claim), sender.trusted, bot.now())
    report, problems, is_whole = read_files(files, repository.config.seeds if repository else ())
    problems = [redact(problem)[:500] for problem in problems[:MAX_WARNINGS]]
    if report is None:
        raise NoReports("; ".join(problems[:3]))
    upload = Upload(
        repository_name=repository.full_name if repository else sender.name,
        repository_id=repository.id if repository else None,
        token_id=sender.token_id,
        origin=origin,
        report=report,
        problems=problems,
    )
    is_new = _keep(bot, upload)
    gate = None
    if claim.gate is not None:
        gate = answer_gate(bot, repository, origin, report, claim.gate, is_whole)
    counts = Counter(result.outcome for result in report.results)
    return Receipt(
        status="stored" if is_new else "repeat",
        repository=upload.repository_name,
        passed=counts[Outcome.PASSED] + report.unnamed_passes,
        failed=counts[Outcome.FAILED],
        skipped=counts[Outcome.SKIPPED] + report.unnamed_skips,
        warnings=problems if is_new else [REPEAT],
        gate=gate,
    )


def _origin(claim: Claim, trusted: bool, now: datetime) -> Origin:
    pairs = (redact(f"{name}={value}").partition("=") for name, value in claim.env.items())
    return Origin(
        provider=UPLOAD if trusted else UNTRUSTED,
        run=claim.run,
        attempt=claim.attempt,
        job=claim.job,
        shard=claim.shard,
        commit=claim.commit,
        head=claim.head if claim.head != claim.commit else "",
        base=claim.base,
        branch=claim.branch,
        pull_request=claim.pull_request,
        trust=Trust.BRANCH if trusted and not claim.fork else Trust.FORK,
        runner=claim.runner,
        env={name: value for name, _, value in pairs},
        finished_at=min(claim.finished_at or now, now),
        url=without_credentials(claim.build_url),
    )


def _keep(bot: Bot, upload: Upload) -> bool:
    """Store the upload and queue its check. Returns False if it was already received."""
    owner = upload.repository_id or upload.repository_name.lower()
    key = hashlib.sha256(json.dumps([owner, *upload.origin.identity]).encode()).hexdigest()
    data = zlib.compress(_JSON.dump_json(upload, exclude_defaults=True), 3)
    with bot.db.read() as session:
        if upload.repository_id and find_run(session, upload.repository_id, upload.origin):
            return False
    try:
        with bot.db.write() as session:
            session.add(WaitingUpload(key=key, data=data))
        is_new = True
    except IntegrityError:
        is_new = False
    # For a repeat too: the first try may have died before it came this far.
    task, delivery = catalog.check_upload(key=key), f"upload-{key[:12]}"
    bot.enqueue(replace(task, repository=upload.repository_id or 0, delivery=delivery))
    return is_new


def check_upload(bot: Bot, key: str) -> None:
    with bot.db.read() as session:
        waiting = session.get(WaitingUpload, key)
    if waiting is None:
        return
    upload = _JSON.validate_json(zlib.decompress(waiting.data))
    if repository_id := upload.repository_id or _repository_id(bot, upload):
        run_for(bot, repository_id, None, lambda repository: _record(bot, repository, upload))
    with bot.db.write() as session:
        session.exec(delete(WaitingUpload).where(col(WaitingUpload.key) == key))


def _repository_id(bot: Bot, upload: Upload) -> int | None:
    repository = find_repository(bot, upload.repository_name)
    if repository is None:
        log.warning("Dropped an upload: the App is not installed on %s", upload.repository_name)
        return None
    if upload.token_id:
        with bot.db.write() as session:
            note_use(session, upload.token_id, repository.id, upload.origin.finished_at)
    return repository.id


def _record(bot: Bot, repository: Repository, upload: Upload) -> None:
    repo = bot.repo(repository)
    origin, doubts = _in_full(repo, upload.origin), list[str]()
    if origin.provider == UNTRUSTED:
        origin = distrusted(repo, origin)
    else:
        origin, doubts = checked(repo, repository.default_branch, origin)
    if upload.origin.trust == Trust.FORK:  # a sender may always ask for less trust
        origin = replace(origin, trust=Trust.FORK)
    origin = replace(origin, started_at=_first_attempt_end(bot, repository, origin))
    # An upload does not say how long its job took; its tests' own times are the nearest to that.
    seconds = sum(result.seconds or 0 for result in upload.report.results)
    origin = replace(origin, seconds=min(seconds, 1e9) if seconds > 0 else 0)
    attempt = (origin.provider, origin.run, origin.attempt)
    record(bot, repository, attempt, [(origin, upload.report)], upload.problems + doubts)


def _in_full(repo: Repo, origin: Origin) -> Origin:
    """Replace a short commit, or a merge that CI made itself, with one that GitHub has."""
    try:
        if len(origin.commit) < 40 or origin.base:
            return replace(origin, commit=repo.git.commit(origin.commit).sha)
    except NotFound:
        return replace(origin, commit=origin.head) if origin.base and origin.head else origin
    return origin


def _first_attempt_end(bot: Bot, repository: Repository, origin: Origin) -> datetime | None:
    """When the job's first attempt ended, so a retry of an old commit sorts before newer ones."""
    query = select(func.min(RunRow.finished_at)).where(
        RunRow.repository_id == repository.id,
        RunRow.provider == origin.provider,
        RunRow.run == origin.run,
        RunRow.attempt < origin.attempt,
        RunRow.job == origin.job,
    )
    with bot.db.read() as session:
        return session.exec(query).one()
