"""Reads every report in an artifact or upload: a zip, a tar, a gzip or a bare file."""

import gzip
import io
import lzma
import re
import shutil
import struct
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import IO, TYPE_CHECKING, Any, BinaryIO, Self, cast

from bot.model.results import Invocation, Report
from bot.reports import limits
from bot.reports.excerpts import shortened
from bot.reports.failures import clean
from bot.reports.limits import MB, NotAReport, Unreadable
from bot.reports.merging import DOCUMENTS
from bot.reports.reading import read_report

if TYPE_CHECKING:
    from bot.config.seeds import SeedPattern

MAX_PROBLEMS = 20
MAX_PATH = 4096

# Source code and pages can quote a runner's output without being any.
_NEVER_REPORTS = re.compile(
    r"\.(?:py[ci]?|[cm]?[jt]sx?|go|java|c|cc|cpp|h|rs|rb|sh|md|rst|html?|css|map|svg|png|jpe?g|gif"
    r"|webm|mp4|pdf|so|dll|exe|a|o|class|jar|whl|npy|npz)$|(?:^|/)(?:__MACOSX/|\._)",
    re.IGNORECASE,
)
_NUMBERED = re.compile(r"\d{6,}")  # a time or a run's id in a file's name
_EXTENDED_HEADER = b"#"  # a type of tar member that tarfile does not know
_LONG_PATH = re.compile(rb"^\d++ path=(.*)", re.MULTILINE)
_DAMAGE = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
    struct.error,
    EOFError,
    OSError,
    ValueError,
    OverflowError,
    RuntimeError,  # zipfile's word for a password, and for a method that it lacks
)


@dataclass(slots=True)
class Bundle:
    reports: list[tuple[str, Report]] = field(default_factory=list)  # with each member's path
    problems: list[str] = field(default_factory=list)


class _Bomb(Exception):
    """A limit on the whole bundle was passed."""


def read_bundle(
    stream: BinaryIO, name: str, *, seed_patterns: "Sequence[SeedPattern]" = ()
) -> Bundle:
    """Parse every report in an archive or a bare file.

    Bad content is listed in `problems` and never raises. Members that are no reports are ignored.
    """
    unpacker = _Unpacker(seed_patterns)
    try:
        unpacker.read(stream, name, depth=0)
    except _Bomb as error:
        unpacker.note(name, f"{error}; the rest was not read")
    return unpacker.bundle


class _TarMember(tarfile.TarInfo):
    """Yields an extended header as a member. Before 3.11.10 tarfile parses it in quadratic time."""

    @classmethod
    def frombuf(cls, buf: bytes | bytearray, encoding: str, errors: str) -> Self:
        member = super().frombuf(buf, encoding, errors)
        if member.type in (tarfile.XHDTYPE, tarfile.XGLTYPE, tarfile.SOLARIS_XHDTYPE):
            member.type = _EXTENDED_HEADER
        return member


class _Metered(io.RawIOBase):
    """Counts what is read, and can look at the first bytes of a stream that cannot seek."""

    def __init__(self, stream: IO[bytes], unpacker: "_Unpacker", depth: int) -> None:
        self.stream, self.unpacker, self.depth = stream, unpacker, depth
        self.head = b""
        while len(self.head) < 512 and (more := self.pull(512 - len(self.head))):
            self.head += more
        self.unread = self.head

    def pull(self, size: int) -> bytes:
        data = self.stream.read(size)
        self.unpacker.count(data, self.depth)
        return data

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self.unread[: len(buffer)] or self.pull(len(buffer))
        self.unread = self.unread[len(data) :]
        buffer[: len(data)] = data
        return len(data)


