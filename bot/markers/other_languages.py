"""Find tests and skips by text search, in languages that the bot cannot edit.

A tracked test counts as skipped there if an issue's URL stands near its name.
"""

import posixpath
import re

from bot.markers.files import Files, language_of
from bot.markers.reasons import read_skip
from bot.markers.text import Text
from bot.markers.values import Finding, Presence, Skip, Target
from bot.model.names import without_case

_REACH = 4  # lines above a test's name
_SKIPS = re.compile(
    r"@(?:Disabled|Ignore)\w*|\[Ignore\b|\bSkip\s*=|\.(?:skip|todo|fixme)\b"
    r"|\bx(?:it|test|describe)\b|^\s*(?:skip|pending)\b|markTestSkipped|enabled\s*=\s*false"
    r"|\b(?:skip:|:skip\b)|\bassume[A-Z]|\bXCTSkip|\bignore\("
)
_TITLE = re.compile(r"""\b(?:x?(?:it|test|describe))(?:\.\w+)?[ (]+(["'`])(.+?)\1""")
_METHOD = re.compile(r"\b(?:void|fun|fn|def|func|function|Task)\s+(`[^`]+`|\w+)")


def homes(files: Files, target: Target) -> list[str]:
    container = without_case(target.test).rpartition("::")[0] or target.test.rpartition(".")[0]
    if named := files.named(target.file) or files.named(container):
        return named
    stem = re.split(r"[$+]", container.rpartition(".")[2])[0]
    same = [
        path
        for path in files.paths
        if language_of(path) == "other" and posixpath.basename(path).partition(".")[0] == stem
    ]
    return [path for path in same if container in path.replace("/", ".")] or same


def inspect(files: Files, target: Target, issue_url: str | None) -> Finding:
    name = re.sub(r"(?<=\w)\(.*\)$", "", without_case(target.test).rpartition("::")[2])
    if "::" not in target.test and " " not in name:
        name = name.rpartition(".")[2]
    paths = homes(files, target) or files.with_tests("other")
    places = [
        (text, line)
        for text in map(files.text, files.mentioning(paths, name.rpartition(" ")[2]))
        for line in range(1, len(text.lines) + 1)
        if (declared := _declared(text, line)) and f" {name}".endswith(f" {declared}")
    ]
    if len(places) != 1:
        return Finding(Presence.UNKNOWN, why=f"no single line declares {target.test}")
    text, line = places[0]
    skip: Skip | None = _near(text, line, target.test)
    if skip and not (skip.issue_url and issue_url in (None, skip.issue_url)):
        skip = None
    return Finding(Presence.PRESENT, text.path, line, skip=skip)


def survey(text: Text) -> list[Skip]:
    return [
        _near(text, line, f"{text.path}::{name}")
        for line in range(1, len(text.lines) + 1)
        if (name := _declared(text, line)) and any(map(_SKIPS.search, _lines_near(text, line)))
    ]


def _declared(text: Text, line: int) -> str | None:
    words = text.line(line)[:500]
    if title := _TITLE.search(words):
        return title[2]
    return method[1].strip("`") if (method := _METHOD.search(words)) else None


def _lines_near(text: Text, line: int) -> list[str]:
    """Return a test's declaration, its first statement, and the few lines above it.

    The lines stop short of any other test.
    """
    first = line
    while first > line - _REACH and not _declared(text, first - 1):
        if re.fullmatch(r"[\s});]*|\s*end", text.line(first - 1)):
            break
        first -= 1
    one_liner = text.line(line).rstrip("); ").endswith("}")
    last = line if one_liner or _declared(text, line + 1) or _declared(text, line + 2) else line + 1
    return [text.line(near).strip() for near in range(first, last + 1)]


def _near(text: Text, line: int, test: str) -> Skip:
    lines = _lines_near(text, line)
    said = [words for words in lines if _SKIPS.search(words) or "://" in words]
    conditional = bool(re.search(r"@Disabled(?:On|If|For)|\bassume[A-Z]|\.skipIf", " ".join(said)))
    return read_skip(test, line, " ".join(said), " ".join(lines), conditional=conditional)
