"""Reads a listing page by page, and notices missing items, which PyGithub's lists do not."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from bot.errors import RetryLater
from bot.github.transport import Reply
from bot.github.values import Json

PAGE = 100

Get = Callable[[str, Mapping[str, Any] | None], Reply]  # takes an address and a query


class ShortListing(RetryLater):
    """Fewer `items` came than the listing's total promised."""

    def __init__(self, message: str, items: list[Json]) -> None:
        super().__init__(message)
        self.items = items


@dataclass(frozen=True, slots=True)
class Page:
    items: list[Json]
    total: int  # of the whole listing, or 0 where GitHub gives none


def pages(
    get: Get, path: str, key: str, query: Mapping[str, Any], ask_twice: bool = True
) -> Iterator[Page]:
    """Fetch each page when it is needed. `key` names the list in a reply that wraps it."""
    query = {"per_page": PAGE, **query}
    seen: list[list[Json]] = []
    address = path
    while address:
        own_query = None if seen else query  # a later page's address holds it
        reply = get(address, own_query)
        if ask_twice and isinstance(reply.data, list) and not reply.next_page:
            # A bare list has no total, so one that was cut short looks whole. Ask for it twice.
            reply = max(get(address, own_query), reply, key=lambda reply: len(reply.data))
        wrapper = reply.data if isinstance(reply.data, dict) else {}
        items, address = wrapper.get(key) if key else reply.data, reply.next_page
        must_be_full = address and not path.endswith("/hook/deliveries")
        if not isinstance(items, list) or (must_be_full and len(items) < query["per_page"]):
            raise RetryLater(f"GET {path}: a page of the listing is incomplete")
        if address and items in seen:
            raise RetryLater("the pages of a listing go round in a circle")
        seen.append(items)
        yield Page(items, wrapper.get("total_count", 0))


def read_all(
    listing: Iterable[Page],
    limit: int | None = None,
    key: str = "",
    is_past_the_end: Callable[[Json], bool] = lambda _: False,
) -> list[Json]:
    """Return every item, or the first `limit`. Raise ShortListing if the total promised more."""
    items: dict[Any, Json] = {}
    promised = 0
    for page in listing:
        wanted = list(takewhile(lambda item: not is_past_the_end(item), page.items))
        for item in wanted:  # a new item pushes one that we have on to the next page
            items[item.get("id", ("position", len(items)))] = item
        if len(wanted) < len(page.items) or (limit is not None and len(items) >= limit):
            return list(items.values())[:limit]
        promised = promised or page.total
    if len(items) < promised:
        raise ShortListing(f"GitHub listed {len(items)} of {promised} {key}", list(items.values()))
    return list(items.values())
