"""Format numbers, dates and lists for people to read, as template filters."""

import re
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime
from typing import Any

from bot.model import labels
from bot.templates.markdown import Markdown, text

GET_FLAKYBOT = (
    "To get `flakybot`, run `uv tool install .` or `pipx install .` in a clone of its source."
)
OWN_SKIPS_ONLY = "It cannot lift this test's skip, so take that off first."


def count(number: int, noun: str = "", plural: str = "") -> str:
    noun = noun if number == 1 or not noun else plural or f"{noun}s"
    return f"{number:,} {noun}".rstrip()


def percent(share: float) -> str:
    """Format a share as a percentage of two significant figures, never rounded to 0% or 100%."""
    value = share * 100
    if 0 < value < 0.01:
        return "under 0.01%"
    if 99.5 <= value < 100:
        return "over 99%"
    return f"{value:.0f}%" if value >= 9.95 else f"{value:.2g}%"


def day(moment: date) -> str:
    return f"{moment:%Y-%m-%d}"


def minute(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:,.1f} h"


def quoted(test: str) -> str:
    """Spell a test's name as one word of a comment command."""
    if not re.search(r"\s|\A[`'\"\u201c]|`\Z", re.sub(r"\[[^\[\]]*\]", "", test)):
        return test
    if '" ' not in test:
        return f'"{test}"'
    ticks = "`" * (1 + max(map(len, re.findall("`+", test)), default=0))
    return f"{ticks} {test} {ticks}" if "`" in test else f"`{test}`"


def listed(items: Iterable[str], most: int = 8) -> Markdown:
    parts = [text(item) for item in items]
    if len(parts) > most:
        parts[most:] = [f"{len(parts) - most:,} more"]
    return Markdown(" and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]])))


FILTERS: dict[str, Callable[..., Any]] = {
    "count": count,
    "percent": percent,
    "day": day,
    "minute": minute,
    "duration": duration,
    "listed": listed,
    "quoted": quoted,
    "label": labels.label_of,
    "proposed": labels.proposed_for,
    "in_a_sentence": labels.in_a_sentence,
    "by_label": labels.by_label,
}
