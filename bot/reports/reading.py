"""Detect a test report's or log's format from its content, and parse it into a `Report`."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, BinaryIO

from bot.model.results import Report
from bot.reports.documents.dotnet import NUnit, Trx, XUnit
from bot.reports.documents.jest import is_jest_json, read_jest_json
from bot.reports.documents.junit import JUnit
from bot.reports.documents.streaming import Dialect, read_xml
from bot.reports.failures import lend_errors, warn
from bot.reports.ids import clean_ids
from bot.reports.limits import NotAReport, Unreadable
from bot.reports.pairing import give_class_to_dead
from bot.reports.seeds import SeedFinder
from bot.reports.text import decode

if TYPE_CHECKING:
    from bot.config.seeds import SeedPattern

__all__ = ["NotAReport", "Unreadable", "read_report"]

DIALECTS: tuple[type[Dialect], ...] = (JUnit, Trx, NUnit, XUnit)

_ROOT = re.compile(
    r"(?:\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^\[>]*+(?:\[.*?\]\s*)?>)*+<([\w:.-]+)[\s/>]", re.DOTALL
)


def read_report(stream: BinaryIO, *, seed_patterns: "Sequence[SeedPattern]" = ()) -> Report:
    """Parse a report or log, redacted and cut to size. Raise NotAReport with the cause."""
    pieces = decode(stream)
    head = next(pieces)
    while not head.strip():
        if (more := next(pieces, None)) is None:
            raise Unreadable("it is empty")
        head = more
    seeds = SeedFinder(seed_patterns)
    report = _read(head, pieces, seeds)
    for warning in seeds.warnings:
        warn(report, warning)
    clean_ids(report)
    lend_errors(report)
    give_class_to_dead(report)
    return report


def _read(head: str, rest: Iterator[str], seeds: SeedFinder) -> Report:
    pieces = chain([head], rest)
    if root := _ROOT.match(head):
        for dialect in DIALECTS:
            if root[1] in dialect.ROOTS:
                return read_xml(pieces, dialect(seeds))
        if re.search(r"<testsuite[\s>]", head) and re.search(r"<testcase\s", head):
            return read_xml(pieces, JUnit(seeds))
        if head.lstrip().startswith(("<?xml", "<!")) or f"</{root[1]}>" in head[-200:]:
            raise NotAReport(f"it is XML with the root <{root[1][:50]}>, which is no test report")
    elif head.lstrip().startswith("<?xml"):
        raise Unreadable("the XML ends before its first element")
    elif is_jest_json(head):
        return read_jest_json(pieces, seeds)
    from bot.reports.logs.scanning import read_log  # slow to import, and XML does not need it

    return read_log(pieces, seeds)
