"""Reads a log. Most lines mean nothing to any runner, so they are passed over in bulk."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from pkgutil import resolve_name

from bot.model.frameworks import FRAMEWORKS
from bot.model.results import Report
from bot.reports.limits import MAX_LINE, NotAReport, check_count
from bot.reports.logs.console import Console
from bot.reports.logs.log import Death, Log
from bot.reports.logs.shell_and_ci import Machinery
from bot.reports.logs.stamps import plain_blocks, within_limit
from bot.reports.logs.tap import Tap
from bot.reports.logs.teamcity import TeamCity
from bot.reports.seeds import SeedFinder

_READERS = dict.fromkeys(reader for row in FRAMEWORKS.values() for reader in row.readers)
CONSOLES: tuple[type[Console], ...] = (
    *(resolve_name(f"bot.reports.logs.{reader}") for reader in _READERS),
    Tap,  # these two are formats that any framework may print
    TeamCity,
)


def read_log(pieces: Iterable[str], seeds: SeedFinder) -> Report:
    scanner = _Scanner(seeds)
    for block in plain_blocks(pieces):
        scanner.scan(block)
    scanner.machinery.close()
    report = scanner.log.finish()
    counted = report.results or report.unnamed_passes or report.unnamed_skips
    if not (counted or report.trouble or report.seeds or scanner.heard):
        raise NotAReport("it holds no test results in a format that flakybot knows")
    report.format = "+".join(dict.fromkeys(console.name for console in scanner.heard)) or "log"
    return report


@cache
def _finders() -> tuple[re.Pattern[str], set[str]]:
    """One pattern for the start of every line that a rule may want, and the cues of the rest."""
    rules = Machinery.RULES + [rule for console in CONSOLES for rule in console.RULES]
    starts = "|".join(rule.pattern.pattern for rule in rules if not rule.cue)
    starts = re.sub(r"\(\?P<\w+>", "(?:", starts)
    # `re` passes over a branch at once if it begins with the wrong literal, so `=+` becomes `==*`.
    starts = re.sub(r"(?<=\|)([=_!~-])\+(?= )", r"\1\1*", starts)
    return re.compile(rf"\n(?={starts})", re.MULTILINE), {rule.cue for rule in rules if rule.cue}


def _cued(block: str, cue: str) -> Iterator[int]:
    at = block.find(cue)
    while at >= 0:
        yield block.rfind("\n", 0, at)
        at = block.find("\n", at)
        at = block.find(cue, at) if at >= 0 else at


class _Scanner:
    def __init__(self, seeds: SeedFinder) -> None:
        self.log = Log(seeds)
        self.consoles = [console(self.log) for console in CONSOLES]  # the last heard comes first
        self.machinery = Machinery(self.log, self.close_consoles)
        self.heard: dict[Console, None] = {}

    def scan(self, block: str) -> None:
        log = self.log
        pattern, cues = _finders()
        wanted = {found.start() for found in pattern.finditer(block)}
        for cue in cues:
            wanted.update(_cued(block, cue))
        seeds: dict[int, list[int]] = {}
        found = log.finder.find(block)
        for n, (at, _, _) in enumerate(found):
            seeds.setdefault(block.rfind("\n", 0, at + 1), []).append(n)
        done, size = 0, log.size
        for start in sorted(wanted.union(seeds)):
            if start > done:
                log.write(block[done:start])
            done = done if (done := block.find("\n", start + 1)) >= 0 else len(block)
            log.size = size + done
            line = block[start + 1 : done]
            if not self.take(line if len(line) <= MAX_LINE else within_limit(line)):
                log.write("\n" + line)
            for n in seeds.get(start, ()):
                log.note_seed(*found[n][1:])
        log.write(block[done:])
        log.size = size + len(block)
        log.shed_output()
        check_count(len(log.results))

    def take(self, line: str) -> bool:
        last = self.consoles[0]
        if last.take(line):
            self.heard[last] = None
            return True
        if self.machinery.take(line):
            return True
        death = self.log.death
        if last.holds_the_log and (not death or last.OUTLIVES_TESTS):
            return False
        for console in self.consoles[1:]:
            if console.take(line):
                if death and last.is_open:
                    self.hand_over(last, death)
                self.heard[console] = None
                self.consoles.remove(console)
                self.consoles.insert(0, console)
                return True
        return False

    def hand_over(self, dead: Console, death: Death) -> None:
        """A script went on to another runner after this one died."""
        sink, in_test = self.log.sink, self.log.in_test
        self.log.death = death
        dead.close()
        self.log.sink, self.log.in_test = sink, in_test

    def close_consoles(self) -> bool:
        was_open = any(console.is_open for console in self.consoles)
        for console in self.consoles:
            console.close()
        return was_open
