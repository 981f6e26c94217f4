"""Strip CI timestamps and colour codes from a log before it is parsed."""

import re
from collections import deque
from collections.abc import Iterable, Iterator

from bot.model.controls import without_colour
from bot.reports.limits import MAX_LINE
from bot.reports.transcript import ends_of

AHEAD = 32  # pieces, which is 8 MB

_CLOCK = r"\d\d:\d\d:\d\d"
_MOMENT = rf"\d\d\d\d-\d\d-\d\dT{_CLOCK}[.\d]*+Z"
_STAMP = re.compile(
    rf"""\n(?:
        {_MOMENT}(?:\ |(?=\n))  # Actions
      | \[{_MOMENT}\]\ ?  # Jenkins pipelines
      | {_CLOCK}(?:\.\d\d\d)?(?:\ \ ?|(?=\n))  # Jenkins' timestamper
      | \[{_CLOCK}\](?:[\ iWEF]?:\ ?\t*|\t+|(?=\[))(?:\ ?\[Step\ \d+/\d+\]\ ?)?  # TeamCity
    )""",
    re.VERBOSE | re.ASCII,
)
_TRAILING_SPACE = re.compile(r"\n(?<= \n)")  # quicker than `in`, since spaces are common
_GH_PREFIX = re.compile(rf"\n[^\t\n]{{1,200}}+\t[^\t\n]{{1,200}}+\t(?={_MOMENT})")


def plain_blocks(pieces: Iterable[str]) -> Iterator[str]:
    """Yield blocks of whole, cleaned lines. Each line follows its newline, to be quick to find."""
    held = ""
    for piece in _read_ahead(pieces):
        text = held + piece
        cut = max(text.rfind("\n"), text.rfind("\r", 0, -1))
        held = text[cut + 1 :]
        if len(held) > 4 * MAX_LINE:
            held = within_limit(held)
        if cut >= 0:
            yield _plain("\n" + text[:cut].rstrip("\r"))
    if held:
        yield _plain("\n" + held.rstrip("\r"))


def _read_ahead(pieces: Iterable[str]) -> Iterator[str]:
    """Buffer pieces, so that a flood of short lines meets its limit before any is scanned."""
    waiting: deque[str] = deque()
    for piece in pieces:
        waiting.append(piece)
        if len(waiting) > AHEAD:
            yield waiting.popleft()
    yield from waiting


def within_limit(line: str) -> str:
    """Cut the middle out of a long line. Keep the end, where a crash message may be."""
    return ends_of(line, MAX_LINE // 2, MAX_LINE // 2).replace("\n", " ")


def _plain(block: str) -> str:
    if "\r" in block:
        block = block.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    block = without_colour(block)
    if _GH_PREFIX.match(block):  # `gh run view --log` puts the job and the step first
        block = _GH_PREFIX.sub("\n", block)
    block = _STAMP.sub("\n", block).replace("\xa0", " ")
    if _TRAILING_SPACE.search(block) or block.endswith(" "):
        block = "\n".join([line.rstrip(" ") for line in block.split("\n")])
    return block
