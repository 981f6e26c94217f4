"""Decide which repositories a visitor may see, by asking GitHub and caching its answers.

To keep a private repository indistinguishable from a missing one, even by timing or during an
outage, a visitor's token is put to GitHub before the database is asked for anything private.
"""

import copy
import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, TypeVar, cast

from bot.errors import RetryLater
from bot.github.errors import GitHubError
from bot.github.user_access import private_ids, readable_id
from bot.jobs.context import Bot
from bot.store.pages import active_repositories, public_named
from bot.store.sign_ins import Visitor
from bot.store.tables.repositories import Repository

T = TypeVar("T")

FOR_A_VISITOR = timedelta(minutes=1)
FOR_ANYONE = timedelta(minutes=5)  # only a safety net: a webhook tells at once of going private
IN_AN_OUTAGE = timedelta(hours=1)
BETWEEN_TRIES = timedelta(seconds=15)
MOST_ANSWERS = 10_000
MOST_ASKED = 20  # repositories, one by one, for one page


class MustWait(Exception):
    """Only GitHub can tell, and this thread may not wait for it."""


@dataclass
class _Answer:
    lock: threading.Lock = field(default_factory=threading.Lock)
    value: Any = None
    given_at: datetime | None = None
    failed_at: datetime | None = None


class Answers:
    """Caches GitHub's recent answers. Concurrent requests with one question share one call."""

    def __init__(self, now: Callable[[], datetime], fresh: timedelta, usable: timedelta) -> None:
        self._now, self._fresh, self._usable = now, fresh, usable
        self._guard = threading.Lock()
        self._renewing = threading.Lock()
        self._answers: OrderedDict[Hashable, _Answer] = OrderedDict()

    def to(self, question: Hashable, ask: Callable[[], T], may_wait: bool) -> T:
        with self._guard:
            answer = self._answers.setdefault(question, _Answer())
            self._answers.move_to_end(question)
            if len(self._answers) > MOST_ANSWERS:
                self._answers.popitem(last=False)
        now = self._now()
        if not _within(answer.given_at, self._usable, now):
            if not may_wait:
                raise MustWait
            with answer.lock:
                self._renew(answer, ask, now)
        # While one request renews an answer, the others make do with what they have. So a GitHub
        # that hangs holds one thread, however many answers are stale.
        elif not _within(answer.given_at, self._fresh, now) and self._renewing.acquire(False):
            try:
                self._renew(answer, ask, now)
            finally:
                self._renewing.release()
        if not _within(answer.given_at, self._usable, now):
            raise RetryLater("GitHub does not answer")
        return cast(T, answer.value)

    def last(self, question: Hashable) -> object:
        """Return the answer if one is still usable, or None. GitHub is not asked."""
        with self._guard:
            answer = self._answers.get(question, _Answer())
        return answer.value if _within(answer.given_at, self._usable, self._now()) else None

    def _renew(self, answer: _Answer, ask: Callable[[], object], now: datetime) -> None:
        is_fresh = _within(answer.given_at, self._fresh, now)
        if is_fresh or _within(answer.failed_at, BETWEEN_TRIES, now):
            return
        try:
            answer.value, answer.given_at = ask(), self._now()
        except RetryLater:
            answer.failed_at = self._now()


def _within(moment: datetime | None, span: timedelta, now: datetime) -> bool:
    return moment is not None and now - moment < span


class Access:
    may_wait = True

    def __init__(self, bot: Bot) -> None:
        self._bot = bot
        self._public = Answers(lambda: bot.now(), FOR_ANYONE, IN_AN_OUTAGE)
        self._personal = Answers(lambda: bot.now(), FOR_A_VISITOR, FOR_A_VISITOR)

    def without_waiting(self) -> "Access":
        """Return a twin with the same answers, which raises MustWait where it has none."""
        twin = copy.copy(self)
        twin.may_wait = False
        return twin

    def named(self, full_name: str, visitor: Visitor) -> Repository | None:
        with self._bot.db.read() as session:
            public = public_named(session, full_name)
        if found := next(filter(self.is_public, public), None):
            return found
        if not visitor.token:
            return None
        url, name = self._bot.settings.github_api_url, full_name.lower()
        found_id = self._personal.to(
            (_fingerprint(visitor), name),
            lambda: readable_id(url, visitor.token, name),
            self.may_wait,
        )
        with self._bot.db.read() as session:
            found = session.get(Repository, found_id) if found_id else None
        return found if found and found.active else None

    def listed(self, visitor: Visitor) -> list[Repository]:
        """Return every repository that the visitor may see, by name."""
        url, theirs = self._bot.settings.github_api_url, frozenset[int]()
        if visitor.token:
            theirs = self._personal.to(
                _fingerprint(visitor), lambda: private_ids(url, visitor.token), self.may_wait
            )
        with self._bot.db.read() as session:
            known = active_repositories(session)
        public = self._public_among(one for one in known if not one.private)
        return [one for one in known if one.id in theirs or one.id in public]

    def public_one_by_one(self) -> list[Repository]:
        """Return what can be shown to be public while GitHub's listings fail."""
        with self._bot.db.read() as session:
            known = [one for one in active_repositories(session) if not one.private]
        found, answers = [], True
        for place, repository in enumerate(known):
            try:
                if self.is_public(repository, may_ask=answers and place < MOST_ASKED):
                    found.append(repository)
            except RetryLater:
                answers = False
        return found

    def is_public(self, repository: Repository, may_ask: bool = True) -> bool:
        def ask() -> bool:
            try:
                info = self._bot.repo(repository).info()
            except GitHubError:
                return False
            return info.id == repository.id and not info.private

        question = (repository.id, repository.installation, repository.full_name)
        if repository.private or not repository.active:
            return False
        if not may_ask:
            return bool(self._public.last(question))
        return self._public.to(question, ask, self.may_wait)

    def _public_among(self, repositories: Iterable[Repository]) -> set[int]:
        """Return the ids of the repositories that GitHub confirms are public.

        One listing per installation costs less than one call per repository.
        """
        claimed: dict[int, set[int]] = {}
        for one in repositories:
            claimed.setdefault(one.installation, set()).add(one.id)
        return {one for key, ids in claimed.items() for one in self._confirm(key, frozenset(ids))}

    def _confirm(self, installation: int, ids: frozenset[int]) -> frozenset[int]:
        def ask() -> frozenset[int]:
            try:
                listed = self._bot.github.repositories(installation)
            except GitHubError:
                return frozenset()
            return ids & {info.id for info in listed if not info.private}

        return self._public.to((installation, ids), ask, self.may_wait)


def _fingerprint(visitor: Visitor) -> bytes:
    return hashlib.sha256(visitor.token.encode()).digest()
