"""How a command that needs no server reaches GitHub: with a person's token."""

import os
from typing import Any

from bot.errors import BadInput
from bot.settings import Settings

TOKENS = ("FLAKYBOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN")


def personal_token() -> str | None:
    token = next(filter(None, (os.environ.get(name, "").strip() for name in TOKENS)), None)
    if token and not (token.isascii() and token.isprintable()):
        raise BadInput("the token holds a character that no token has")
    return token


def addresses() -> Settings:
    """Return only GitHub's addresses: the server's other settings, or a PORT, do not apply."""
    given: dict[str, Any] = {
        field: value
        for field in ("github_api_url", "github_web_url")
        if (value := os.environ.get(f"FLAKYBOT_{field.upper()}"))
    }
    return Settings.model_construct(**given)
