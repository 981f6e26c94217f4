"""Define a fix for a flaky test and its proof, as they are sent from CI and stored."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Annotated, Self

from pydantic import StrictBool

from bot.model.diagnoses import Weakness
from bot.model.sent_fields import Count, Id, Text, sent

# Limits on a patch that is sent from CI.
MAX_FILES = 5
MAX_HUNKS = 20
MAX_LINES = 200  # removed and added, over all files

_TEST_FILE = re.compile(r"(?:^|/)(?:test_[^/]*|[^/]*_tests?|tests?|conftest|tests?/.+)\.py\Z")
Lines = Annotated[tuple[Id, ...], sent(max_length=MAX_LINES)]


class ProofPart(StrEnum):
    """What must hold for a patch to be a fix."""

    TRIGGER = "trigger"  # the test failed under its trigger before, and passes under it now
    STILL_TESTS = "still_tests"  # its assertions are reached, and it catches the same faults
    OTHER_TESTS = "other_tests"  # those of the files that the patch touches still pass
    DIAGNOSIS = "diagnosis"  # a fresh one finds no cause


@dataclass(frozen=True)
class Checked:
    """The result of one part of a proof."""

    part: ProofPart
    holds: StrictBool | None  # None: it could not be checked, and `detail` says why
    detail: Text = ""  # plain sentences; untrusted if they come from CI


@dataclass(frozen=True)
class Proof:
    """The parts that were checked. Checking ends at the first that fails."""

    parts: Annotated[tuple[Checked, ...], sent(max_length=len(ProofPart))] = ()
    failed_before: Count = 0  # these four count runs under the trigger
    runs_before: Count = 0
    failed_after: Count = 0
    runs_after: Count = 0

    @property
    def holds(self) -> bool:
        return {checked.part for checked in self.parts if checked.holds} == set(ProofPart)

    @property
    def objection(self) -> Checked | None:
        """Return the part that failed, or else one that could not be checked."""
        doubts = [checked for checked in self.parts if not checked.holds]
        return min(doubts, key=lambda checked: checked.holds is None, default=None)

    def reworded(self, edit: Callable[[str], str]) -> Self:
        """Return the proof with each detail edited, such as to redact it."""
        return replace(self, parts=tuple(replace(p, detail=edit(p.detail)) for p in self.parts))


@dataclass(frozen=True)
class Hunk:
    """Lines to put in place of others. They have no line endings."""

    line: Count  # the first to remove, or the one to insert before, counted from 1
    removed: Count
    added: Lines


@dataclass(frozen=True)
class FilePatch:
    """The changes to one file, as it is once the test's skip marker has been lifted."""

    path: Id  # from the top of the repository
    before: Annotated[str, sent(pattern="^[0-9a-f]{0,64}$")]  # its digest; empty for a new file
    hunks: Annotated[tuple[Hunk, ...], sent(max_length=MAX_HUNKS)]


@dataclass(frozen=True)
class Fix:
    """How an attempt to fix a test ended."""

    weakness: Weakness | None = None  # the cause; None if none was found
    why: Text = ""  # what the patch does, or why there is none
    proof: Proof | None = None  # of the patch, or of the refused one that got furthest
    patch: Annotated[tuple[FilePatch, ...], sent(max_length=MAX_FILES)] = ()  # only a proven one

    @property
    def is_proven(self) -> bool:
        return bool(self.patch and self.proof and self.proof.holds)


def is_test_file(path: str) -> bool:
    """Return whether a path is one of Python's test code, which a rule may edit."""
    return bool(_TEST_FILE.search(path))
