"""Find a test's file on the default branch, which decides its owners."""

from collections.abc import Sequence
from dataclasses import replace

from bot.jobs.context import Bot
from bot.jobs.snapshot import Snapshot
from bot.jobs.source import CommitSource, target_of
from bot.lifecycle.machine import OPEN, is_tracked
from bot.markers.editing import inspect
from bot.model.standing import State
from bot.store.tables.repositories import Repository
from bot.store.tables.tests import Test
from bot.store.tests import tests_in

LISTED = {State.SUSPECT, *OPEN}
AT_A_TIME = 50


def locate(bot: Bot, repository: Repository, tests: Sequence[Test]) -> None:
    if not tests:
        return
    repo = bot.repo(repository)
    source = CommitSource(repo, repo.git.head(repository.default_branch) or "HEAD")
    findings = {test.id: inspect(source, target_of(test)) for test in tests}
    with bot.change(repository) as (session, _):
        for test_id, finding in findings.items():
            test = session.get_one(Test, test_id)
            test.record = replace(test.record, sought=True)
            if finding.path and not finding.moved_to:
                test.found_at(finding.path, finding.line)


def unsought_tests(snapshot: Snapshot) -> list[int]:
    return [test.id for test in _unsought(snapshot.tests(LISTED))]


def locate_held_tests(bot: Bot, repository: Repository) -> None:
    """Locate the tests that are listed on the pages, but are due no issue."""
    with bot.db.read() as session:
        tests = _unsought(tests_in(session, repository.id, LISTED))
    locate(bot, repository, tests)


def _unsought(tests: Sequence[Test]) -> list[Test]:
    return [
        test for test in tests if not (test.path or test.record.sought or is_tracked(test.standing))
    ][:AT_A_TIME]
