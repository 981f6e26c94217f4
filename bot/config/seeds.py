import re

from pydantic import field_validator

from bot.config.patterns import count_groups
from bot.config.section import Section


class SeedPattern(Section):
    name: str
    """The environment variable, or the `--flag`, that sets the seed."""
    pattern: str
    """A regular expression whose first group is the seed."""

    @field_validator("name")
    @classmethod
    def _is_variable_or_flag(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Za-z_]\w{0,99}|--?[A-Za-z][\w.-]{0,99}", name, re.ASCII):
            raise ValueError("should be a variable such as MY_SEED, or a flag such as --seed")
        return name

    @field_validator("pattern")
    @classmethod
    def _has_a_group(cls, pattern: str) -> str:
        if not count_groups(pattern):
            raise ValueError(r"should have a group around the seed, as in seed=(\d+)")
        return pattern
