"""A read-only view of one repository, from which the steps of a pass tell whether they are due."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from sqlmodel import Session, col, or_, select

from bot.config.repository import Config
from bot.model.standing import State
from bot.settings import Settings
from bot.store.posts import STATUS, find_post
from bot.store.skips import markers_of, probings_of
from bot.store.tables.posts import Post
from bot.store.tables.repositories import Repository
from bot.store.tables.skips import Marker, Probing
from bot.store.tables.survey import Backfill, SurveyRow
from bot.store.tables.tests import Test


@dataclass
class Snapshot:
    """Rows that several steps look at are loaded once."""

    session: Session
    repository: Repository
    now: datetime
    settings: Settings

    @cached_property
    def config(self) -> Config:
        return self.repository.config

    @cached_property
    def backfill(self) -> Backfill | None:
        return self.session.get(Backfill, self.repository.id)

    @cached_property
    def survey(self) -> SurveyRow | None:
        has_one = self.backfill or self.config.probes.old_skips
        return self.session.get(SurveyRow, self.repository.id) if has_one else None

    @cached_property
    def status_post(self) -> Post | None:
        return find_post(self.session, self.repository.id, STATUS)

    @cached_property
    def markers(self) -> dict[int, Marker]:
        """By test."""
        return markers_of(self.session, self.repository.id) if self._tests else {}

    @cached_property
    def probings(self) -> list[tuple[Test, Probing]]:
        """Those of the tests that are skipped now."""
        is_any_skipped = any(test.standing.marked for test in self._tests)
        return probings_of(self.session, self.repository.id) if is_any_skipped else []

    @cached_property
    def _tests(self) -> list[Test]:
        query = select(Test).where(Test.repository_id == self.repository.id).order_by(col(Test.id))
        return list(self.session.exec(query.where(or_(Test.state != State.HEALTHY, Test.unjudged))))

    def tests(self, *states: Collection[State]) -> list[Test]:
        """Return the tests in any of these states. Healthy ones count only while `unjudged`."""
        wanted = set[State]().union(*states)
        return [test for test in self._tests if test.state in wanted]
