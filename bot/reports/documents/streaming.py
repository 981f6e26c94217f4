"""Parse an XML report as a stream, one test record at a time, and recover from malformed XML."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar
from xml.parsers import expat

from bot.model.results import Ending, Outcome, Report, Result
from bot.reports.failures import death_in, describe, warn
from bot.reports.limits import (
    MAX_DAMAGES,
    MAX_DEPTH,
    MAX_EXCERPTS,
    MAX_TAG,
    MB,
    Unreadable,
    check_count,
)
from bot.reports.seeds import SeedFinder
from bot.reports.transcript import Transcript

Attributes = dict[str, str]

MAX_CHILDREN = 1000
# XML forbids these, and runners write them all the same. ESC is kept, in disguise, so that the
# rest of its colour code can be found.
_ESCAPE = "\ue01b"  # text.printable knows it too
_FORBIDDEN = bytes(set(range(32)) - set(b"\t\n\r\x1b"))
_REFERENCE = re.compile(
    rb"&#(?:(x0*1[bB]|0*27)|x0*(?:[0-8bcefBCEF]|1[0-9a-fA-F]|[dD][89a-fA-F]\w\w|[fF]{3}[eEfF])"
    rb"|0*(?:[0-8]|1[124-9]|2\d|3[01]));"
)
_DECLARATION = re.compile(rb"<\?xml [^>]{0,200}>")
_COLOUR = re.compile(_ESCAPE + r"(?:\[[0-?]*[@-~])?")


@dataclass(slots=True)
class Node:
    """An element inside a record."""

    tag: str
    attributes: Attributes
    children: list["Node"] = field(default_factory=list)
    content: Transcript = field(default_factory=Transcript)

    @property
    def text(self) -> str:
        return _COLOUR.sub("", self.content.text())

    def get(self, name: str) -> str:
        return _COLOUR.sub("", self.attributes.get(name, ""))


def find(nodes: Sequence[Node], *path: str) -> Node:
    """Return the first element down a path of tags, or an empty one."""
    node = next((node for node in nodes if node.tag == path[0]), None) or Node("", {})
    return find(node.children, *path[1:]) if path[1:] else node


class Dialect:
    """The base class of a parser for one XML report format."""

    FORMAT: ClassVar[str]
    ROOTS: ClassVar[tuple[str, ...]]
    RECORDS: ClassVar[frozenset[str]]  # the elements that are handed over whole
    RESUME_AT: ClassVar[bytes]  # a pattern for the tags at which to go on after damage
    # Records so plain that they need no parser. The group is all of them but the first.
    PLAIN_RUN: ClassVar[re.Pattern[bytes]] = re.compile(rb"(?!)()")

    def __init__(self, seeds: SeedFinder) -> None:
        self.report = Report(self.FORMAT)
        self.seeds = seeds
        self.failures = 0

    def enter(self, tag: str, attributes: Attributes) -> None:
        """Handle the start of an element outside the records."""

    def leave(self, tag: str) -> None:
        """Handle the end of an element outside the records."""

    def record(self, tag: str, attributes: Attributes, children: Sequence[Node]) -> None:
        raise NotImplementedError

    def record_run(self, text: str) -> bool:
        """Read all that `PLAIN_RUN` matched at once. Return False to have it parsed as usual."""
        return False

    def finish(self) -> None:
        """Complete the report at the end of the file."""

    def describe(self, result: Result, text: str, message: str = "") -> None:
        self.failures += 1
        result.outcome = Outcome.FAILED
        describe(result, text, message, brief=self.failures > MAX_EXCERPTS)
        result.seeds = self.seeds.in_failure(f"{message}\n{text}")
        if ending := death_in(result.message):
            self.report.ending, self.report.died_in = ending, result.test


def read_xml(pieces: Iterable[str], dialect: Dialect) -> Report:
    stream = _Stream(dialect)
    for data in _legal(pieces):
        stream.feed(data)
        check_count(len(dialect.report.results))
    stream.close()
    dialect.finish()
    report = dialect.report
    if stream.damages and not report.results and not report.trouble:
        raise Unreadable(f"no result could be saved: {report.warnings[0]}")
    return report


def _legal(pieces: Iterable[str]) -> Iterator[bytes]:
    held = b""
    for piece in pieces:
        data = held + piece.encode(errors="replace").translate(None, _FORBIDDEN)
        # Neither a character reference nor a tag's name may be split between two pieces.
        cut = max(data.rfind(b"&", -12), data.rfind(b"<", -60))
        data, held = (data[:cut], data[cut:]) if cut >= 0 else (data, b"")
        if b"&#" in data:
            data = _REFERENCE.sub(lambda found: b"\x1b" if found[1] else b"", data)
        if b"?" in data:
            data = _DECLARATION.sub(b"", data, count=1)
        yield data.replace(b"\x1b", _ESCAPE.encode())
    yield held


class _Stream:
    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self.records = dialect.RECORDS
        self.resume = re.compile(rb"<(?:%s)[\s/>]" % dialect.RESUME_AT)
        self.damages = 0
        self.lines = 0  # before the parser's first
        self.seeking = False
        self.outside: list[str] = []  # the open elements around the record
        self.inside: list[Node] = []  # and those within it
        self.record: Attributes | None = None
        self.tag = ""
        self.children: list[Node] = []
        self.restart()

    def restart(self) -> None:
        self.parser = expat.ParserCreate("utf-8")
        self.parser.buffer_text = True
        self.parser.StartElementHandler = self.start
        self.parser.EndElementHandler = self.end
        self.parser.EntityDeclHandler = self.refuse_entity
        self.fed = 0

    def feed(self, data: bytes) -> None:
        done = 0
        for run in self.dialect.PLAIN_RUN.finditer(data):
            start = run.start(run.lastindex or 0)
            self.parse(data[done : run.start()])
            count = len(results := self.dialect.report.results)
            self.parse(data[run.start() : start])
            done = start
            # The first shows that they are records, and no text in a comment or the like.
            is_record = len(results) == count + 1 and self.record is None and not self.seeking
            if is_record and self.dialect.record_run(text := data[start : run.end()].decode()):
                self.lines += text.count("\n")
                done = run.end()
        self.parse(data[done:])

    def parse(self, data: bytes) -> None:
        while data:
            if self.seeking:
                found = self.resume.search(data)
                self.lines += data.count(b"\n", 0, found.start() if found else None)
                if not found:
                    return
                data = data[found.start() :]
                self.reopen()
            try:
                self.parser.Parse(data)
            except expat.ExpatError as error:
                at = max(self.parser.ErrorByteIndex - self.fed, 0)
                self.note_damage(error)
                data = data[at:]
                continue
            self.fed += len(data)
            if self.fed - self.parser.CurrentByteIndex > MAX_TAG:
                raise Unreadable(f"an XML tag is longer than {MAX_TAG // MB} MB")
            return

    def reopen(self) -> None:
        """Start a new parser inside the elements that the last one had open."""
        self.seeking = False
        self.restart()
        opening = "".join(f"<{tag}>" for tag in ["resumed", *self.outside]).encode()
        self.parser.StartElementHandler = None
        self.parser.Parse(opening)
        self.parser.StartElementHandler = self.start
        self.fed = len(opening)

    def note_damage(self, error: expat.ExpatError) -> None:
        self.lines += error.lineno - 1
        self.damages += 1
        if self.damages > MAX_DAMAGES:
            raise Unreadable(f"the XML is damaged in more than {MAX_DAMAGES:,} places")
        cause = expat.ErrorString(error.code)
        warn(self.dialect.report, f"the XML is damaged at line {self.lines + 1}: {cause}")
        self.save_record()
        self.seeking = True

    def save_record(self) -> None:
        """Keep a broken record if it got as far as a failure or a skip, but never as a pass."""
        if self.record is not None:
            results = self.dialect.report.results
            count = len(results)
            self.dialect.record(self.tag, self.record, self.children)
            results[count:] = [new for new in results[count:] if new.outcome is not Outcome.PASSED]
        self.record, self.children, self.inside = None, [], []

    def close(self) -> None:
        if self.outside or self.record is not None:
            self.damages += 1
            self.save_record()
            if not self.seeking or self.damages == 1:
                self.dialect.report.ending = Ending.TRUNCATED
            warn(self.dialect.report, "the XML ends early, so some results may be missing")
        elif not self.dialect.report.results and self.parser.CurrentByteIndex < self.fed - 1:
            raise Unreadable("the XML ends before its first element")
        while self.outside:
            self.dialect.leave(self.outside.pop())

    def start(self, tag: str, attributes: Attributes) -> None:
        if self.record is not None:
            self.start_child(Node(tag, attributes))
        elif tag in self.records:
            self.tag, self.record = tag, attributes
        else:
            self.outside.append(tag)
            self.check_depth()
            self.dialect.enter(tag, attributes)

    def start_child(self, node: Node) -> None:
        siblings = self.inside[-1].children if self.inside else self.children
        if len(siblings) < MAX_CHILDREN:
            siblings.append(node)
        self.inside.append(node)
        self.check_depth()
        self.parser.CharacterDataHandler = node.content.add

    def end(self, tag: str) -> None:
        if self.inside:
            self.inside.pop()
            self.parser.CharacterDataHandler = self.inside[-1].content.add if self.inside else None
        elif self.record is not None:
            self.dialect.record(tag, self.record, self.children)
            self.record = None
            if self.children:
                self.children = []
        elif self.outside:
            self.dialect.leave(self.outside.pop())

    def check_depth(self) -> None:
        if len(self.outside) + len(self.inside) > MAX_DEPTH:
            raise Unreadable(f"the XML is nested more than {MAX_DEPTH} deep")

    def refuse_entity(self, *_: object) -> None:
        raise Unreadable("the XML declares entities, which no test report needs")
