"""Check a regular expression from the config before anything uses it."""

import re

MAX_PATTERN = 500
MAX_REPEATS = 10_000


def count_groups(pattern: str) -> int:
    """Return the number of groups. Raise ValueError if the pattern is invalid or too costly."""
    import regex

    if len(pattern) > MAX_PATTERN:
        raise ValueError(f"should be at most {MAX_PATTERN} characters")
    # Compiling unrolls counted repeats, and no timeout covers that.
    repeats = 1
    for count in re.findall(r"\{\s*(\d[\d\s]*)", pattern):
        repeats *= max(1, int("".join(count.split())))
    if repeats > MAX_REPEATS:
        raise ValueError("has too many counted repeats; use + in place of {n}")
    try:
        return regex.compile(pattern).groups
    except Exception as error:  # `regex` raises more than its own error, as for (?V0V1) or (?au)
        raise ValueError(f"is not a regular expression: {error}") from None
