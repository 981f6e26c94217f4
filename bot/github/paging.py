"""Reads a `PaginatedList`, with the checks for missing items that PyGithub does not make."""

from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import Any

from github.GithubObject import NonCompletableGithubObject
from github.PaginatedList import PaginatedList

from bot.errors import RetryLater
from bot.github.transport import Reply
from bot.github.values import Json

PAGE = 100


class ShortListing(RetryLater):
    """Fewer `items` came than the listing's total promised."""

    def __init__(self, message: str, items: list[Json]) -> None:
        super().__init__(message)
        self.items = items


class ListItem(NonCompletableGithubObject):
    """An item of any kind in a `PaginatedList`. Only its JSON is read."""

    def _initAttributes(self) -> None: ...

    def _useAttributes(self, attributes: Any) -> None: ...


def whole_page(path: str, size: int, fetch: Callable[[], Reply]) -> Reply:
    """Fetches one page. Raises RetryLater if it is not full although another follows."""
    reply = fetch()
    if isinstance(reply.data, list) and not reply.has_next_page:
        # A bare list has no total, so one that was cut short looks whole. Ask for it twice.
        reply = max(fetch(), reply, key=lambda one: len(one.data))
    parts = reply.data.values() if isinstance(reply.data, dict) else [reply.data]
    items = next((part for part in parts if isinstance(part, list)), None)
    must_be_full = reply.has_next_page and not path.endswith("/hook/deliveries")
    if items is None or (must_be_full and len(items) < size):
        raise RetryLater(f"GET {path}: a page of the listing is incomplete")
    return reply


def pages(listing: PaginatedList[Any]) -> Iterator[list[Json]]:
    """The JSON of each page's items."""
    seen: list[list[Json]] = []
    for page in listing.pages():
        items = [item._rawData for item in page]  # `raw_data` would send a request for each
        if listing.has_unfetched_pages and items in seen:
            raise RetryLater("the pages of a listing go round in a circle")
        seen.append(items)
        yield items


def read_all(
    listing: PaginatedList[Any],
    limit: int | None = None,
    key: str = "",
    is_past_the_end: Callable[[Json], bool] = lambda _: False,
) -> list[Json]:
    """Every item's JSON, or the first `limit`. A list wrapped under a `key` comes with a total."""
    items: dict[Any, Json] = {}
    promised = 0
    for page in pages(listing):
        wanted = list(takewhile(lambda item: not is_past_the_end(item), page))
        for item in wanted:  # a new item pushes one that we have on to the next page
            items[item.get("id", ("position", len(items)))] = item
        if len(wanted) < len(page) or (limit is not None and len(items) >= limit):
            return list(items.values())[:limit]
        if key and not promised:
            promised = listing.totalCount
    if len(items) < promised:
        raise ShortListing(f"GitHub listed {len(items)} of {promised} {key}", list(items.values()))
    return list(items.values())
