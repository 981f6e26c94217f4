"""Define the pull request with a rule's proven fix for one test, which also lifts its skip."""

from sqlmodel import Session

from bot.errors import BadInput
from bot.github.errors import NotFound
from bot.jobs.context import Bot
from bot.jobs.skips.kinds.kind import Drafting, ProposalKind
from bot.jobs.source import View, target_of
from bot.jobs.trials.fixes import fingerprint, last_proven, proposed_in
from bot.jobs.trials.plan import Code, Experiment, order_trial
from bot.jobs.trials.suspects import minutes_left
from bot.lifecycle.machine import OPEN, UNFIXED
from bot.markers.editing import enable
from bot.markers.hunks import patched
from bot.markers.values import CannotMark, Edit, Reason
from bot.model.fixes import Fix
from bot.model.hidden_text import Key, framed
from bot.model.standing import Event
from bot.store.tables.repositories import Repository
from bot.store.tables.tests import IssueRow, Test
from bot.store.tables.trials import ForNewProof
from bot.store.tests import tests_of
from bot.store.trials import find_trial
from bot.templates import say


def _edit(drafting: Drafting, view: View, test: Test) -> tuple[Edit, None]:
    with drafting.bot.db.read() as session:
        if (proven := last_proven(session, test)) is None:
            raise CannotMark(Reason.NO_PATCH, "its patch is no longer stored")
        if number := proposed_in(session, test, proven[1]):
            raise CannotMark(Reason.NO_PATCH, f"pull request {number} had it, and was closed")
    if test.standing.marked:
        view.edits.update(enable(view, target_of(test)).files)
    present = set(view.paths())  # a link is not among them, and `commit_files` refuses its path
    try:
        for patch in proven[1].patch:
            before = view.read(patch.path) if patch.path in present else None
            view.edits[patch.path] = patched(patch, before)
    except BadInput as error:
        raise CannotMark(Reason.NO_PATCH, str(error)) from None
    return Edit(dict(view.edits), test.name), None


def with_key(session: Session, body: str, test: Test, fix: Fix, number: int | None) -> str:
    """Add the line that closes the issue, and the hidden text that names the test and the patch.

    The proof is of one test, so an issue that has other unfixed tests stays open.
    """
    tests = tests_of(session, session.get_one(IssueRow, test.issue_id))
    is_last = all(other.id == test.id or other.state not in UNFIXED for other in tests)
    text = f"{say('fixes', 'closing_line', number=number, is_last=is_last)}\n\n{body}"
    key = Key(repository=test.repository_id, tests=((test.name, test.framework),))
    return framed(text, fingerprint(fix), key)


def files_changed(
    bot: Bot, repository: Repository, test: Test, head: str, since: str | None = None
) -> bool:
    """Return whether the test's file, or one that its fix edits, has changed since a commit.

    By default that is the commit at which the fix was proven.
    """
    with bot.db.read() as session:
        proven = last_proven(session, test)
    if proven is None or (base := since or proven[0].commit) == head:
        return False
    try:
        changed = bot.repo(repository).git.changed_paths(base, head)
    except NotFound:  # as after a forced push
        return True
    return not {test.path, *(patch.path for patch in proven[1].patch)}.isdisjoint(changed)


def prove_again(bot: Bot, repository: Repository, test: Test, head: str) -> bool:
    """Order a new fix trial, once a day at most. Return False if there are no minutes for one."""
    key = f"proof:{test.id}:{bot.now():%Y-%m-%d}"
    with bot.change(repository) as (session, repository):
        if repository.config.dry_run or find_trial(session, repository.id, key):
            return True
        if minutes := minutes_left(session, repository, bot.now()):
            experiment = Experiment(diagnose=True, fix=True, minutes=minutes)
            order_trial(session, test, ForNewProof(), key, Code(head), experiment, bot.now())
    return bool(minutes)


FIX = ProposalKind(
    name="fix",
    is_wanted=lambda test, _: test.standing.offer is not None,
    edit=_edit,
    title=lambda names, *_: f"Fix flaky {names}",
    proposed_from=tuple(OPEN),
    due=Event.FIX_PROVEN,
    asked=Event.FIX_PROVEN,
    declined=Event.FIX_DECLINED,
    stands_beside=True,
)
