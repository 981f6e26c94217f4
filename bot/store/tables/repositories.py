"""Tables of enrolled repositories, recent writes to GitHub and merged pull requests."""

from datetime import datetime
from typing import Any

from sqlalchemy import JSON, Boolean, Index
from sqlmodel import SQLModel

from bot.config.repository import Config
from bot.store.columns import Id, Moment, Words, column, refers_to, row_id


class Repository(SQLModel, table=True):
    __tablename__ = "repositories"

    id: int = column(Id, primary_key=True, autoincrement=False)  # GitHub's: it survives a rename
    full_name: str = column(Words, index=True)
    installation: int = column(Id)
    default_branch: str = column(Words)
    private: bool = True
    active: bool = True  # false while archived, suspended or uninstalled
    has_issues: bool = True
    enrolled_at: datetime = column(Moment)
    changed: bool = column(Boolean, True, index=True)  # its passes have yet to be asked what is due

    settings: dict[str, Any] | None = column(JSON, None)  # the last good config; None until read
    head: str = column(Words, "")  # of the default branch, when the config was last read
    config_error: str = column(Words, "")
    codeowners: str = column(Words, "")
    namesakes: str = column(Words, "")  # test files that have had another's name, one a line
    files_listed: bool = False  # false while `namesakes` may be out of date

    revision: int = 0  # raised by each run that is stored or changed
    reviewed: int = 0  # the revision that verdicts have caught up with
    renames: int = 0  # raised by each new alias, which changes how stored runs read
    last_result_at: datetime | None = column(Moment, None)
    issues_read_at: datetime | None = column(Moment, None)
    runs_read_at: datetime | None = column(Moment, None)
    # Issues and pull requests up to this number may have a comment of ours whose row was pruned.
    forgotten_up_to: int = column(Id, 0)

    @property
    def paused(self) -> bool:
        """Return whether the config has a mistake, and no earlier one can stand in for it."""
        return bool(self.config_error) and not self.settings

    @property
    def config(self) -> Config:
        return Config(dry_run=True) if self.paused else Config.model_validate(self.settings or {})


class Write(SQLModel, table=True):
    """A write to GitHub in the last hour, which counts against every worker's limit."""

    __tablename__ = "writes"
    __table_args__ = (Index(None, "installation", "at"),)

    id: int = row_id()
    installation: int = column(Id)
    at: datetime = column(Moment)
    is_hold: bool = False  # no write: GitHub has asked for none until `at`


class MergedPull(SQLModel, table=True):
    """A merged pull request. Its runs are trusted even if a fork's, and even if read later."""

    __tablename__ = "merged_pulls"

    repository_id: int = refers_to("repositories", primary_key=True)
    number: int = column(Id, primary_key=True, autoincrement=False)
    at: datetime = column(Moment)
