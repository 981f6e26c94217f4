"""Paginate lists by `?page=` and `?per_page=`, and validate other query parameters."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar

from aiohttp import web

from bot.errors import BadInput
from handlers.pages import rendering
from handlers.pages.evidence import Json
from handlers.pages.visits import Visit

T = TypeVar("T")

MOST_A_PAGE = 100
MOST_PAGES = 1000


@dataclass(frozen=True, slots=True)
class Page(Generic[T]):
    items: Sequence[T]
    number: int
    size: int
    has_next: bool
    total: int | None = None  # not counted where it grows with the runs

    def mapped(self, show: Callable[[T], Json]) -> "Page[Json]":
        items = [show(item) for item in self.items]
        return Page(items, self.number, self.size, self.has_next, self.total)


@dataclass(frozen=True, slots=True)
class Paging:
    number: int
    size: int

    @classmethod
    def of(cls, visit: Visit, size: int = 50) -> Self:
        return cls(
            _number(visit, "page", 1, MOST_PAGES), _number(visit, "per_page", size, MOST_A_PAGE)
        )

    @property
    def window(self) -> dict[str, int]:
        """Return a query's offset and limit. One extra row tells whether a page follows."""
        return {"offset": (self.number - 1) * self.size, "limit": self.size + 1}

    def of_window(self, rows: Sequence[T], total: int | None = None) -> Page[T]:
        return Page(rows[: self.size], self.number, self.size, len(rows) > self.size, total)

    def of_all(self, items: Sequence[T]) -> Page[T]:
        start = self.window["offset"]
        return self.of_window(items[start : start + self.size + 1], len(items))


def as_json(visit: Visit, name: str, page: Page[Any]) -> web.Response:
    following = f"{visit.site}{visit.request.rel_url.update_query(page=page.number + 1)}"
    total = {} if page.total is None else {"total": page.total}
    response = rendering.document(
        {name: page.items, **total, "next": following if page.has_next else None}
    )
    if page.has_next:
        response.headers["Link"] = f'<{following}>; rel="next"'
    return response


def choice(visit: Visit, name: str, allowed: Collection[str], default: str) -> str:
    chosen = visit.request.query.get(name) or default
    if chosen not in allowed:
        raise BadInput(f"{name} must be one of {', '.join(allowed)}")
    return chosen


def _number(visit: Visit, name: str, default: int, most: int) -> int:
    text = visit.request.query.get(name) or str(default)
    if not (text.isdecimal() and len(text) < 10 and 1 <= int(text) <= most):
        raise BadInput(f"{name} must be a number from 1 to {most}")
    return int(text)
