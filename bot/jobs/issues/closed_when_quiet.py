"""Close the issue of a test that has stayed green for long enough."""

from datetime import timedelta

from bot.jobs import catalog
from bot.jobs.context import Bot
from bot.jobs.standing import apply_event
from bot.lifecycle.decide import passes_since
from bot.lifecycle.evidence import quiet_since, stayed_green
from bot.model.standing import Event, State
from bot.store.tables.repositories import Repository
from bot.store.tables.tests import Test
from bot.store.tests import tests_in

CAN_GO_QUIET = (State.FLAKY, State.DISABLING, State.WATCHING)


def close_quiet(bot: Bot, repository: Repository) -> None:
    now, policy = bot.now(), repository.config.fixed
    latest = now - timedelta(days=min(policy.days, policy.slow_days))
    with bot.db.read() as session:
        tests = tests_in(session, repository.id, CAN_GO_QUIET)
    tests = [test for test in tests if (quiet_since(test.standing, test.record) or now) <= latest]
    if not tests:
        return
    head = bot.repo(repository).git.head(repository.default_branch)
    with bot.history(repository) as history, bot.change(repository) as (session, _):
        for test in (session.get_one(Test, one.id) for one in tests):
            passes = passes_since(history, test.key, test.standing, test.record)
            if stayed_green(test.standing, test.record, passes, policy, now):
                days = (now - (quiet_since(test.standing, test.record) or now)).days
                apply_event(
                    session, test, Event.STAYED_GREEN, now, commit=head, passes=passes, days=days
                )
    bot.enqueue(catalog.follow_up(), repository)
