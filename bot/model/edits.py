"""Which tests a change adds and removes."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class SuiteEdits:
    """Tests are named as their source names them: by their function, or by their own title."""

    base: str = ""  # the commit that the change was compared with
    added: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # by path
    removed: tuple[str, ...] = ()  # deleted, renamed or newly skipped
    kept: tuple[str, ...] = ()  # the other tests of the changed files
    emptied: tuple[str, ...] = ()  # the paths that no longer hold a test that runs
    is_complete: bool = True  # False if some files could not be read
