"""Define `SuiteEdits`, the record of which tests a change adds, removes and skips."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class SuiteEdits:
    """The tests that a change adds, removes, skips and keeps.

    Tests are named as their source names them: by their function, or by their own title.
    """

    base: str = ""  # the commit that the change was compared with
    added: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # by path
    removed: tuple[str, ...] = ()  # deleted or renamed
    skipped: tuple[str, ...] = ()  # those that have gained a skip marker
    kept: tuple[str, ...] = ()  # the tests that a changed file had, and still has
    emptied: tuple[str, ...] = ()  # the paths that no longer hold a test
    is_complete: bool = True  # False if some files could not be read