class _Unpacker:
    def __init__(self, seed_patterns: "Sequence[SeedPattern]") -> None:
        self.seed_patterns = seed_patterns
        self.bundle = Bundle()
        self.sizes = [0] * (limits.MAX_NESTING + 2)  # bytes read at each depth
        self.lines = list(self.sizes)
        self.members = self.results = 0

    def note(self, name: str, problem: str) -> None:
        if len(self.bundle.problems) < MAX_PROBLEMS:
            self.bundle.problems.append(shortened(clean(f"{_label(name)}: {problem}"), 500))

    def count(self, data: bytes, depth: int) -> None:
        self.sizes[depth] += len(data)
        if depth:  # many files, each within the limit on lines, cost as much as one
            self.lines[depth] += limits.lines_in(data)
            try:
                limits.check_lines(self.lines[depth], self.sizes[depth])
            except Unreadable as error:
                raise _Bomb(str(error)) from None
        if self.sizes[depth] > limits.MAX_UNPACKED:
            raise _Bomb(f"it unpacks to more than {limits.MAX_UNPACKED // MB:,} MB")
        if self.sizes[depth] > max(limits.FREE_UNPACKED, limits.MAX_RATIO * self.sizes[0]):
            raise _Bomb(f"it unpacks to more than {limits.MAX_RATIO} times its size")

    def read(self, source: IO[bytes], name: str, depth: int, *, named: bool = True) -> None:
        """Unpack an archive, or parse a plain file, into the bundle.

        `named` is for a file that someone sent as a report, and so should hear about.
        """
        try:
            metered = _Metered(source, self, depth)
            stream, head = io.BufferedReader(metered), metered.head
            is_zip = head.startswith((b"PK\x03\x04", b"PK\x05\x06"))
            is_gzip, is_tar = head.startswith(b"\x1f\x8b"), head[257:262] == b"ustar"
            if not (is_zip or is_gzip or is_tar):
                self.read_file(stream, name)
            elif depth >= limits.MAX_NESTING:
                self.note(name, f"archives are nested more than {limits.MAX_NESTING} deep")
            elif is_zip:
                self.read_zip(stream, name, depth)
            elif is_tar:
                self.read_tar(stream, name, depth)
            else:
                with gzip.GzipFile(fileobj=stream) as unzipped:
                    self.read(cast(BinaryIO, unzipped), name, depth + 1, named=named)
        except NotAReport as error:
            is_damaged = isinstance(error, Unreadable) and (head or name.endswith(".xml"))
            if named or is_damaged:
                self.note(name, str(error))
        except _DAMAGE as error:
            self.note(name, f"the archive is damaged: {error}")

    def read_file(self, stream: BinaryIO, name: str) -> None:
        report = read_report(stream, seed_patterns=self.seed_patterns)
        self.results += len(report.results)
        if self.results > limits.MAX_RESULTS:
            raise _Bomb(f"it holds more than {limits.MAX_RESULTS:,} results")
        label = _label(name)
        if report.format in DOCUMENTS:
            report.invocations = {_NUMBERED.sub("*", label)[-200:]: Invocation()}
        self.bundle.reports.append((label, report))

    def is_wanted(self, path: str) -> bool:
        self.members += 1
        if self.members > limits.MAX_MEMBERS:
            raise _Bomb(f"it holds more than {limits.MAX_MEMBERS:,} files")
        return not _NEVER_REPORTS.search(path)

    def read_zip(self, stream: BinaryIO, name: str, depth: int) -> None:
        with tempfile.SpooledTemporaryFile(8 * MB) as copy:  # a zip's index is at its end
            shutil.copyfileobj(stream, copy)
            with zipfile.ZipFile(copy) as archive:
                for member in archive.infolist():
                    if self.is_wanted(member.filename) and not member.filename.endswith("/"):
                        self.read_member(
                            archive, member, _path(name, member.filename, depth), depth
                        )

    def read_member(
        self, archive: zipfile.ZipFile, member: zipfile.ZipInfo, path: str, depth: int
    ) -> None:
        if member.flag_bits & 1:
            self.note(path, "it is locked with a password")
        elif member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            # zipfile unpacks the other methods without a bound on memory.
            self.note(path, "it is packed by a method other than deflate")
        else:
            try:
                with archive.open(member) as content:
                    self.read(content, path, depth + 1, named=False)
            except _DAMAGE as error:
                self.note(path, f"the archive is damaged: {error}")

    def read_tar(self, stream: BinaryIO, name: str, depth: int) -> None:
        long_path = ""
        with tarfile.open(fileobj=stream, mode="r|", tarinfo=_TarMember) as archive:
            for member in archive:
                if member.type == _EXTENDED_HEADER and (header := archive.extractfile(member)):
                    found = _LONG_PATH.search(header.read(MB))
                    long_path = found[1].decode(errors="replace") if found else ""
                    continue
                path, long_path = (long_path or member.name)[-MAX_PATH:], ""
                is_file = self.is_wanted(path) and member.isfile()
                if is_file and (content := archive.extractfile(member)):
                    self.read(content, _path(name, path, depth - 1), depth + 1, named=False)


def _path(archive: str, member: str, depth: int) -> str:
    member = member.removeprefix("./")
    return f"{archive}/{member}" if depth > 0 else member


def _label(name: str) -> str:
    return shortened(clean(name), 300)
