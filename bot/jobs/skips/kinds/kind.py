"""Define the interface of a kind of pull request that the bot proposes, such as a skip."""

from collections.abc import Callable
from dataclasses import dataclass

from bot.jobs.context import Bot
from bot.jobs.source import View
from bot.markers.values import Edit
from bot.model.standing import Event, State
from bot.store.tables.repositories import Repository
from bot.store.tables.skips import Marker, Reach
from bot.store.tables.tests import Test


@dataclass(frozen=True)
class Drafting:
    """What an edit may depend on, apart from the test and the source."""

    bot: Bot
    repository: Repository
    issue_url: str
    can_probe: bool


@dataclass(frozen=True, kw_only=True)
class ProposalKind:
    name: str  # stored, part of its branch's name, and a skip's macro in templates/pulls.md
    is_wanted: Callable[[Test, Marker | None], bool]
    # Changes the files in the view. For a skip it also returns what that covers.
    edit: Callable[[Drafting, View, Test], tuple[Edit, Reach | None]]
    title: Callable[[str, Test, Edit], str]  # from the tests' names, and the first with its edit
    proposed_from: tuple[State, ...]
    due: Event  # makes it wanted, by the bot's own decision
    asked: Event  # makes it wanted, by a person's
    declined: Event
    stands_beside: bool = False  # it may be open while a pull request of another kind is

    def slot(self, issue_id: int) -> int:
        """Return the number that only one live proposal may have."""
        return -issue_id if self.stands_beside else issue_id
