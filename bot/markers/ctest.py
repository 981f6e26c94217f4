"""Find and skip ctest tests, by the DISABLED property or a filter that drops one gtest case."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from bot.markers import gtest
from bot.markers.cmake import Argument, CMakeCommand, commands
from bot.markers.files import Files
from bot.markers.reasons import ADDED, SIGNATURE, read_skip
from bot.markers.text import Splice, Text
from bot.markers.values import (
    CannotMark,
    Definition,
    Edit,
    Located,
    Reason,
    Skip,
    Target,
    already_disabled,
    ambiguous,
    by_hand,
)

_NAME = re.compile(r"[\w.+:/-]+")
_FILTER = re.compile(r"(?:--gtest_filter|GTEST_FILTER)=([^;\s]*)")
_NOTE = re.compile(rf"# ({re.escape(SIGNATURE)}\S+)(?: leaves (\S+) out of (\S+))?")
_WRAPPER = re.compile(r"(?:^|_)g?test(?:_|$)")
_NOT_WRAPPER = re.compile(r"propert|link|^set_|^get_|^gtest_")
_PLATFORMS = {"linux": 'CMAKE_SYSTEM_NAME STREQUAL "Linux"', "windows": "WIN32", "macos": "APPLE"}


@dataclass(frozen=True)
class _TargetSkip:
    skip: Skip
    removal: Splice
    case: str | None = None
    condition: str = ""


class _ListFile:
    """A CMake file's commands and our notes in it, by the name of the test that each is about."""

    def __init__(self, text: Text) -> None:
        self.text, self.commands = text, commands(text)
        self.places = {id(command): place for place, command in enumerate(self.commands)}
        self.adding = defaultdict[str | None, list[CMakeCommand]](list)
        self.configuring = defaultdict[str, list[CMakeCommand]](list)
        self.filter_notes = defaultdict[str, list[tuple[int, re.Match[str]]]](list)  # with lines
        for command in self.commands:
            self.adding[_adds(command)].append(command)
            for name in dict.fromkeys(_configures(command)):
                self.configuring[name].append(command)
        for line in range(1, len(text.lines) + 1):
            if (note := _NOTE.search(text.line(line))) and note[3]:
                self.filter_notes[note[3]].append((line, note))


