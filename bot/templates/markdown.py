"""Escape untrusted text for Markdown, so that it never mentions, links or formats."""

import re
from urllib.parse import quote

from markupsafe import Markup

from bot.model.controls import CONTROLS

_BREAK = "\u2060"  # a word joiner: invisible, and it ends a mention, reference or address
_PUNCTUATION = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])|^[#+=-](?!\d)|^#")
_LIVE = re.compile(r"@(?=\w)|#(?=\d)|\bGH-(?=\d)|:(?=//|\w+:)|\bwww(?=\.)", re.IGNORECASE)


class Markdown(str):
    """Text that is already what should be posted."""


def text(value: object) -> str:
    if isinstance(value, Markdown | Markup):
        return str.__str__(value)
    if not isinstance(value, str):
        return str(value)
    return _PUNCTUATION.sub(r"\\\g<0>", inert(value))


def inert(value: str) -> str:
    """Return the text on one line, with mentions, references and links defused.

    It suits a title too, which is not Markdown.
    """
    return _LIVE.sub(rf"\g<0>{_BREAK}", _one_line(value))


def code(value: object, limit: int = 300) -> Markdown:
    line = _cut(_one_line(str(value)).strip(), limit) or " "
    ticks = "`" * (_longest_ticks(line) + 1)
    pad = " " if "`" in line else ""
    return Markdown(f"{ticks}{pad}{line}{pad}{ticks}")


def cell(value: object, limit: int = 120) -> Markdown:
    """Format a value as code in a table cell, where a pipe must be escaped even in backticks."""
    return Markdown(code(value, limit).replace("|", r"\|"))


def fence(value: str, language: str = "text", limit: int = 8000) -> Markdown:
    body = _cut(CONTROLS.sub("", value).strip("\n"), limit)
    ticks = "`" * max(3, _longest_ticks(body) + 1)
    return Markdown(f"{ticks}{language}\n{body}\n{ticks}")


def link(label: object, url: str | None) -> Markdown:
    if not url or not url.startswith(("https://", "http://")):
        return Markdown(text(label))
    address = quote(url[:2000], safe="%/:?#=&+,@;~", errors="replace")
    return Markdown(f"[{text(label)}]({address})")


def _one_line(value: str) -> str:
    return re.sub(r"(?<!\s)[^\S\n]*+\n\s*", " ", CONTROLS.sub("", value)).replace("\t", " ")


def _cut(value: str, limit: int) -> str:
    return value if len(value) <= limit else value[: limit - 1] + "…"


def _longest_ticks(value: str) -> int:
    return max(map(len, re.findall("`+", value)), default=0)
