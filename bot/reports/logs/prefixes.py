"""Strip the line prefixes that Compose, pnpm, Turborepo and the like add to a log.

Such tools mix the lines of several programs, so those of each source are also put together again.
Much else looks like a prefix, so one counts only after a runner's own line was seen behind it.
"""

import re
from collections.abc import Iterator

from bot.reports.limits import MB

MAX_SOURCES = 500
MAX_HELD = 16 * MB

_PREFIX = r"""(?:
    (?P<service>[\w.-]++)\ ++\|  # Compose
  | (?P<step>\#\d++)\ \d++\.\d++  # docker build
  | (?:➤\ YN0000:\ )?\[(?P<label>[^\]\n]{1,100}+)\]:?  # concurrently, Yarn, a Jenkins branch
  | \ {1,8}+\[(?P<task>exec)\]  # Ant
  | (?P<script>[\w@./-]++(?:\ [\w-]++)?(?::[\w-]++)*+):  # pnpm, Turborepo, Lerna
)(?:\ |$)"""
_RUNNER = r"""(?:
    ={3,}+\ test\ session\ starts | \d++\ (?:passed|failed)\b.{0,80}\ in\ \d
  | Ran\ \d++\ tests?\ in\ \d | ===\ RUN\  | ---\ FAIL:\
  | (?:ok\ \ |FAIL)\t | DONE\ \d++\ (?:tests|runs)
  | \[={10}\]\ Running | Test\ project\ /
  | \[(?:INFO|ERROR|WARNING)\]\ (?:\ T\ E\ S\ T\ S|Tests\ run:)
  | \ ?(?:PASS|FAIL)\ ++\S++(?:\ \S++)?(?<=[jt]s|sx)(?:$|\ \() | Test\ Suites:\  | \ RUN\ \ v\d
  | Running\ \d++\ tests?\ using | \ \ \d++\ passing\ \( | TAP\ version\ 1 | \u2139\ tests\ \d
  | >\ Task\ : | running\ \d++\ tests?$ | \ {4}Starting\ \d++\ tests?\ across
  | Randomized\ with\ seed | \d++\ examples?,\ \d | Run\ options:.{0,200}--seed
  | Test\ session\ starts\ \( | =++\ (?:FAILURES|short\ test\ summary) | \S*?Fatal\ Python\ error:
  | \{"(?:Time|Action)":" | Starting\ test\ execution, | \#\#teamcity\[test
  | Test\ run\ for\ \S++\.?\ \(\.NET | Executed\ \d++\ out\ of\ \d++\ tests?:
)"""
_FLAGS = re.MULTILINE | re.VERBOSE
_LINE = re.compile(rf"{_PREFIX} | (?P<ended>[\w.-]++)(?=\ exited\ with\ code)", _FLAGS)
# A quick first look, which most lines fail.
_MAY_BE = r"[\#\[➤] | \ \ *+\[ | [\w@.][^\ \n]*+(?:(?<=:)|\ ++\||\ [\w:-]++(?<=:))"
_SIGN = re.compile(rf"\n(?={_MAY_BE}){_PREFIX}{_RUNNER}", _FLAGS)
# These begin a runner's own lines.
_NO_SOURCES = re.compile(r"INFO|WARN(?:ING)?|ERROR|Error|Warning|std(?:out|err)|Output")
_DOCKER = "docker build"  # its steps' numbers change from run to run
_NEXT_STEP = "\n##[group]Run "


def folder_in(source: str) -> str:
    """Return the folder in a pnpm prefix such as `packages/web test`, or ""."""
    folder, _, script = source.partition(" ")
    return folder if script and not folder.startswith("@") and source != _DOCKER else ""


class Sorter:
    """Regroups a log's lines by source. The source is empty for lines with no prefix."""

    def __init__(self) -> None:
        self.known: set[str] = set()
        self.held: dict[str, list[str]] = {}  # the source that was last heard comes last
        self.opening: list[str] = []  # lines with no prefix, before the first that has one
        self.plain: list[str] = []  # and after it
        self.size = 0
        self.flowing = ""  # the source of which a part had to be let through

    def feed(self, block: str) -> Iterator[tuple[str, str]]:
        self.learn(block)
        if not self.known:
            yield "", block
            return
        for n, step in enumerate(block.split(_NEXT_STEP)):
            if n:
                yield from self.release()
            self.sort(_NEXT_STEP + step if n else step)
            yield from self.make_room()

    def learn(self, block: str) -> None:
        for found in _SIGN.finditer(block):
            name = found[found.lastgroup or 0]
            is_ctests = found.lastgroup == "script" and name.isdecimal()
            if not (is_ctests or _NO_SOURCES.fullmatch(name)) and len(self.known) < MAX_SOURCES:
                self.known.add(name)

    def sort(self, text: str) -> None:
        for line in text.split("\n")[1:]:
            found = _LINE.match(line)
            if found and (name := found[found.lastgroup or 0]) in self.known:
                lines = self.held[name] = self.held.pop(name, [])
                lines.append(line if found.lastgroup == "ended" else line[found.end() :])
            else:
                lines = self.plain if self.held else self.opening
                lines.append(line)
            self.size += len(lines[-1]) + 1

    def make_room(self) -> Iterator[tuple[str, str]]:
        yield from self.emit("", self.opening)
        if self.held and self.size > MAX_HELD and self.is_mostly_plain():
            yield from self.release()
        elif self.held and self.size > MAX_HELD:
            self.flowing = max(self.held, key=lambda name: len(self.held[name]))
            yield from self.emit(self.flowing, self.held[self.flowing])

    def is_mostly_plain(self) -> bool:
        return len(self.plain) > max(map(len, self.held.values()))

    def release(self) -> Iterator[tuple[str, str]]:
        for name in sorted(self.held, key=lambda name: name != self.flowing):
            yield from self.emit(name, self.held[name])
        yield from self.emit("", self.plain)
        self.held, self.size, self.flowing = {}, 0, ""

    def emit(self, name: str, lines: list[str]) -> Iterator[tuple[str, str]]:
        for start in range(0, len(lines), 3000):
            text = "\n" + "\n".join(lines[start : start + 3000])
            self.size -= len(text)
            yield _DOCKER if name.startswith("#") else name, text
        lines.clear()
