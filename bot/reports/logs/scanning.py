"""Parse a CI log into a report, by passing its lines to each test runner's parser.

Most lines mean nothing to any runner, so they are passed over in bulk.
"""

from collections.abc import Hashable, Iterable
from functools import cache
from pkgutil import resolve_name
from typing import cast

from bot.model.frameworks import FRAMEWORKS
from bot.model.results import Report
from bot.reports.limits import MAX_LINE, NotAReport, check_count
from bot.reports.logs.console import Console, Listener
from bot.reports.logs.finding import Finder
from bot.reports.logs.log import Death, Log
from bot.reports.logs.prefixes import Sorter
from bot.reports.logs.shell_and_ci import Machinery
from bot.reports.logs.stamps import plain_blocks, within_limit
from bot.reports.logs.tap import Tap
from bot.reports.logs.teamcity import TeamCity
from bot.reports.seeds import Found, SeedFinder

_READERS = dict.fromkeys(reader for row in FRAMEWORKS.values() for reader in row.readers)
CONSOLES: tuple[type[Console], ...] = (
    *(resolve_name(f"bot.reports.logs.{reader}") for reader in _READERS),
    Tap,  # these two are formats that any framework may print
    TeamCity,
)

Listeners = tuple[type[Listener], ...]


def read_log(pieces: Iterable[str], seeds: SeedFinder) -> Report:
    scanner, sorter = _Scanner(seeds), Sorter()
    for block in plain_blocks(pieces):
        if scanner.holder() and not sorter.known:  # inside a runner's run, no prefix can begin
            block = scanner.scan(block, while_held=True)
        scanner.scan_all(sorter.feed(block))
    scanner.scan_all(sorter.release())
    scanner.machinery.close()
    report = scanner.log.finish()
    counted = report.results or report.unnamed_passes or report.unnamed_skips
    if not (counted or report.trouble or report.seeds or scanner.heard):
        raise NotAReport("it holds no test results in a format that flakybot knows")
    report.format = "+".join(dict.fromkeys(console.name for console in scanner.heard)) or "log"
    return report


@cache
def _finder(listeners: Listeners, later: tuple[bool, ...]) -> Finder:
    return Finder(rule for listener in listeners for rule in listener.RULES if rule.later in later)


def _wanted(block: str, at: int, listeners: Listeners, later: tuple[bool, ...]) -> set[int]:
    return _finder(cast(Hashable, listeners), later).lines(block, at)


class _Scanner:
    def __init__(self, seeds: SeedFinder) -> None:
        self.log = Log(seeds)
        self.consoles = [console(self.log) for console in CONSOLES]  # the last heard comes first
        self.machinery = Machinery(self.log, self.close_consoles)
        self.sleepers = [
            console for console in self.consoles if console.FIRST_RULES != console.RULES
        ]
        self.heard: dict[Console, None] = {}

    def scan_all(self, blocks: Iterable[tuple[str, str]]) -> None:
        for source, block in blocks:
            self.machinery.source_changed(
                source, any(console.is_mid_run for console in self.consoles)
            )
            if block:
                self.scan(block)

    def scan(self, block: str, *, while_held: bool = False) -> str:
        """Pass a block's lines to the parsers, and return the part that was not read."""
        log = self.log
        seeds: dict[int, list[Found]] = {}
        for found in log.finder.find(block):
            seeds.setdefault(block.rfind("\n", 0, found[0] + 1), []).append(found)
        size = log.begin_block(block)
        done = self.scan_from(0, block, seeds, self.holder())
        while done < len(block) and not while_held:
            done = self.scan_from(done, block, seeds, None)
        log.size = size + done
        log.shed_output()
        check_count(len(log.results))
        return block[done:]

    def scan_from(
        self, done: int, block: str, seeds: dict[int, list[Found]], holder: Console | None
    ) -> int:
        """Reads to the block's end, or until other lines are wanted, and returns how far it got."""
        log = self.log
        if holder:
            wanted, asleep = _wanted(block, done, (Machinery, type(holder)), (False, True)), []
        else:
            wanted = _wanted(block, done, (Machinery, *CONSOLES), (False,))
            asleep = [console for console in self.sleepers if not console.is_awake]
            for console in set(self.sleepers) - set(asleep):
                wanted |= _wanted(block, done, (type(console),), (True,))
        for start in sorted(wanted.union(at for at in seeds if at >= done)):
            if start > done:
                log.write(block[done:start])
            done = done if (done := block.find("\n", start + 1)) >= 0 else len(block)
            log.size = log.block_start + done
            line = block[start + 1 : done]
            if not self.take(line if len(line) <= MAX_LINE else within_limit(line)):
                log.write("\n" + line)
            if start in seeds:
                for _, seed, seed_line in seeds[start]:
                    log.note_seed(seed, seed_line)
            if holder:
                if not holder.holds_the_log or (log.death and self.holder() is not holder):
                    return done
            elif any(console.is_awake for console in asleep):
                return done
        log.write(block[done:])
        return len(block)

    def holder(self) -> Console | None:
        """Return the parser whose run is in progress and shuts out the others, if any."""
        last = self.consoles[0]
        return last if last.holds_the_log and (not self.log.death or last.OUTLIVES_TESTS) else None

    def take(self, line: str) -> bool:
        last = self.consoles[0]
        if last.take(line):
            self.heard[last] = None
            return True
        if self.machinery.take(line):
            return True
        if self.holder():
            return False
        death = self.log.death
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
        """Close the parser of a runner that died, once another runner's output begins."""
        sink, in_test = self.log.sink, self.log.in_test
        self.log.death = death
        dead.close()
        self.log.sink, self.log.in_test = sink, in_test

    def close_consoles(self) -> bool:
        was_open = any(console.is_mid_run for console in self.consoles)
        for console in self.consoles:
            console.close()
        return was_open
