"""Write and parse the hidden HTML comments that mark the bot's part of an issue or comment.

    <!-- flakybot:v1 NONCE KEY -->
    what people read
    <!-- /flakybot:v1 NONCE -->

KEY says what an issue is about, as JSON in base64, so that no test's name can end the comment.
Comments have none, and neither have the issues of schemas 0001 to 0003.
"""

import base64
import re
from dataclasses import dataclass

from pydantic import TypeAdapter

_TAG = "<!-- flakybot:v1 "
_BEGIN = re.compile(r"<!-- flakybot:v1 (\w+)(?: ([A-Za-z0-9+/=]+))? -->")


@dataclass(frozen=True, kw_only=True)
class Key:
    repository: int = 0  # its id: a transferred issue takes its hidden text along
    post: str = ""  # the post's key, unless it is about tests
    kind: str = ""  # flaky or broken, if it is
    tests: tuple[tuple[str, str], ...] = ()  # each one's id and framework
    skipped: tuple[int, ...] = ()  # positions in `tests`
    ignored: tuple[int, ...] = ()


@dataclass(frozen=True)
class Section:
    nonce: str
    key: Key | None
    text: str


_JSON = TypeAdapter(Key)


def framed(text: str, nonce: str, key: Key | None = None) -> str:
    encoded = base64.b64encode(_JSON.dump_json(key, exclude_defaults=True)).decode() if key else ""
    return f"{_TAG}{f'{nonce} {encoded}'.strip()} -->\n{text}\n\n{_end(nonce)}"


def section_of(body: str) -> Section | None:
    """Return the first of the bot's sections in `body`. Any later one may be a quotation."""
    begin = _BEGIN.match(body, max(0, body.find(_TAG)))
    if begin is None:
        return None
    try:
        key = _JSON.validate_json(base64.b64decode(begin[2])) if begin[2] else None
    except ValueError:  # someone has edited it
        key = None
    text, is_closed, _ = body[begin.end() :].rpartition(_end(begin[1]))
    return Section(begin[1], key, (text if is_closed else body[begin.end() :]).strip())


def begins_with_section(body: str) -> bool:
    return body.lstrip().startswith(_TAG)


def with_section(body: str, nonce: str, section: str) -> str:
    """Return `body` with the bot's part replaced. What people wrote above or below it stays."""
    begin = next((found for found in _BEGIN.finditer(body) if found[1] == nonce), None)
    end = _end(nonce)
    if begin and begin.start() < (stop := body.rfind(end)):
        return body[: begin.start()] + section + body[stop + len(end) :]
    rest = body.replace(begin[0], "") if begin else body
    return f"{rest.replace(end, '')}\n\n{section}".strip()


def _end(nonce: str) -> str:
    return f"<!-- /flakybot:v1 {nonce} -->"
