"""Store what a pull request does to the tests, so that its gate need not ask GitHub."""

from sqlmodel import col, select

from bot.ci.changes import Changes, homes_of
from bot.github.values import Pull
from bot.jobs.context import Bot
from bot.jobs.excuses.code_change import ChangeOnGitHub
from bot.lifecycle.machine import OPEN
from bot.model.results import Kind
from bot.model.runs import Failure, Origin
from bot.store.same_job import UNTRUSTED, UPLOAD
from bot.store.tables.excuses import PullEdits
from bot.store.tables.repositories import Repository
from bot.store.tables.runs import RunRow
from bot.store.tables.uploads import UploadToken
from bot.store.tests import tests_in
from bot.triage.excuses import CodeChange


def note_edits(bot: Bot, repository: Repository, pull: Pull) -> None:
    """Store them when the pull request is pushed to, for the gate that its CI will ask."""
    number, head, base = pull.number, pull.head, pull.base
    with bot.db.read() as session:
        flaky = [test for test in tests_in(session, repository.id, OPEN) if test.standing.flaky]
        uploads = select(RunRow.id).filter_by(repository_id=repository.id).limit(1)
        has_uploads = session.exec(
            uploads.where(col(RunRow.provider).in_((UPLOAD, UNTRUSTED)))
        ).first()
        has_token = session.exec(
            select(UploadToken.id).filter_by(repository_id=repository.id).limit(1)
        ).first()
    if not (flaky and (has_uploads or has_token)) or pull.state != "open":
        return
    changes = Changes(bot.repo(repository).git)
    paths = changes.paths(base, head)
    tests = [
        Failure(test=test.key, case=test.name, signature="", kind=Kind.ERROR, file=test.path)
        for test in flaky
    ]
    untouched = [t.test for t in tests if homes_of(t, paths) and not changes.edited(t, base, head)]
    edits = PullEdits(
        repository_id=repository.id,
        number=number,
        head=head,
        at=bot.now(),
        paths=paths,
        untouched=untouched,
        tests=changes.suite_edits(bot.repo(repository).git.merge_base(base, head), head, paths),
    )
    with bot.change(repository) as (session, _):
        session.merge(edits)


def edits_of(bot: Bot, repository: Repository, origin: Origin) -> CodeChange:
    with bot.db.read() as session:
        stored = session.get(PullEdits, (repository.id, origin.pull_request or 0))
    is_current = stored and stored.head in (origin.head, origin.commit)
    return ChangeOnGitHub(bot, repository, origin, stored if is_current else None)
