"""Work out from the database which tests need a pull request, a source check or a probe.

Nothing here calls GitHub.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta

from sqlmodel import Session, select

from bot.jobs.skips.kinds import KINDS
from bot.jobs.standing import apply_event
from bot.lifecycle.decide import Judgement
from bot.lifecycle.machine import OPEN
from bot.lifecycle.when_to_skip import may_skip, red_runs_caused, waits_for_fix, worth_a_skip
from bot.model.standing import Event, State
from bot.store.skips import markers_of
from bot.store.tables.repositories import Repository
from bot.store.tables.skips import Marker, Probing
from bot.store.tables.tests import Change, Test
from bot.store.tests import tests_in
from bot.triage.history import History

AFTERLIFE = timedelta(days=90)  # how long a closed issue's test is still followed in the source
FOLLOWED = {*OPEN, State.FIXED, State.GONE, State.IGNORED}


def wanted_pulls(session: Session, repository_id: int) -> dict[tuple[int, str], list[Test]]:
    """Return the tests that wait for a pull request, by issue and kind. A fix comes first."""
    return pulls_for(tests_in(session, repository_id, OPEN), markers_of(session, repository_id))


def pulls_for(
    tests: Iterable[Test], markers: Mapping[int, Marker]
) -> dict[tuple[int, str], list[Test]]:
    wanted = defaultdict(list)
    for test in tests:
        for kind in KINDS.values():
            if test.issue_id and kind.is_wanted(test, markers.get(test.id)):
                wanted[test.issue_id, kind.name].append(test)
    return dict(sorted(wanted.items()))


def followed_tests(
    tests: Iterable[Test], markers: Mapping[int, Marker], now: datetime
) -> list[tuple[Test, Marker | None]]:
    """Return those of `tests` whose place in the source is kept up to date, with their markers."""
    return [
        (test, marker)
        for test in tests
        if ((marker := markers.get(test.id)) and not marker.commit)
        or (test.state in OPEN and not test.standing.held)
        or test.standing.marked
        or (test.issue_id and now - (test.standing.since or now) < AFTERLIFE)
    ]


def needs_a_look(test: Test, marker: Marker | None) -> bool:
    return marker is None or not marker.commit or marker.skipped != test.standing.marked


def is_probed(test: Test) -> bool:
    return test.state == State.DISABLED and not test.standing.keep_disabled


def is_urgent(test: Test, probing: Probing) -> bool:
    """Return whether its issue was closed, or a fix named, since it was last probed."""
    cutoff = test.standing.cutoff
    return bool(cutoff and cutoff > (probing.probed_at or probing.since))


def propose_skips(
    session: Session,
    repository: Repository,
    history: History,
    due: Sequence[tuple[Test, Judgement]],
    now: datetime,
) -> None:
    """Of the tests that flake often enough for a skip, propose those that save the most runs."""
    config = repository.config

    def keeps_running(test: Test) -> bool:
        return test.standing.keep_enabled or waits_for_fix(test.standing, config, now)

    due = [(test, found) for test, found in due if not keeps_running(test)]
    if not due or not has_room_to_skip(session, repository):
        return
    flakes = tests_in(session, repository.id, (State.FLAKY, State.DISABLING))
    caused: dict[int, float] = defaultdict(float)
    for test in flakes:
        is_allowed = may_skip(test.name, config) and not keeps_running(test)
        if is_allowed and not test.standing.held:
            caused[_proposal_of(test)] += red_runs_caused(history, test.key, config, now)
    recent = select(Change.id).filter_by(repository_id=repository.id, event=Event.FLAKED_OFTEN)
    recent = recent.where(Change.at > now - timedelta(days=config.disable.within_days))
    is_busy = any(test.state == State.DISABLING for test in flakes) or session.exec(recent).first()
    proposals = dict.fromkeys(_proposal_of(test) for test, _ in due)
    for proposal in worth_a_skip(proposals, caused, bool(is_busy)):
        for test, found in due:
            if _proposal_of(test) == proposal and has_room_to_skip(session, repository):
                apply_event(session, test, Event.FLAKED_OFTEN, now, **found.last_seen)


def _proposal_of(test: Test) -> int:
    """Return a number that the tests of one issue share, as they share a pull request."""
    return test.issue_id or -test.id


def has_room_to_skip(session: Session, repository: Repository) -> bool:
    """Return whether `max_disabled` allows another skip. Those that people wrote do not count."""
    proposed = select(Test.id).filter_by(repository_id=repository.id, state=State.DISABLING)
    ours = select(Marker.test_id).filter_by(repository_id=repository.id, skipped=True, ours=True)
    skips = sum(len(session.exec(query).all()) for query in (proposed, ours))
    return skips < repository.config.max_disabled
