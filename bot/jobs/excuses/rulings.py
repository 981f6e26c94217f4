"""Ask triage whether red runs can be excused, with what only the database and GitHub know."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bot.jobs.context import Bot
from bot.lifecycle.evidence import is_known_flake, matches
from bot.model.runs import Run
from bot.store.excuses import note_excuse
from bot.store.tables.repositories import Repository
from bot.store.tests import post_of, tests_by_key
from bot.triage.excuses import CodeChange, Ruling, rule


@dataclass(frozen=True)
class Ruled:
    ruling: Ruling
    issues: Mapping[str, int]  # by test


def rule_on(bot: Bot, repository: Repository, runs: Sequence[Run], change: CodeChange) -> Ruled:
    """The config is the default branch's, so a pull request cannot change the rules for itself."""
    failing = {failure.test for run in runs for failure in run.failures}
    with bot.db.read() as session:
        tests = tests_by_key(session, repository.id, failing)
        flaky = {key: test for key, test in tests.items() if is_known_flake(test.standing)}
        posts = {key: post_of(session, test) for key, test in flaky.items()}
    protected = {
        failure.test
        for run in runs
        for failure in run.failures
        if failure.test in flaky
        and any(
            matches(name, repository.config.never_disable)
            for name in (failure.case, flaky[failure.test].name)
        )
    }
    with bot.history(repository) as history:
        known = {key: test.record.signatures for key, test in flaky.items()}
        ruling = rule(history, runs, known, change, protected)
    return Ruled(ruling, {key: post.number for key, post in posts.items() if post and post.number})


def note_excused(bot: Bot, repository: Repository, ruling: Ruling) -> None:
    with bot.change(repository) as (session, repository):
        for origin in {one.origin.identity: one.origin for one in ruling.excused}.values():
            tests = {one.failure.test for one in ruling.excused if one.origin is origin}
            note_excuse(session, repository, origin, tests, bot.now())
