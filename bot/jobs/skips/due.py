"""What the database says is left to do about skips. Nothing here calls GitHub."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta

from sqlmodel import Session, select

from bot.jobs.skips.kinds import KINDS
from bot.lifecycle.machine import OPEN
from bot.model.standing import State
from bot.store.skips import markers_of
from bot.store.tables.repositories import Repository
from bot.store.tables.skips import Marker, Probing
from bot.store.tables.tests import Test
from bot.store.tests import tests_in

AFTERLIFE = timedelta(days=90)  # how long a closed issue's test is still followed in the source
FOLLOWED = {*OPEN, State.FIXED, State.GONE, State.IGNORED}


def wanted_pulls(session: Session, repository_id: int) -> dict[tuple[int, str], list[Test]]:
    """The tests that wait for a pull request, by issue and kind. Skips come first."""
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
    """Whether its issue was closed, or a fix named, since it was last probed."""
    cutoff = test.standing.cutoff
    return bool(cutoff and cutoff > (probing.probed_at or probing.since))


def has_room_to_skip(session: Session, repository: Repository) -> bool:
    """Whether `max_disabled` allows another skip. People's do not count: there may be a hundred."""
    proposed = tests_in(session, repository.id, {State.DISABLING})
    ours = select(Marker.test_id).filter_by(repository_id=repository.id, skipped=True, ours=True)
    return len(proposed) + len(session.exec(ours).all()) < repository.config.max_disabled
