"""Close the issue of a test that has stayed green for long enough."""

from datetime import datetime, timedelta

from bot.config.repository import Config
from bot.jobs.context import Bot
from bot.jobs.snapshot import Snapshot
from bot.jobs.standing import apply_event
from bot.lifecycle.decide import passes_since
from bot.lifecycle.evidence import quiet_since, stayed_green
from bot.model.standing import Event, State
from bot.store.tables.repositories import Repository
from bot.store.tables.tests import Test
from bot.store.tests import tests_in

CAN_GO_QUIET = (State.FLAKY, State.DISABLING, State.WATCHING)


def quiet_tests(snapshot: Snapshot) -> object:
    tests = _long_quiet(snapshot.tests(CAN_GO_QUIET), snapshot.config, snapshot.now)
    return tests and ([test.id for test in tests], snapshot.repository.reviewed)


def close_quiet_issues(bot: Bot, repository: Repository) -> None:
    now, config = bot.now(), repository.config
    with bot.db.read() as session:
        tests = _long_quiet(tests_in(session, repository.id, CAN_GO_QUIET), config, now)
    with bot.history(repository) as history:
        passes = {t.id: passes_since(history, t.key, t.standing, t.record) for t in tests}
    green = [
        t for t in tests if stayed_green(t.standing, t.record, passes[t.id], config.fixed, now)
    ]
    if not green:
        return
    head = None if bot.offline else bot.repo(repository).git.head(repository.default_branch)
    with bot.change(repository) as (session, _):
        for seen in green:
            test = session.get_one(Test, seen.id)
            if test.standing == seen.standing:
                days = (now - (quiet_since(test.standing, test.record) or now)).days
                details = {"commit": head, "passes": passes[test.id], "days": days}
                apply_event(session, test, Event.STAYED_GREEN, now, **details)


def _long_quiet(tests: list[Test], config: Config, now: datetime) -> list[Test]:
    latest = now - timedelta(days=min(config.fixed.days, config.fixed.slow_days))
    tests = [test for test in tests if not test.standing.rare]
    return [test for test in tests if (quiet_since(test.standing, test.record) or now) <= latest]
