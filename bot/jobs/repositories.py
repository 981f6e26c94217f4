"""Which repositories the bot looks after, and what they have configured."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from sqlalchemy.exc import IntegrityError
from sqlmodel import func, select

from bot.config.reading import MAX_BYTES, PATHS, read_config
from bot.errors import BadInput, RetryLater
from bot.github import codeowners
from bot.github.errors import NotFound, TooLarge, Uninstalled
from bot.github.repo import Repo
from bot.github.values import RepoInfo
from bot.jobs.context import Bot
from bot.jobs.snapshot import Snapshot
from bot.jobs.standing import apply_config, mark_stale
from bot.jobs.steps import run_all
from bot.lifecycle.machine import OPEN
from bot.store.checks import outdate_checks
from bot.store.posts import find_post, want_issue
from bot.store.survey import want_backfill
from bot.store.tables.posts import Content
from bot.store.tables.repositories import Repository
from bot.store.tables.survey import Backfill
from bot.store.tests import tests_in
from bot.templates import say

log = logging.getLogger(__name__)


def run_for(
    bot: Bot,
    repository_id: int,
    seen_as: tuple[str, int | None] | None,
    work: Callable[[Repository], None],
    as_is: bool = False,
) -> None:
    """Do a job's work for an active repository, whose config is read first if it never was.

    With `as_is`, the work gets any known repository, and nothing is read for it.
    """
    with bot.db.read() as session:
        repository = session.get(Repository, repository_id)
    if seen_as and not _is_current(repository, *seen_as):
        # A late event may carry an old name, which another repository may have taken since.
        found = _enrol_by_name(bot, seen_as[0])
        repository = found if found and found.id == repository_id else repository
    if repository is None or not (repository.active or as_is):
        return
    try:
        is_ready = as_is or repository.settings is not None
        work(repository if is_ready else read_settings(bot, repository))
    except Uninstalled:
        if not _enrol_by_name(bot, repository.full_name):
            _retire(bot, [repository])
            return
        raise RetryLater(f"{repository.full_name} has a new installation") from None


def _is_current(repository: Repository | None, name: str, installation: int | None) -> bool:
    if repository is None or not repository.active:
        return False
    return repository.full_name == name and installation in (None, repository.installation)


def find_repository(bot: Bot, full_name: str) -> Repository | None:
    """Find a repository by name, asking GitHub if need be. None if the App is not installed."""
    named = select(Repository).where(func.lower(Repository.full_name) == full_name.lower())
    with bot.db.read() as session:
        repository = session.exec(named.filter_by(active=True)).first()
    repository = repository or _enrol_by_name(bot, full_name)
    if repository is None or not repository.active:
        return None
    return repository if repository.settings is not None else read_settings(bot, repository)


def _enrol_by_name(bot: Bot, full_name: str) -> Repository | None:
    installation = bot.github.installation_for(full_name)
    if installation is None or installation.suspended:
        return None
    try:
        info = bot.github.repo(installation.id, full_name).info()
        return enrol(bot, installation.id, info)
    except Uninstalled:
        return None
    except NotFound:
        raise RetryLater(
            f"GitHub has an installation for {full_name}, but cannot find it"
        ) from None


def enrol(bot: Bot, installation: int, info: RepoInfo, backfill: bool = False) -> Repository:
    """Store or update a repository from what GitHub just said of it."""
    with suppress(IntegrityError):  # another worker was first
        return _store(bot, installation, info, backfill)
    return _store(bot, installation, info, backfill)


def _store(bot: Bot, installation: int, info: RepoInfo, backfill: bool) -> Repository:
    with bot.db.write() as session:
        repository = session.get(
            Repository, info.id, with_for_update={"key_share": True}
        ) or Repository(id=info.id, enrolled_at=bot.now())
        repository.full_name = info.full_name
        repository.installation = installation
        repository.default_branch = info.default_branch
        repository.private = info.private
        repository.active = not info.archived
        repository.has_issues = info.has_issues
        repository.changed |= backfill or session.is_modified(repository)
        session.add(repository)
        if backfill:
            session.flush()
            want_backfill(session, info.id, bot.now())
    return repository


def _retire(bot: Bot, repositories: Sequence[Repository]) -> None:
    """Mark repositories as inactive. Their history is kept, in case they come back."""
    for repository in repositories:
        with bot.change(repository) as (_, row):
            row.active = False
        log.info("%s is no longer looked after", repository.full_name)


def update_installations(
    bot: Bot, installation: int | None = None, added: Sequence[int] = ()
) -> None:
    if installation:
        _update_installation(bot, installation, added)
    elif bot.settings.registered:
        with bot.db.read() as session:
            known = set(session.exec(select(Repository.installation).filter_by(active=True)))
        every = sorted(known | {found.id for found in bot.github.installations()})
        run_all(partial(_update_installation, bot, installation, ()) for installation in every)


def _update_installation(bot: Bot, installation: int, added: Sequence[int]) -> None:
    """Enrol and retire repositories. Those `added` are new even if a run's event came first."""
    with bot.db.read() as session:
        ours = select(Repository).filter_by(installation=installation, active=True)
        before = {repository.id: repository for repository in session.exec(ours)}
    try:
        listed = bot.github.repositories(installation)
    except Uninstalled:
        listed = []
    for info in listed:
        with bot.db.read() as session:
            known, backfill = session.get(Repository, info.id), session.get(Backfill, info.id)
        is_new = not (known and known.active) or (info.id in added and backfill is None)
        enrol(bot, installation, info, backfill=is_new and not info.archived)
        before.pop(info.id, None)
    # A listing can be short, so absence from it is only a reason to ask.
    _retire(bot, [missing for missing in before.values() if not _still_ours(bot, missing)])


