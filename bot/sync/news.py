"""Ask GitHub for what its webhooks would have said, and queue the jobs that they would have.

The event that started the workflow is only a hint, since a concurrency group drops waiting runs
with their events. Listings can lag or come short, so each reaches a day further back than the
last, and `Seen` says what in it is new.
"""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel
from sqlmodel import select

from bot.ci.actions.runs import ended_attempts
from bot.github.actions_values import WorkflowRun
from bot.github.budget import Need
from bot.github.errors import Gone, NotFound
from bot.github.values import Comment, Issue
from bot.jobs import catalog
from bot.jobs.commands.comment import STARTS_WITH_A_MENTION, answering
from bot.jobs.context import Bot
from bot.jobs.excuses.check import is_checked
from bot.jobs.intake.recovery import queue_attempt, queue_unread_runs
from bot.jobs.posts.closed_by_people import follow_listed, issues_to_follow
from bot.jobs.restore.own_work import OVERLAP, is_own_comment, unlisted_since
from bot.jobs.schedules import DAY
from bot.model.hidden_text import begins_with_section, section_of
from bot.store.posts import lasting_nonce, reply_key
from bot.store.tables.repositories import Repository
from bot.store.tables.skips import Proposal
from bot.store.trials import open_trials
from bot.sync import files


class Seen(BaseModel):
    """What the last listings held. It is saved only once their news is in the queue."""

    runs: dict[int, str] = {}  # by id, a text that changes when the run does
    issues: dict[int, str] = {}  # the same, by number, and for pull requests too
    comments: set[int] = set()
    comments_read_at: datetime | None = None
    old_runs_read_at: datetime | None = None


@dataclass
class News:
    bot: Bot
    repository: Repository
    folder: Path

    def __post_init__(self) -> None:
        self._repo = self.bot.repo(self.repository)
        self._seen = files.load(Seen, self.folder / files.SEEN)

    def of_pushes(self, last_head: str) -> None:
        """Have the set-up surveyed again if `.github` has changed since `last_head`."""
        if last_head in ("", self.repository.head):
            return
        with suppress(NotFound):  # as after a forced push
            paths = self._repo.git.changed_paths(last_head, self.repository.head)
            if not any(path.startswith(".github/") for path in paths):
                return
        self.bot.enqueue(catalog.update_source(changed=True, ci_changed=True), self.repository)

    def of_runs(self, announced: WorkflowRun | None) -> None:
        """Queue the reading of finished runs, the checks that they move, and open trials.

        A re-run hides among the old runs, which are listed only once a day. `announced`, the run
        whose end started this sync, need not wait for that.
        """
        bot, repository, seen, now = self.bot, self.repository, self._seen, self.bot.now()
        with bot.db.read() as session:
            for trial in open_trials(session, repository.id):
                bot.enqueue(catalog.update_trial(trial=trial.id), repository)
        if announced and announced.attempt in ended_attempts(announced):
            queue_attempt(bot, repository, announced.id, announced.attempt, announced.event)
        seen.old_runs_read_at = seen.old_runs_read_at or now
        old_too = now - seen.old_runs_read_at > DAY and self._repo.has_calls_for(Need.PAST)
        listed = [*filter(None, [announced]), *queue_unread_runs(bot, repository, old_too)]
        runs = {run.id: run for run in listed if now - run.updated_at < OVERLAP}
        versions = {run.id: f"{run.attempt} {run.status}" for run in runs.values()}
        for run_id in _changed(versions, seen.runs) if repository.config.check.jobs else ():
            run = runs[run_id]
            if is_checked(run.event, run.head_branch, repository.default_branch):
                bot.enqueue(catalog.update_check(head=run.head), repository)
        seen.runs, seen.old_runs_read_at = versions, now if old_too else seen.old_runs_read_at
        self._save()

    def of_issues(self) -> None:
        """Follow what people did to the bot's issues, and to any pull request."""
        bot, repository, began = self.bot, self.repository, self.bot.now()
        if (since := unlisted_since(bot, repository)) is None:
            # This takes back all that an earlier, lost state opened, so a refusal must not pass.
            follow_listed(bot, repository, issues_to_follow(bot, repository), began)
        listed = {issue.number: issue for issue in self._repo.issues.poll(since or began - OVERLAP)}
        versions = {
            issue.number: f"{issue.updated_at.timestamp():.0f} {issue.state} {issue.state_reason}"
            for issue in listed.values()
        }
        changed = [listed[number] for number in _changed(versions, self._seen.issues)]
        follow_listed(bot, repository, changed, began)
        for pull in changed:
            if pull.is_pull:
                self._of_pull(pull)
        self._seen.issues = versions
        self._save()

    def _of_pull(self, pull: Issue) -> None:
        bot, repository, is_open = self.bot, self.repository, pull.state == "open"
        with bot.db.read() as session:
            ours = select(Proposal).filter_by(repository_id=repository.id, number=pull.number)
            proposal = session.exec(ours).first()
        if proposal is None or (is_open and proposal.kind == "fix"):  # a push needs a new proof
            bot.enqueue(catalog.update_pull(number=pull.number, changed=True), repository)
        if proposal and is_open == bool(proposal.outcome):  # closed while live, or reopened
            reopened = pull.number if is_open else None
            bot.enqueue(catalog.update_source(changed=True, reopened=reopened), repository)

    def of_comments(self) -> None:
        """Queue each comment that may hold a command, when it is first seen. Edits do not count.

        If the last sync was lost, so is what its commands changed: they are carried out again,
        and each finds its earlier reply. If all state was lost, an answered one is left alone.
        """
        seen, began = self._seen, self.bot.now()
        since = min(seen.comments_read_at or began, began) - OVERLAP
        listed = [own for own in self._repo.issues.poll_comments(since) if own.created_at >= since]
        done = seen.comments if seen.comments_read_at else self._answered(listed)
        for comment in listed:
            if comment.id not in done and _may_hold_commands(comment):
                with suppress(NotFound, Gone):
                    task = answering(comment, self._repo.issues.get(comment.number))
                    self.bot.enqueue(task, self.repository, id=f"comment:{comment.id}")
        seen.comments, seen.comments_read_at = {comment.id for comment in listed}, began
        self._save()

    def _answered(self, comments: Collection[Comment]) -> set[int]:
        nonces = {
            section.nonce
            for comment in comments
            if (section := section_of(comment.body)) and is_own_comment(self.bot, comment)
        }
        return {
            comment.id
            for comment in comments
            if lasting_nonce(self.repository.id, reply_key(comment.id)) in nonces
        }

    def _save(self) -> None:
        files.save(self._seen, self.folder / files.SEEN)


def _changed(versions: Mapping[int, str], before: Mapping[int, str]) -> list[int]:
    return sorted(key for key, version in versions.items() if before.get(key) != version)


def _may_hold_commands(comment: Comment) -> bool:
    # With a person's token, only its hidden text tells the bot's comment from that person's.
    is_by_a_person = comment.author and not (comment.by_bot or begins_with_section(comment.body))
    return bool(is_by_a_person and STARTS_WITH_A_MENTION.search(comment.body))
