"""Bytes of a config file -> Config, or an error that names the key."""

import difflib
import re
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from bot.config.repository import Config
from bot.config.section import MAX_NUMBER
from bot.errors import BadInput
from bot.yaml_files import load_yaml

PATHS = (".github/flakybot.yml", ".github/flakybot.yaml")
MAX_BYTES = 64 * 1024
_NOT_TEXT = re.compile(r"[\x00\ud800-\udfff]")


def read_config(data: bytes) -> Config:
    if len(data) > MAX_BYTES:
        raise BadInput(f"the file is larger than {MAX_BYTES // 1024} kB")
    settings = load_yaml(data)
    if settings is None:
        return Config()
    if not isinstance(settings, dict):
        raise BadInput("the file must hold `key: value` lines")
    _check_text(settings)
    # A section whose every line is commented out reads as null.
    settings = {key: value for key, value in settings.items() if value is not None}
    try:
        return Config.model_validate(settings, context="file")
    except ValidationError as error:
        raise BadInput("; ".join(dict.fromkeys(map(_explain, error.errors()[:5])))) from None


def local_config(folder: Path) -> Config:
    """The config of the checkout that holds `folder`, or the defaults."""
    for parent in (folder.resolve(), *folder.resolve().parents):
        for name in PATHS:
            if (parent / name).is_file():
                try:
                    return read_config((parent / name).read_bytes())
                except BadInput as error:
                    raise BadInput(f"{name}: {error}") from None
        if (parent / ".git").exists():
            break
    return Config()


def _check_text(value: Any, key: str = "") -> None:
    """Refuse keys and values that the database or GitHub would not take as text."""
    where = f"{key}: " if key else ""
    if isinstance(value, dict):
        for name, inner in value.items():
            _check_text(name, key)
            if not isinstance(name, str):
                raise BadInput(f"{where}a key should be text; put it in quotes")
            _check_text(inner, f"{key}.{name}" if key else name)
    elif isinstance(value, list):
        for inner in value:
            _check_text(inner, key)
    elif isinstance(value, bytes | set | tuple):
        raise BadInput(f"{where}should be plain text, a number or a list")
    elif isinstance(value, str) and (odd := _NOT_TEXT.search(value)):
        raise BadInput(f"{where}holds the character U+{ord(odd[0]):04X}, which is not text")


def _explain(error: ErrorDetails) -> str:
    place = error["loc"]
    key = ".".join(" ".join(str(part).split())[:100] for part in place)
    if place[0] == "green_runs":
        return f"green_runs: should be auto or a whole number from 1 to {MAX_NUMBER}"
    if error["type"] == "extra_forbidden":
        near = difflib.get_close_matches(str(place[-1]).lower(), _keys_beside(place), n=1)
        return f"{key}: unknown key" + (f" (did you mean {near[0]}?)" if near else "")
    if error["type"] == "tuple_type":
        return f"{key}: should be a list, as in [a, b]"
    if error["type"] == "model_type":
        return f"{key}: should hold `key: value` lines"
    return f"{key}: {error['msg'].removeprefix('Input ').removeprefix('Value error, ')}"


def _keys_beside(place: tuple[int | str, ...]) -> list[str]:
    section: Any = Config
    for part in place[:-1]:
        is_item = isinstance(part, int)
        section = get_args(section)[0] if is_item else section.model_fields[part].annotation
    is_section = isinstance(section, type) and issubclass(section, BaseModel)
    return list(section.model_fields) if is_section else []
