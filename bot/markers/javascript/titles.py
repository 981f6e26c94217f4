"""Match a reported JavaScript test name to declarations, whose titles may be computed."""

import glob
import re
from dataclasses import dataclass

import regex
from tree_sitter import Node

from bot.markers.javascript.declarations import Declaration
from bot.markers.syntax import code_of, parts
from bot.markers.values import CannotMark, Reason

# What stands between a group's title and its test's.
SEPARATORS = {"vitest": " > ", "node": " > ", "playwright": " \u203a "}
_PLACEHOLDER = re.compile(r"(%[sdifjoOpc#$%]|\$(?:#|\w+(?:\.\w+)*))")
_ESCAPE = re.compile(r"\\(u\{[\da-fA-F]{1,5}\}|u[\da-fA-F]{4}|x[\da-fA-F]{2}|\r\n|.)", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0"}
_ESCAPED |= {"\n": "", "\r\n": ""}
_UNKNOWN = "\ue000"  # stands for what only running the file would tell
_MAX_COMPARED = 30  # computed titles that fit one name; with more, it is ambiguous


@dataclass(frozen=True)
class Named:
    """One of the tests that a declaration makes."""

    declaration: Declaration
    titles: tuple[str, ...]  # for each of its levels
    separator: str
    callers: tuple[str, ...] = ()  # the groups around the call of its helper

    @property
    def name(self) -> str:
        return self.separator.join(filter(None, (*self.callers, *self.titles)))

    @property
    def varying(self) -> list[int]:
        """Return the levels whose titles tell this test from its declaration's other tests."""
        return [
            place
            for place, level in enumerate(self.declaration.levels)
            if level.is_repeated and is_computed(level) and self.titles[place] != spelling(level)
        ]

    @property
    def is_one_of_many(self) -> bool:
        return bool(self.varying or self.callers)


def as_written(declaration: Declaration, separator: str) -> Named:
    return Named(declaration, tuple(map(spelling, declaration.levels)), separator)


def value_of(node: Node) -> str:
    """Return a string's value, with a stand-in for each part that is computed."""
    values = []
    while node.type == "binary_expression" and code_of(node, "operator") == "+":
        node, right = parts(node)[0], parts(node)[-1]
        values.append(_literal(right))
    return "".join([_literal(node), *reversed(values)])


def _literal(node: Node) -> str:
    if node.type not in ("string", "template_string"):
        return _UNKNOWN
    pieces = (_UNKNOWN if p.type == "template_substitution" else code_of(p) for p in parts(node))
    value = _ESCAPE.sub(_unescaped, "".join(pieces))
    return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _unescaped(found: re.Match[str]) -> str:
    code = found[1]
    is_number = code[0] in "ux" and len(code) > 1
    return chr(int(code[1:].strip("{}"), 16)) if is_number else _ESCAPED.get(code, code)


def spelling(level: Declaration) -> str:
    value = value_of(level.title)
    return " ".join(code_of(level.title).strip("`").split()) if _UNKNOWN in value else value


def _shape(level: Declaration) -> str:
    value = value_of(level.title)
    if level.is_table:
        return _PLACEHOLDER.sub(lambda found: "%" if found[0] == "%%" else _UNKNOWN, value)
    return value


def is_computed(level: Declaration) -> bool:
    return _UNKNOWN in _shape(level)


def wildcards(test: Declaration) -> str:
    """Return a glob for the names that a declaration makes, whatever separates the titles."""
    words = glob.escape(_outline(test, _UNKNOWN)).split(_UNKNOWN)
    return "*" * bool(test.helper) + "*".join(map(str.strip, words))


def has_words(test: Declaration) -> bool:
    """Return whether any part of its name is written out."""
    return bool(re.search(r"\w", _outline(test, " ")))


def _pattern(shape: str) -> str:
    """Return a regex for a title, allowing for reports that trim it and fold its white space."""
    pieces = (map(re.escape, piece.split()) for piece in shape.split(_UNKNOWN))
    gaps = re.findall(rf"(\s?){_UNKNOWN}(\s*)", shape.strip())
    pattern = r"\s+".join(next(pieces))
    for (before, after), words in zip(gaps, pieces, strict=True):
        pattern += r"(?:\s|\Z)" * bool(before) + ".*?" + r"(?:\s|\A)" * bool(after)
        pattern += r"\s+".join(words)
    return pattern


def _match(test: Declaration, name: str, separator: str, is_suffix: bool) -> Named | None:
    levels = test.levels
    # Compiling a pattern is slow, and a title's words rule out nearly every test of a file.
    for level in (test,) if is_suffix else reversed(levels):
        if any(word not in name for word in _shape(level).replace(_UNKNOWN, " ").split()):
            return None
    between = rf"\s*?{re.escape(separator)}\s*?"
    groups = [f"({_pattern(_shape(level))})" for level in levels]
    pattern = groups[-1]
    for level, group in zip(levels[-2::-1], groups[-2::-1], strict=True):
        # Some runners leave out a group that has no title.
        may_lack = (is_suffix and not level.is_repeated) or not _shape(level).strip()
        pattern = f"(?:{group}{between}){'?' * may_lack}{pattern}"
    callers = f"(?:(.+?){between})??" if test.helper else "()"
    tags = r"(?: @\S+)*" if separator == SEPARATORS["playwright"] else ""
    try:
        found = regex.fullmatch(rf"{callers}\s*?{pattern}{tags}\s*", name, re.S, timeout=1)
    except TimeoutError:
        message = f"the title {spelling(test)} has too many computed parts to compare with {name}"
        raise CannotMark(Reason.AMBIGUOUS, message) from None
    if not found:
        return None
    outside, *titles = found.groups()
    known = (
        title if title is not None and is_computed(level) else spelling(level)
        for level, title in zip(levels, titles, strict=True)
    )
    return Named(test, tuple(known), separator, (outside,) if outside else ())


def _outline(test: Declaration, separator: str) -> str:
    return separator.join(map(_shape, test.levels))


def making(
    tests: list[Declaration], name: str, separator: str, is_suffix: bool = False
) -> list[Named]:
    """Return the declarations that can produce a test called `name`.

    Where several fit, one that spells out more of the name beats one that takes any.
    """
    found = [named for test in tests if (named := _match(test, name, separator, is_suffix))]
    if spelt := [
        named for named in found if _UNKNOWN not in _outline(named.declaration, separator)
    ]:
        return [named for named in spelt if not named.callers] or spelt
    if len(found) > _MAX_COMPARED:
        return found

    def includes(wide: Named, narrow: Named) -> bool:
        outline = _outline(narrow.declaration, separator)
        return bool(_match(wide.declaration, outline, separator, is_suffix))

    return [
        named
        for named in found
        if not any(includes(named, other) and not includes(other, named) for other in found)
    ]
