"""Note which lone failures a revert, or an edit to the test, ended. Those are no flakes."""

from collections.abc import Collection

from bot.ci.changes import Changes
from bot.jobs.context import Bot
from bot.store.runs import note_mended
from bot.store.tables.repositories import Repository
from bot.store.tests import tests_by_key
from bot.triage.history import History


def look_for_mends(
    bot: Bot, repository: Repository, history: History, keys: Collection[str]
) -> bool:
    """Returns whether it stored anything. A known flake's known error costs no call."""
    unasked = [(key, episode) for key in sorted(keys) for episode in history.unchecked_for_fix(key)]
    if not unasked:
        return False
    with bot.db.read() as session:
        tests = tests_by_key(session, repository.id, {key for key, _ in unasked})
    known = {key: test.record.signatures for key, test in tests.items() if test.standing.flaky}
    changes, stored = Changes(bot.repo(repository).git), False
    for key, episode in unasked:
        if episode.signature not in known.get(key, ()):
            mended = changes.mended(key, episode)
            with bot.change(repository) as (session, repository):
                stored |= note_mended(session, repository, episode.records[0].origin, key, mended)
    return stored
