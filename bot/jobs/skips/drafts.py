"""The edit and the words of a pull request that skips tests, or enables them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from bot.jobs.context import Bot
from bot.jobs.skips.conventions import RECENT, conventions_of
from bot.jobs.skips.due import SKIP
from bot.jobs.skips.progress import way_back
from bot.jobs.skips.scope import narrowest
from bot.jobs.source import CommitSource, View, target_of
from bot.lifecycle import streaks
from bot.markers.editing import disable, enable
from bot.markers.values import CannotMark, Edit
from bot.model.frameworks import framework_named
from bot.model.names import short_name
from bot.model.results import Kind
from bot.store.tables.posts import Post
from bot.store.tables.repositories import Repository
from bot.store.tables.skips import Proposal, Reach
from bot.store.tables.tests import IssueRow, Test
from bot.templates import say

FATAL = {Kind.CRASH, Kind.TIMEOUT, Kind.OOM}  # an xfail would not keep these from CI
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
    url = f"{bot.settings.web_url}/{repository.full_name}/issues/{number}"
    is_skip, draft = proposal.kind == SKIP, Draft()
    probes = is_skip and can_probe(bot, repository)
    for test in tests:
        view = View(source)
        view.edits.update(draft.files)
        try:
            # Lift any present marker first: to enable the test, or to replace too narrow a skip.
            if test.standing.marked:
                edit = enable(view, target_of(test))
                view.edits.update(edit.files)
            if is_skip:
                edit, draft.reaches[test.id] = _skip(bot, repository, view, test, url, probes)
                view.edits.update(edit.files)
        except CannotMark as refusal:
            draft.refusals[test.id] = refusal
        else:
            draft.files, draft.edits[test.id] = view.edits, edit
    if edited := [test for test in tests if test.id in draft.edits]:
        parts = [_part(repository, one, draft.edits[one.id], backs[one.id]) for one in edited]
        values = {"parts": parts, "number": number, "config": repository.config}
        if is_skip:
            body = say("pulls", "skip", probes=probes, evidence=issue.evidence, **values)
        else:
            body = say("pulls", "unskip", **values)
        commits = bot.repo(repository).git.recent_commits(source.commit, RECENT)
        usual = conventions_of(commits, source.blobs, repository.config.house_rules)
        draft.title, draft.sign_off = usual.title(_title(is_skip, edited, draft)), usual.sign_off
        draft.body, draft.message = without_closing_keywords(body), f"{draft.title}\n\nSee {url}"
    return draft


def _skip(
    bot: Bot, repository: Repository, view: View, test: Test, url: str, probes: bool
) -> tuple[Edit, Reach]:
    with bot.history(repository) as history:
        reach = Reach() if test.standing.marked else narrowest(history, test)
    can_xfail = framework_named(test.framework).has_xfail
    xfail = can_xfail and not probes and FATAL.isdisjoint(test.record.kinds)
    target = replace(
        target_of(test),
        cases=reach.cases,
        platform=test.standing.platform or reach.platform,
        gtest_case=reach.gtest_case,
        line_length=repository.config.house_rules.line_length,
    )
    edit = disable(view, target, url, xfail=xfail)
    return edit, replace(reach, cases=edit.cases, platform=edit.platform)


def _part(repository: Repository, test: Test, edit: Edit, back: dict[str, Any]) -> dict[str, Any]:
    first = streaks.begun(back["next_streak"], *test.record.while_flaking)
    return {
        "test": test,
        "edit": edit,
        "back": back,
        "needed": streaks.greens_needed(first, repository.config),
    }


def _title(is_skip: bool, tests: Sequence[Test], draft: Draft) -> str:
    """The title. As a commit's subject it must trigger no mention, reference or `[skip ci]`."""
    name = " ".join(short_name(tests[0].name).split())[:150]
    name = re.sub(r"[@#\[]|GH-|:(?=//)", rf"\g<0>{_JOINER}", name)
    name += f" and {len(tests) - 1} more" if len(tests) > 1 else ""
    if not is_skip:
        return f"Enable {name} again"
    what = f"{'flaky' if tests[0].standing.flaky else 'broken'} {name}"
    return f"Mark {what} as xfail" if draft.edits[tests[0].id].xfail else f"Skip {what}"


def without_closing_keywords(text: str) -> str:
    """Defuse `fixes #1` and the like, even in code: a squash merge may copy it into a commit."""
    return _CLOSING.sub(rf"\1{_JOINER}", text)
