"""Find the tests that a branch adds or edits, by comparing its files before and after.

A test is edited if its own lines are, or those that it needs in its file: the heading and set-up of
its groups, and each table, fixture or helper that it names. Indentation tells where those end.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from bot.markers.blocks import ANNOTATION, depth_of, end_of
from bot.markers.files import Files, language_of, may_hold_tests
from bot.markers.languages import support_for
from bot.markers.limits import MAX_DEPTH, too_deep
from bot.markers.text import Text
from bot.markers.values import CannotMark, Definition
from bot.model.frameworks import LANGUAGES
from bot.model.trials import ChangedTest

_SAMPLES = re.compile(r"(?:^|/)(?:testdata|test_data|_*fixtures_*|resources)/")
_COMMENT = re.compile(r"\s*(?:#(?![\[!]|if|el|endif|define)|//(?! *[Oo]utput)|/\*|\*(?:/| |$)|$)")
_DEFINES = re.compile(
    r"\bINSTANTIATE_\w+\(\s*\w*,\s*(\w+)"  # gtest's values, for the suite that it names
    r"|\b(?:def|fn|fun|function|class|struct|type|const|let|var|val|static|func(?: \([^()]*\))?)"
    r" +(?:mut +)?(\w+)(?![\w<>\[\]]*(?: +[\w<>\[\],.?]+)+ *[(=;])"
    r"|\b(\w++) *+(?::[^=()]{0,200})?=(?!=)|(?<=[\w>\]*&] )(\w+) *\("
)
_IMPORT = re.compile(r"\s*(?:import|from|use|using|package)\b")
_SET_UP = re.compile(
    r"(?i)\b(?:set_?up|tear_?down)\w*\(|autouse *= *True|^\s*pytestmark\b|\bTestMain\("
    r"|^\s*(?:test\.|@)?(?:before|after)(?:each|all|class)?\b"
)

_Digest = tuple[int, set[str]]  # a hash of some lines, and the helpers that they name


@dataclass
class ChangedTests:
    tests: list[ChangedTest] = field(default_factory=list)  # the new ones first
    unread: list[str] = field(default_factory=list)  # for each such file, why


def worth_reading(paths: Iterable[str]) -> list[str]:
    return [
        path
        for path in paths
        if may_hold_tests(path) and language_of(path) in LANGUAGES and not _SAMPLES.search(path)
    ]


def changed_tests(
    files: Files, paths: Iterable[str], before: Callable[[str], bytes]
) -> ChangedTests:
    """Return the tests added or edited in `paths`, new ones first.

    `before` gives a file's old contents, or nothing.
    """
    found, present = ChangedTests(), set(files.paths)
    old: dict[str, set[int]] = defaultdict(set)
    now: list[tuple[str, Definition, int]] = []
    for path in worth_reading(paths):
        try:
            if path in present:
                now += [(path, *pair) for pair in _with_fingerprints(files, files.text(path))]
        except CannotMark as refusal:
            found.unread.append(str(refusal))
            continue
        try:
            for definition, fingerprint in _with_fingerprints(files, Text(path, before(path))):
                old[definition.test.removeprefix(path)].add(fingerprint)
        except CannotMark:
            continue  # so all of its tests count as new
    # By the name within the file, so that a test which only moved is not taken for a new one.
    changed = {
        test.test: ChangedTest(test.test, path, test.framework, test.pattern, not old[name])
        for path, test, fingerprint in now
        if fingerprint not in old[name := test.test.removeprefix(path)]
    }
    found.tests = sorted(changed.values(), key=lambda test: not test.is_new)
    return found


def _with_fingerprints(files: Files, text: Text) -> list[tuple[Definition, int]]:
    tests = support_for(language_of(text.path) or "").definitions(files, text)
    outline = _Outline(text, tests) if tests else None
    return [(test, outline.fingerprint(test)) for test in tests if outline]


@dataclass
class _Group:
    """A file, a class, a module or a `describe`, without its tests and inner groups."""

    shared: list[str]  # its heading and set-up
    helpers: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    digests: dict[str | None, _Digest] = field(default_factory=dict)


class _Outline:
    def __init__(self, text: Text, tests: Sequence[Definition]) -> None:
        self._text = text
        self._starts = {test.first for test in tests}
        # A test stands as its first line alone, since a string in it may be indented in any way.
        inside = {n for test in tests for n in range(test.first + 1, test.last + 1)} - self._starts
        self._numbers = [
            n
            for n in range(1, len(text.lines) + 1)
            if n not in inside and not _COMMENT.match(text.line(n))
        ]
        self._lines = [text.line(n) for n in self._numbers]
        self._groups: dict[int, list[_Group]] = {}  # by a test's first line
        self._read(0, len(self._lines), [_Group([])])
        holders = {id(group): group for groups in self._groups.values() for group in groups}
        self._helper_names = {name for group in holders.values() for name in group.helpers}

    def fingerprint(self, test: Definition) -> int:
        """Return a hash of the test's own lines and all that it needs in its file."""
        groups = self._groups.get(test.first, [])
        own = (self._text.line(n) for n in range(test.first, test.last + 1))
        lines = _tidy([line for line in own if not _COMMENT.match(line)])
        needed = [self._digest(lines), self._digest([test.heir])]
        needed += [self._digest_of(group, None) for group in groups if group.shared]
        named: set[str] = set()
        for _, names in needed:  # which grows by each helper that is named
            for name in sorted(names - named):
                named.add(name)
                needed += [self._digest_of(g, name) for g in groups if g.helpers.get(name)]
        return hash(tuple(digest for digest, _ in needed))

    def _digest(self, lines: list[str]) -> _Digest:
        text = "\n".join(lines)
        return hash(text), self._helper_names.intersection(re.findall(r"\w+", text))

    def _digest_of(self, group: _Group, helper: str | None) -> _Digest:
        """Return the cached digest of one helper, or of the group's shared lines.

        Thousands of tests may need the same long table.
        """
        if helper not in group.digests:
            group.digests[helper] = self._digest(group.helpers[helper] if helper else group.shared)
        return group.digests[helper]

    def _read(self, start: int, stop: int, groups: list[_Group]) -> None:
        if len(groups) > MAX_DEPTH:
            raise too_deep(self._text.path, self._numbers[start - 1])
        for first, heading, end in self._statements(start, stop):
            lines, numbers = self._lines[first:end], self._numbers[first:end]
            title = self._lines[first : heading + 1]
            if self._numbers[heading] in self._starts:
                self._groups[self._numbers[heading]] = groups
            elif not self._starts.isdisjoint(numbers):
                self._read(heading + 1, end, [*groups, inner := _Group(_tidy(title))])
                groups[-1].helpers[_name_of(title[-1][:300])] += inner.shared
            elif any(map(_SET_UP.search, title)):
                groups[-1].shared += _tidy(lines)
            elif name := _name_of(" ".join(lines[heading - first :][:2])[:300]):
                groups[-1].helpers[name] += _tidy(lines)

    def _statements(self, at: int, stop: int) -> Iterator[tuple[int, int, int]]:
        """Yield where each statement begins, where its annotations end, and where it ends."""
        lines = self._lines
        while at < stop:
            first, depth = at, depth_of(lines[at])
            while ANNOTATION.match(lines[at]) and self._numbers[at] not in self._starts:
                if (after := end_of(lines, at, depth)) >= stop:
                    break
                at = after
            is_test = self._numbers[at] in self._starts
            end = at + 1 if is_test else min(end_of(lines, at, depth), stop)
            yield first, at, end
            at = end


def _name_of(statement: str) -> str:
    found = None if _IMPORT.match(statement) else _DEFINES.search(statement)
    return next(filter(None, found.groups()), "") if found else ""


def _tidy(lines: list[str]) -> list[str]:
    """Return the lines without the first one's indentation."""
    return [line.rstrip().removeprefix(lines[0][: depth_of(lines[0])]) for line in lines]
