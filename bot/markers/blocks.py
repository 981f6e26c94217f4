"""Find the lines of each test in a source file of any language, by indentation alone."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

_OPENS_A_TEST = re.compile(
    r"\s*(?:(?:async\s+)?def\s+test|func\s+(?:Test|Fuzz)|(?:it|test|F?It)(?:\.\w+)*\s*[(`'\"]|TEST\w*\("
    r"|@(?:\w+\.)*\w*Test\b|#\[(?:\w+::)*test\b|\[(?:Test|Fact|Theory)\w*[\](])"
)
ANNOTATION = re.compile(r"\s*(?:@|#\[|\[)")
_TITLE = re.compile(r"""\s*+(?:it|test|F?It)(?:\.\w++)*+\s*+\(?\s*+(['"`])(.*?)(?<!\\)\1""")
_FUNCTION = re.compile(r"\s*+TEST\w*+\([^,]*+,\s*+(\w++)|[^(`]*+`([^`]++)`|.*?\b(\w++)\s*+(?:\(|$)")
_SKIP = re.compile(
    r"(?i:[.@]skip|\bskip(?:test|if)?\(|\.xfail|\.todo\b|\.fixme\b)|@Ignore|@Disabled|#\[ignore"
    r"|\bDISABLED_|\bGTEST_SKIP|\b(?:xdescribe|[XP](?:Describe|Context))\("
)
_CLOSES = re.compile(r"\s*(?:[)\]}{]|end\b)")


def has_test(source: bytes, name: str) -> bool:
    return any(_is_named(block, name) for block in _blocks(source) if block[0])


def tests_in(source: bytes) -> list[tuple[str, int]]:
    """Return each test's function name or title, and how many skip markers may bear on it."""
    blocks = list(_blocks(source))
    shared = sum(len(_SKIP.findall(line)) for size, lines in blocks if not size for line in lines)
    return [
        (_name_of(size, lines), shared + sum(len(_SKIP.findall(line)) for line in lines))
        for size, lines in blocks
        if size
    ]


def _name_of(size: int, lines: list[str]) -> str:
    if title := _TITLE.match(" ".join(lines[size - 1 : size + 1])[:1000]):
        return re.sub(r"\\(.)", r"\1", title[2])
    found = _FUNCTION.match(lines[size - 1][:1000])
    return found[found.lastindex or 0] if found else ""


def edits_test(before: bytes, after: bytes, name: str, helpers_too: bool = True) -> bool:
    """Return whether an edit changed the test's lines.

    With `helpers_too`, lines outside every test count too.
    """

    def kept(source: bytes) -> list[str]:
        blocks = (b for b in _blocks(source) if (_is_named(b, name) if b[0] else helpers_too))
        return [line for _, lines in blocks for line in lines]

    return kept(before) != kept(after)


def line_after_edit(before: bytes, after: bytes, line: int) -> int:
    """Return the number that a line has after an edit, or 0 if it is gone."""
    runs = SequenceMatcher(None, before.split(b"\n"), after.split(b"\n")).get_matching_blocks()
    return next((line + new - old for old, new, size in runs if old < line <= old + size), 0)


def _is_named(block: tuple[int, list[str]], name: str) -> bool:
    """Return whether the block declares the test `name`.

    A title may have the titles of its suites before it.
    """
    size, lines = block
    heading = " ".join(lines[: size + 1])
    titles = (found[2] for found in re.finditer(r"""(['"`])(.+?)\1""", heading))
    is_function = re.search(rf"(?<!\w){re.escape(name)}(?!\w)", heading)
    return bool(is_function) or (" " in name and any(map(name.endswith, titles)))


def _blocks(source: bytes) -> Iterator[tuple[int, list[str]]]:
    """Yield (heading length, lines) for each test, and (0, lines) for other code.

    Blank lines are dropped.
    """
    lines = [line.rstrip() for line in source.decode(errors="replace").splitlines() if line.strip()]
    at = 0
    while at < len(lines):
        depth, start = depth_of(lines[at]), at
        while at < len(lines) - 1 and ANNOTATION.match(lines[at]):
            at = end_of(lines, at, depth)
        heading, at = lines[start : at + 1], at + 1
        if any(map(_OPENS_A_TEST.match, heading)):
            at = end_of(lines, at - 1, depth)
            yield len(heading), lines[start:at]
        else:
            yield 0, heading


def end_of(lines: list[str], at: int, depth: int) -> int:
    """Return the index after line `at` and all that is indented under it."""
    for end in range(at + 1, len(lines)):
        inside = depth_of(lines[end]) - depth
        if inside < 0 or (inside == 0 and not _CLOSES.match(lines[end])):
            return end
    return len(lines)


def depth_of(line: str) -> int:
    return len(line) - len(line.lstrip())
