"""Draft one of the bot's pull requests: its file edits, title, body and commit message."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from bot.jobs.context import Bot
from bot.jobs.skips.conventions import RECENT, conventions_of
from bot.jobs.skips.kinds import KINDS
from bot.jobs.skips.kinds.fix import FIX, with_key
from bot.jobs.skips.kinds.kind import Drafting
from bot.jobs.skips.progress import way_back
from bot.jobs.source import CommitSource, View
from bot.jobs.trials.fixes import last_proven
from bot.lifecycle import streaks
from bot.markers.values import CannotMark, Edit
from bot.model.names import short_name
from bot.store.tables.posts import Post
from bot.store.tables.repositories import Repository
from bot.store.tables.skips import Proposal, Reach
from bot.store.tables.tests import IssueRow, Test
from bot.templates import say

_JOINER = "\u2060"  # invisible, and it ends a keyword, mention or reference
_CLOSING = re.compile(
    r"(?i)(?<![a-z])(clos|fi|resolv)(?=(?:e[sd]?|x(?:e[sd])?)\W*"
    r"(?:[\w./-]*#\d|GH-\d|https?://\S+/(?:issues|pull)/\d))"
)


@dataclass
class Draft:
    files: dict[str, bytes] = field(default_factory=dict)
    edits: dict[int, Edit] = field(default_factory=dict)  # by test
    reaches: dict[int, Reach] = field(default_factory=dict)
    refusals: dict[int, CannotMark] = field(default_factory=dict)
    title: str = ""
    body: str = ""
    message: str = ""
    sign_off: bool = False


def can_probe(bot: Bot, repository: Repository) -> bool:
    return bool(repository.config.probes.minutes_per_day) and bot.ci(repository).can_run_trials()


def draft_of(
    bot: Bot,
    repository: Repository,
    source: CommitSource,
    proposal: Proposal,
    tests: Sequence[Test],
) -> Draft:
    with bot.db.read() as session:
        issue = session.get_one(IssueRow, proposal.issue_id)
        number = session.get_one(Post, issue.post_id).number
        backs = {test.id: way_back(session, test, repository.config) for test in tests}
        proven = last_proven(session, tests[0]) if proposal.kind == FIX.name else None
    url = f"{bot.settings.web_url}/{repository.full_name}/issues/{number}"
    kind, draft = KINDS[proposal.kind], Draft()
    drafting = Drafting(bot, repository, url, can_probe(bot, repository))
    for test in tests:
        view = View(source)
        view.edits.update(draft.files)
        try:
            draft.edits[test.id], reach = kind.edit(drafting, view, test)
        except CannotMark as refusal:
            draft.refusals[test.id] = refusal
        else:
            draft.files = view.edits
            if reach:
                draft.reaches[test.id] = reach
    if edited := [test for test in tests if test.id in draft.edits]:
        if proven:
            body = say("fixes", "pull", test=edited[0], trial=proven[0])
        else:
            body = say(
                "pulls",
                kind.name,
                parts=[
                    _part(repository, test, draft.edits[test.id], backs[test.id]) for test in edited
                ],
                number=number,
                config=repository.config,
                probes=drafting.can_probe,
                evidence=issue.evidence,
            )
        note = say("pulls", "needs_approval") if bot.github.identity().is_workflow else ""
        commits = bot.repo(repository).git.recent_commits(source.commit, RECENT)
        usual = conventions_of(commits, source.blobs, repository.config.house_rules)
        title = kind.title(_names(edited), edited[0], draft.edits[edited[0].id])
        draft.title, draft.sign_off = usual.title(title), usual.sign_off
        draft.body = without_closing_keywords(f"{note}\n\n{body}".lstrip())
        if proven:
            with bot.db.read() as session:
                draft.body = with_key(session, draft.body, edited[0], proven[1], number)
        draft.message = f"{draft.title}\n\nSee {url}"
    return draft


def _part(repository: Repository, test: Test, edit: Edit, back: dict[str, Any]) -> dict[str, Any]:
    first = streaks.begun(back["next_streak"], *test.record.while_flaking)
    return {
        "test": test,
        "edit": edit,
        "back": back,
        "needed": streaks.greens_needed(first, repository.config),
    }


def _names(tests: Sequence[Test]) -> str:
    """Name tests for a commit's subject, which must hold no mention, reference or `[skip ci]`."""
    name = " ".join(short_name(tests[0].name).split())[:150]
    name = re.sub(r"[@#\[]|GH-|:(?=//)", rf"\g<0>{_JOINER}", name)
    return name + (f" and {len(tests) - 1} more" if len(tests) > 1 else "")


def without_closing_keywords(text: str) -> str:
    """Defuse `fixes #1` and the like, even in code: a squash merge may copy it into a commit."""
    return _CLOSING.sub(rf"\1{_JOINER}", text)
