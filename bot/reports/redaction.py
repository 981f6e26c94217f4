"""The name under which `bot.jobs` imports `bot.model.redaction`."""

from bot.model.redaction import redact

__all__ = ["redact"]