class CTestTarget:
    """A test in a CMake file. With `case`, only the skips that stop that gtest case are seen."""

    def __init__(self, file: _ListFile, name: str, case: str | None = None):
        self._file, self._text, self._commands, self._case = file, file.text, file.commands, case
        self._added = next(iter(file.adding[name]), None)
        self.test, self.path = name, file.text.path
        self.line = self._added.first if self._added else 1

    def _settings(self) -> list[CMakeCommand]:
        return self._file.configuring[self.test]

    def _standing(self) -> Iterator[_TargetSkip]:
        text = self._text
        for command in filter(_disables, self._settings()):
            note = _NOTE.search(text.line(command.last))
            first, last, condition = command.first, command.last, ""
            index = self._file.places[id(command)]
            around = self._commands[max(index - 1, 0) : index + 2]
            if note and [neighbour.name for neighbour in around] == ["if", command.name, "endif"]:
                marked = _NOTE.search(text.line(around[0].last))
                if marked:
                    first, last, condition = (
                        around[0].first,
                        around[2].last,
                        " ".join(around[0].words),
                    )
            depth = len(self._added.blocks) if self._added else 0
            partly = condition != f"TEST {self.test}" and len(command.blocks) > depth
            others = len(_configures(command)) > 1 or len(command.words) > 5
            comments = text.comments(command.first, command.last, "#")
            reason = note[1] if note else ""
            skip = read_skip(self.test, first, reason, comments, conditional=partly, shared=others)
            yield _TargetSkip(skip, text.delete_lines(first, last), None, condition)
        for line, note in self._file.filter_notes[self.test]:
            if self._case in (None, note[2]):
                skip = read_skip(self.test, line, note[1], conditional=self._case is None)
                yield _TargetSkip(skip, text.delete_lines(line, line), note[2])

    def skips(self) -> list[Skip]:
        return [standing.skip for standing in self._standing()]

    def _filter(self) -> tuple[Argument, re.Match[str]] | None:
        """Return the gtest filter in effect.

        A flag beats the environment, and the last one set wins.
        """
        holders = [*self._settings(), *([self._added] if self._added else [])]
        found = [(a, m) for c in holders for a in c.arguments if (m := _FILTER.search(a.value))]
        return found[-1] if found else None

    def _set_filter(self, patterns: str) -> Splice:
        found = self._filter()
        assert found
        argument, written = found
        start, end = (argument.start + len(argument.value[:n].encode()) for n in written.span(1))
        return Splice(start, end, patterns.encode())

    def _append(self, lines: list[str]) -> Splice:
        """Insert `lines` after the commands that set the test's properties.

        Those would otherwise overwrite ours.
        """
        assert self._added
        last = max([self._added, *self._settings()], key=lambda command: command.last)
        following = self._commands[self._commands.index(last) :]
        depth = len(self._added.blocks)
        end = next(c for c in following if len(c.blocks) <= depth and not c.name.startswith("else"))
        indent = self._text.indent(self._added.first)
        return self._text.insert_lines(end.last + 1, [indent + line for line in lines])

    def disable(self, target: Target, reason: str, xfail: bool) -> Edit:
        if self._case:
            return self._filter_out(self._case, reason, target.platform)
        line = f"set_tests_properties({self.test} PROPERTIES DISABLED TRUE)  # {reason}"
        terms = [_PLATFORMS[target.platform]] if target.platform else []
        if condition := " AND ".join(self._exists() + terms):
            if any(s.condition == condition.replace('"', "") for s in self._standing()):
                raise already_disabled(self.test)
            lines = [f"if({condition})  # {reason}", f"  {line}", "endif()"]
        else:
            lines = [line]
        files = {self.path: self._text.saved([self._append(lines)])}
        return Edit(files, self.test, platform=target.platform)

    def _exists(self) -> list[str]:
        """Return the CMake condition that the test exists, if one is needed.

        A project's own command may add the test in some builds only.
        """
        return [] if self._added and self._added.name == "add_test" else [f"TEST {self.test}"]

    def _filter_out(self, case: str, reason: str, platform: str | None) -> Edit:
        lines = [f"# {reason} leaves {case} out of {self.test}"]
        if found := self._filter():
            patterns = found[1][1]
            if "$" in patterns:
                raise by_hand(self.path, f"a variable holds the filter of {self.test}")
            splices = [self._set_filter(f"{patterns}{':' if '-' in patterns else '-'}{case}")]
        else:
            splices, setting = [], self._our_filter(f"-{case}")
            exists = self._exists()
            lines[:0] = [f"if({exists[0]})", f"  {setting}", "endif()"] if exists else [setting]
        files = {self.path: self._text.saved([*splices, self._append(lines)])}
        notes = ("A filter holds on every platform.",) if platform else ()
        return Edit(files, self.test, (f"{case} in {self.test}",), notes=notes)

    def _our_filter(self, patterns: str) -> str:
        setting = f'APPEND PROPERTY ENVIRONMENT "GTEST_FILTER={patterns}"'
        return f"set_property(TEST {self.test} {setting})  # {ADDED}"

    def lift(self, skips: Sequence[Skip]) -> dict[str, bytes]:
        lifted = [standing for standing in self._standing() if standing.skip in skips]
        splices = [standing.removal for standing in lifted]
        if (cases := {s.case for s in lifted if s.case}) and (found := self._filter()):
            wanted, _, unwanted = found[1][1].partition("-")
            kept = ":".join(case for case in unwanted.split(":") if case not in cases)
            line = self._text.line_at(found[0].start)
            if wanted or kept or ADDED not in self._text.line(line):
                splices.append(self._set_filter(f"{wanted}-{kept}" if kept else wanted))
            else:
                splices.append(self._delete_our_filter(line))
        return {self.path: self._text.saved(splices)}

    def _delete_our_filter(self, line: int) -> Splice:
        wrapped = int(bool(self._exists()))
        return self._text.delete_lines(line - wrapped, line + wrapped)


