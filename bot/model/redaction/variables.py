"""Decides which values in a process's own environment are secrets."""

import re
from collections.abc import Mapping

from bot.model.redaction.credentials import without_credentials
from bot.model.redaction.masks import MIN_SECRET
from bot.model.redaction.named import named_secrets
from bot.model.redaction.printed_values import is_safe
from bot.model.redaction.randomness import random_spans

_SECRET_NAME = re.compile(
    r"(?i)passw|passphrase|passcode|secret|token|credential|apikey"
    r"|(?<![a-z])(?:pass|pw|(?<=_)pwd|key|auth|creds?|pat|pin|dsn|webhook|cookie)s?(?![a-z])"
)
# These say where a secret is kept, or how it is used.
_ABOUT_A_SECRET = re.compile(
    r"(?i)_(?:file|path|dir|sock|name|user(?:name)?|type|host|port|mode)\Z"
)
_NAMES_A_THING = re.compile(r"(?i)(?:user|name|db|database|host|repository|job)\Z")
_PLACEHOLDERS = (
    "password secret changeme default example testing disabled enabled postgres mariadb rabbitmq"
)


def secrets_in_environment(environ: Mapping[str, str]) -> set[str]:
    """Return the values that have a secret's name, and the parts of others that look secret.

    A word that also names something is passed over: to mask `POSTGRES_PASSWORD=postgres` or
    `DB_USER=shop DB_PASSWORD=shop` would hide nothing, and would rename tests.
    """
    names = [_PLACEHOLDERS, *environ]
    names += [value for name, value in environ.items() if _NAMES_A_THING.search(name)]
    public = set(re.findall("[a-z]+", " ".join(names).lower()))
    secrets = (secret for name, value in environ.items() for secret in _secrets_of(name, value))
    return {
        secret for secret in secrets if len(secret) >= MIN_SECRET and secret.lower() not in public
    }


def _secrets_of(name: str, value: str) -> set[str]:
    value = value.encode(errors="replace").decode().strip()
    is_named = _SECRET_NAME.search(name) and not _ABOUT_A_SECRET.search(name)
    is_path = value.startswith(("/", ".", "~")) and is_safe("", value)
    if is_path and not is_named:
        return set()
    text = f"{name}={value}"  # the name tells a seed or a commit
    found = {text[start:end] for start, end in random_spans(text) if start > len(name)}
    if is_named and (found or not is_path):  # base64 may begin with a slash
        found |= {line.strip() for line in value.splitlines()}
    credentials: set[str] = set()
    without_credentials(value, found=credentials)
    return found | named_secrets(value) | {part.rpartition(":")[2] for part in credentials}
