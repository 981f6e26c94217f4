"""Finds the few lines of a block that some rule may want, without a look at each from Python."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import import_module
from typing import Any

from bot.reports.logs.console import Rule

_parse = import_module("re._parser").parse


class Finder:
    def __init__(self, rules: Iterable[Rule]) -> None:
        self.cues: set[str] = set()
        by_first: defaultdict[str, list[str]] = defaultdict(list)
        for rule in rules:
            if rule.cue:
                self.cues.add(rule.cue)
            else:
                pattern = re.sub(r"\(\?P<\w+>", "(?:", rule.pattern.pattern)
                by_first[_first_characters(pattern)].append(pattern)
        # `re` passes over a branch at once if its first character is wrong, but only where that is
        # plain to see. So each group of rules is put behind the characters that it can start with.
        branches = by_first.pop("", [])
        branches += [f"[{first}](?<=(?={'|'.join(own)}).)" for first, own in by_first.items()]
        self.pattern = re.compile(rf"\n(?={'|'.join(branches) or '(?!)'})", re.MULTILINE)

    def lines(self, block: str, at: int) -> set[int]:
        """The newline before each such line, from that place on."""
        starts = {found.start() for found in self.pattern.finditer(block, at)}
        for cue in self.cues:
            starts.update(_cued(block, cue, at))
        return starts


def _cued(block: str, cue: str, at: int) -> Iterator[int]:
    at = block.find(cue, at)
    while at >= 0:
        yield block.rfind("\n", 0, at)
        at = block.find("\n", at)
        at = block.find(cue, at) if at >= 0 else at


@cache
def _first_characters(pattern: str) -> str:
    """The inside of a character class, or nothing if a match can start with too many."""
    first = _firsts(_parse(pattern))
    return "" if first & {"", "any"} else "".join(sorted(first))


def _firsts(items: Iterable[Any]) -> set[str]:
    """Holds the empty string if they can match nothing, and `any` where they are not understood."""
    found: set[str] = set()
    for operation, value in items:
        match str(operation):
            case "LITERAL":
                own = {re.escape(chr(value))}
            case "CATEGORY" if str(value) == "CATEGORY_DIGIT":
                own = {r"\d"}
            case "IN":
                own = set().union(*(_firsts([member]) for member in value))
            case "BRANCH":
                own = set().union(*map(_firsts, value[1]))
            case "SUBPATTERN" if not value[1]:
                own = _firsts(value[3])
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
                own = _firsts(value[2]) | (set() if value[0] else {""})
            case _:
                own = {"any"}
        found |= own - {""}
        if "" not in own:
            return found
    return found | {""}