def _adds(command: CMakeCommand) -> str | None:
    """Return the name of the test that `add_test`, or a project's own `cc_test`, adds."""
    words = command.words
    if not words or not _WRAPPER.search(command.name) or _NOT_WRAPPER.search(command.name):
        return None
    return words[words.index("NAME") + 1] if "NAME" in words[:-1] else words[0]


def _configures(command: CMakeCommand) -> list[str]:
    words = command.words
    if command.name == "set_tests_properties" and "PROPERTIES" in words:
        return words[: words.index("PROPERTIES")]
    if command.name == "set_property" and words[:1] == ["TEST"] and "PROPERTY" in words:
        return [word for word in words[1 : words.index("PROPERTY")] if word != "APPEND"]
    return []


def _disables(command: CMakeCommand) -> bool:
    words = command.words
    value = words[words.index("DISABLED") + 1] if "DISABLED" in words[:-1] else ""
    return value.upper() in ("TRUE", "ON", "1", "YES", "Y")


def _name(target: Target) -> str:
    """Return the ctest name in the target's id. ctest's XML gives it as both class and name."""
    container, _, name = target.test.partition("::")
    return name if container in (name, "ctest") else target.test


def _paths(files: Files, target: Target, name: str) -> list[str]:
    """Return the CMake files to search.

    If there are too many, keep those in or above the folder of the target's source.
    """
    paths, hinted = files.with_tests("ctest"), files.named(target.file)
    if own := [path for path in hinted if path in paths]:
        return own
    if files.can_read(paths):
        return paths
    sources = hinted + [path for path in files.paths if PurePosixPath(path).stem == name]
    folders = {folder for path in sources for folder in PurePosixPath(path).parents}
    return [path for path in paths if PurePosixPath(path).parent in folders] or paths


def find(files: Files, target: Target) -> Sequence[Located]:
    name, case = _name(target), None
    if target.gtest_case:
        case = re.split(r"[, ]", target.gtest_case)[0].replace("::", ".")
        if not re.fullmatch(r"[\w/]+\.[\w/]+", case):
            raise CannotMark(Reason.NOT_FOUND, f"{target.gtest_case} is not of the form Suite.Case")
    found = []
    for path in files.mentioning(_paths(files, target, name), name):
        file = _ListFile(files.text(path))
        added = file.adding[name]
        if len(added) > 1:
            raise ambiguous(name, [f"{path}:{command.first}" for command in added])
        if added and not _NAME.fullmatch(name):
            raise by_hand(path, f"the name {name} would need quoting")
        found += [CTestTarget(file, name, case)] if added else []
    if found or not (target.framework or case):
        return found
    # gtest_discover_tests makes a target of each case, with its value or type at the end.
    plain = re.match(r"[\w/]+\.\w+(?=[/<]|\Z)", name)
    if plain and (cases := gtest.find(files, replace(target, test=plain[0], file=None))):
        return cases
    makers = (_maker(files.text(path)) for path in _paths(files, target, name))
    if maker := next(filter(None, makers), None):
        why = f"a name that is computed, as at {maker}, may generate it"
        raise CannotMark(Reason.GENERATED, f"no add_test names {name}: {why}")
    return []


def _maker(text: Text) -> str | None:
    for command in commands(text):
        if "$" in (_adds(command) or "") or command.name.endswith(("discover_tests", "add_tests")):
            return f"{text.path}:{command.first}"
    return None


def elsewhere(files: Files, target: Target) -> list[CTestTarget]:
    """Return [] if the test is surely deleted, and raise otherwise.

    A target's name holds no file, so `find` has already followed any move.
    """
    paths = files.with_tests("ctest")
    if not (target.framework and files.can_read(paths)) or any(
        files.mentioning(paths, _name(target))
    ):
        raise CannotMark(Reason.NOT_FOUND, f"no add_test names {target.test}, but it may exist")
    return []


def survey(text: Text) -> list[Skip]:
    file = _ListFile(text)
    names = sorted({*file.configuring, *file.filter_notes})
    return [skip for name in names for skip in CTestTarget(file, name).skips()]


def definitions(files: Files, text: Text) -> list[Definition]:
    named = ((_adds(command), command) for command in commands(text) if "test" in command.name)
    return [
        Definition(name, "ctest", command.first, command.last)
        for name, command in named
        if name and _NAME.fullmatch(name)
    ]
