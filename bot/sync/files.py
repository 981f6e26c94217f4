"""The files that `sync` keeps in the data folder, which together are its state."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from bot.errors import BadInput
from bot.store.database import Database

DATABASE = "flakybot.db"
QUEUE = "sync-queue.json"
SEEN = "sync-seen.json"
FILES = (DATABASE, f"{DATABASE}-wal", QUEUE, SEEN)  # a killed run leaves SQLite's log behind

Stored = TypeVar("Stored", bound=BaseModel)


def open_database(folder: Path) -> Database:
    database = Database(f"sqlite:///{folder / DATABASE}")
    database.migrate()
    return database


def load(kind: type[Stored], file: Path) -> Stored:
    """Read a JSON file. A missing one gives the defaults."""
    try:
        return kind.model_validate_json(file.read_bytes()) if file.exists() else kind()
    except (OSError, ValidationError):
        raise BadInput(f"{file} cannot be read; delete its folder to start afresh") from None


def save(value: BaseModel, file: Path) -> None:
    """Replace a JSON file in one step, so that a kill leaves the old one or the new."""
    draft = file.with_suffix(".new")
    draft.write_text(value.model_dump_json(), encoding="utf-8")
    draft.replace(file)
