"""Log lines that say which delivery and job they belong to, and never hold a secret."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime

from pydantic import SecretStr

from bot.errors import BadInput, RetryLater
from bot.model.controls import CONTROLS
from bot.model.redaction.credentials import without_doubtful
from bot.settings import Settings

HIDDEN = "[hidden]"
CHATTY = ("alembic", "apscheduler", "dbos", "github", "urllib3")

_subject: ContextVar[dict[str, str | int]] = ContextVar("subject")
_secrets: set[str] = set()


@contextmanager
def about(**fields: str | int) -> Iterator[None]:
    """Add these fields to each line that is logged inside."""
    token = _subject.set(_subject.get({}) | {k: v for k, v in fields.items() if v})
    try:
        yield
    finally:
        _subject.reset(token)


def current_delivery() -> str:
    return str(_subject.get({}).get("delivery", ""))


def scrub(text: str) -> str:
    for secret in sorted(_secrets, key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
    return CONTROLS.sub("?", without_doubtful(text, HIDDEN))


def cause(error: BaseException) -> str:
    """An error on one line. The database's own words are used, without the statement's values."""
    error = getattr(error, "orig", None) or error
    kind = "" if isinstance(error, BadInput | RetryLater) else f"{type(error).__name__}: "
    text = " ".join(scrub(f"{kind}{error}").split())
    return text[:500].encode(errors="replace").decode()


class LogFormatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self.as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        message = scrub(record.getMessage())
        trace = scrub(self.formatException(record.exc_info)) if record.exc_info else ""
        subject = _subject.get({})
        if self.as_json:
            line = {"time": time, "level": record.levelname.lower(), "logger": record.name}
            line |= {"message": message} | ({"traceback": trace} if trace else {})
            return json.dumps(line | subject)
        fields = "".join(f" {name}={value}" for name, value in subject.items())
        text = f"{time[:19]}Z {record.levelname:<7} {message}{fields}\n{trace}"
        # Indented, so that text from outside cannot pass for a line of ours.
        return text.rstrip().replace("\n", "\n    ")


def hide_secrets(settings: Settings) -> None:
    for _, value in settings:
        for item in value.values() if isinstance(value, dict) else [value]:
            # Hiding a very short one would blot out ordinary words, and so give it away.
            if isinstance(item, SecretStr) and len(item) >= 8:
                _secrets.add(item.get_secret_value())


def start_logging(settings: Settings) -> None:
    """Log to standard error."""
    hide_secrets(settings)
    handler = logging.StreamHandler()
    handler.setFormatter(LogFormatter(as_json=settings.log_format == "json"))
    logging.basicConfig(level=logging.INFO, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for name in CHATTY:
        logging.getLogger(name).setLevel(logging.WARNING)
        # Some of them install a handler of their own unless they find one.
        logging.getLogger(name).handlers = [logging.NullHandler()]
        logging.getLogger(name).propagate = True
