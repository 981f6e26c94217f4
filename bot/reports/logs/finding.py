"""Find the log lines that may match a parser's rules, in bulk, without a loop over every line."""

import re
from collections.abc import Iterable, Iterator

from bot.reports.logs.console import Rule


class Finder:
    def __init__(self, rules: Iterable[Rule]) -> None:
        self.cues: set[str] = set()
        branches = []
        for rule in rules:
            if rule.cue:
                self.cues.add(rule.cue)
            else:
                branches.append(re.sub(r"\(\?P<\w+>", "(?:", rule.pattern.pattern))
        self.pattern = re.compile(rf"\n(?={'|'.join(branches) or '(?!)'})", re.MULTILINE)

    def lines(self, block: str, at: int) -> set[int]:
        """Return the offset of the newline before each line that may match, from `at` on."""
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
