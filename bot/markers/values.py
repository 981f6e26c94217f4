"""Define the types and errors of the skip-editing API: `Target`, `Edit`, `Skip` and others."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

from bot.errors import BadInput

WIDER_THAN_ASKED = "The source does not single out those cases, so all are covered."


class Source(Protocol):
    """A tree of files, named by relative paths with forward slashes.

    One whose reads are cheap may have an attribute `read_limit`, to replace `files.READ_LIMIT`.
    """

    def paths(self) -> Sequence[str]: ...

    def read(self, path: str) -> bytes: ...


@dataclass(frozen=True)
class Target:
    test: str
    framework: str = ""
    file: str | None = None
    cases: Sequence[str] = ()  # full ids, when only these parameters or subtests fail
    platform: str | None = None  # linux, windows or macos, when only that fails
    gtest_case: str | None = None  # the failing case inside a ctest target
    line_length: int | None = None  # in place of what the project's own config says


@dataclass(frozen=True)
class Edit:
    """An edit's new file contents by path, and what it covers, which may be more than was asked."""

    files: dict[str, bytes]
    test: str = ""  # its id as the source spells it
    cases: tuple[str, ...] = ()  # empty: every case
    platform: str | None = None  # None: every platform
    xfail: bool = False
    notes: tuple[str, ...] = ()  # plain sentences that a reviewer should read

    @property
    def scope(self) -> str:
        """Describe what the edit covers, such as `test_a.py::test_b[2] on windows`."""
        what = ", ".join(self.cases) or self.test
        return f"{what} on {self.platform}" if self.platform else what


@dataclass(frozen=True)
class Definition:
    """A test as its file spells it, from its first decorator or attribute to its last line."""

    test: str
    framework: str
    first: int
    last: int
    pattern: str = ""  # shell-style, of the ids that it may have once its runner has expanded it
    heir: str = ""  # the class that it runs in, which may have inherited it


@dataclass(frozen=True)
class Skip:
    test: str  # the id of a test, or of the class or file when it covers all of one
    line: int
    reason: str = ""
    issue_url: str | None = None
    issue_number: int | None = None  # from the address, or from a bare `#123`
    ours: bool = False
    conditional: bool = False  # for some platforms, parameters or other circumstances only
    flaky: bool = False  # it, or a comment beside it, says flaky or intermittent
    xfail: bool = False
    shared: bool = False  # it stands on a class, a base class or a file, and covers other tests


class Presence(StrEnum):
    PRESENT = "present"
    ABSENT = "absent"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Finding:
    presence: Presence
    path: str | None = None
    line: int | None = None
    # The id of the one test elsewhere with its class and name, which `path`, `line` and `skip` then
    # describe. The source cannot tell whether that test was there before; a history of runs can.
    moved_to: str | None = None
    skip: Skip | None = None  # ours if there is one, else the one that says most
    why: str = ""  # when unknown
    left_its_file: bool = False  # certain, even where it is unknown whether it moved or is deleted


class Reason(StrEnum):
    NOT_FOUND = "not found"
    AMBIGUOUS = "ambiguous"
    GENERATED = "generated"
    DOES_NOT_PARSE = "does not parse"
    UNSUPPORTED_LANGUAGE = "unsupported language"
    UNSUPPORTED_LAYOUT = "unsupported layout"
    NOT_A_TEST = "not a test"
    ALREADY_DISABLED = "already disabled"
    NOT_DISABLED = "not disabled"
    TOO_MANY_FILES = "too many files"
    NO_PATCH = "no patch that applies"


class CannotMark(BadInput):
    def __init__(self, reason: Reason, message: str, candidates: Sequence[str] = ()) -> None:
        super().__init__(" ".join(message.splitlines()))
        self.reason = reason
        self.candidates = tuple(candidates)


def ambiguous(test: str, candidates: Sequence[str]) -> CannotMark:
    shown = ", ".join(candidates[:5])
    more = f" and {len(candidates) - 5} more" if len(candidates) > 5 else ""
    return CannotMark(Reason.AMBIGUOUS, f"{test} could be any of {shown}{more}", candidates)


def already_disabled(test: str) -> CannotMark:
    return CannotMark(Reason.ALREADY_DISABLED, f"{test} already has that marker")


def not_a_test(name: str, why: str) -> CannotMark:
    return CannotMark(Reason.NOT_A_TEST, f"{name} is not a test, so it cannot be skipped: {why}")


def generated(test: str, why: str) -> CannotMark:
    return CannotMark(Reason.GENERATED, f"{test} has no definition of its own to mark: {why}")


def by_hand(path: str, why: str) -> CannotMark:
    return CannotMark(Reason.UNSUPPORTED_LAYOUT, f"edit {path} by hand: {why}")


class Located(Protocol):
    """A test in its source, in any language."""

    test: str
    path: str
    line: int

    def skips(self) -> list[Skip]: ...

    def disable(self, target: Target, reason: str, xfail: bool) -> Edit: ...

    def lift(self, skips: Sequence[Skip]) -> dict[str, bytes]: ...
