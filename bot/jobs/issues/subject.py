"""Define what an issue or a page needs to know of a test, apart from its runs."""

from dataclasses import dataclass

from bot.model.diagnoses import Diagnosed
from bot.model.standing import FailureRecord, Standing


@dataclass(frozen=True, slots=True, kw_only=True)
class Subject:
    key: str
    name: str
    standing: Standing
    record: FailureRecord
    path: str | None = None
    line: int | None = None
    framework: str = ""
    diagnosed: Diagnosed | None = None  # of its current episode
    is_skipped: bool = False  # for whoever reads the text
    keeps_skip: bool = False  # `flakybot rerun` would not lift it, as when a person wrote it