def _still_ours(bot: Bot, repository: Repository) -> bool:
    found = _enrol_by_name(bot, repository.full_name)
    return found is not None and found.id == repository.id


def refresh(bot: Bot, repository: Repository) -> None:
    """Read a repository's name and config again, after GitHub has announced a change."""
    try:
        info = bot.repo(repository).info()
    except NotFound:
        if _still_ours(bot, repository):
            raise RetryLater(f"GitHub did not find {repository.full_name} just now") from None
        info = None
    if info is None or info.id != repository.id:
        _retire(bot, [repository])
    elif (repository := enrol(bot, repository.installation, info)).active:
        read_settings(bot, repository)


def is_configured(snapshot: Snapshot) -> bool:
    """Return whether the config has been read, or found to be absent."""
    return snapshot.repository.settings is not None


def follow_default_branch(bot: Bot, repository: Repository) -> None:
    """Read the config again if the default branch has moved, in case no webhook said so."""
    head = bot.repo(repository).git.head(repository.default_branch) or ""
    if head != repository.head or repository.settings is None:
        with bot.change(repository) as (_, row):
            row.files_listed = False
        read_settings(bot, repository)


def read_settings(bot: Bot, repository: Repository) -> Repository:
    """Read the config and CODEOWNERS from the default branch. A bad config is not stored."""
    repo, settings, problem = bot.repo(repository), None, ""
    last_read, head = repository.head, repo.git.head(repository.default_branch)
    try:
        config = read_config(first_of(repo, PATHS, MAX_BYTES))
        settings = config.model_dump(mode="json", exclude_unset=True)
    except (BadInput, TooLarge) as error:
        problem = str(error)
    try:
        owners = first_of(repo, codeowners.PLACES, codeowners.SIZE_LIMIT)
    except TooLarge:
        owners = b""
    if head is None or (repository.settings and not settings and not problem):
        bot.confirm(repository)  # while it is out of reach, every file seems to be missing
    with bot.change(repository) as (session, repository):
        if repository.head not in (last_read, head):
            raise RetryLater("another job has read the config meanwhile, perhaps a newer one")
        repository.head = head or ""
        before = None if repository.settings is None else repository.config
        repository.settings = (repository.settings or {}) if settings is None else settings
        repository.config_error = problem
        repository.codeowners = owners.decode("utf-8-sig", errors="replace")
        if before not in (None, repository.config):
            apply_config(session, repository, bot.now())
            for test in tests_in(session, repository.id, OPEN):
                mark_stale(session, test)
        if before and before.check != repository.config.check:
            outdate_checks(session, repository.id)
        if problem or find_post(session, repository.id, "config"):
            content = Content(
                title=say("config", "title"),
                body=say("config", "body", problem=problem, paused=repository.paused),
                open=bool(problem),
            )
            want_issue(session, repository.id, "config", content)
    return repository


def first_of(repo: Repo, paths: Sequence[str], limit: int) -> bytes:
    found = (repo.git.file(path, limit=limit) for path in paths)
    return next((data for data in found if data is not None), b"")
