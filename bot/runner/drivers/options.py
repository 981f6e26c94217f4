"""Takes the options that choose, repeat or report tests out of a runner's command line."""

import re
from collections.abc import Callable, Sequence


def split_options(
    words: Sequence[str], replaced: re.Pattern[str], takes_value: Callable[[str], object]
) -> tuple[list[str], dict[str, str]]:
    """Return the words to keep, and the options that fit `replaced` with their values.

    `takes_value` says whether such an option's value is the next word, when it has no `=`.
    """
    kept, taken, rest = [], {}, list(words)
    while rest:
        name, has_value, value = (word := rest.pop(0)).partition("=")
        if not replaced.fullmatch(name):
            kept.append(word)
            continue
        has_next = bool(rest) and not rest[0].startswith("-")
        if not has_value and has_next and takes_value(name):
            value = rest.pop(0)
        taken[name] = value
    return kept, taken


def split_paths(
    words: Sequence[str], switches: re.Pattern[str], has_lists: bool = False
) -> tuple[list[list[str]], list[str]]:
    """Return each option with its values, and the other words.

    An option takes the next word unless it fits `switches`, so a doubtful word is kept. With
    `has_lists`, it takes every word up to the next option.
    """
    options: list[list[str]] = []
    paths: list[str] = []
    is_value = False
    for word in words:
        if word == "--":
            is_value = False
        elif word.startswith("-"):
            options.append([word])
            is_value = "=" not in word and not switches.fullmatch(word)
        else:
            is_value |= bool(options) and word in ("true", "false")
            (options[-1] if is_value else paths).append(word)
            is_value &= has_lists
    return options, paths


def fits(pattern: str, text: str) -> bool:
    """Return whether another language's regex matches in `text`. True if Python cannot parse it."""
    try:
        return bool(re.search(pattern, text))
    except re.error:
        return True
