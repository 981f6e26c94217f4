"""Parse a CODEOWNERS file and find the owners of a path, by GitHub's rules."""

import re
from collections.abc import Callable, Sequence

PLACES = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS")  # the first that exists counts
SIZE_LIMIT = 3 << 20  # GitHub ignores a larger one

_RULE = re.compile(r"\s*((?:\\.|[^\s\\#])(?:\\.|[^\s\\])*)([^#]*)")
_OWNER = re.compile(r"@[\w-]+(?:/[\w.-]+)?|[^@\s]+@[^@\s]+")


def owners_of(text: str, path: str) -> tuple[str, ...]:
    """Return a path's owners as written: `@user`, `@org/team` or an e-mail address.

    The last rule that matches wins.
    """
    for line in reversed(text.removeprefix("\ufeff").splitlines()):
        rule = _RULE.match(line)
        if not rule or rule[1].startswith(("!", "[")):
            continue
        owners = rule[2].split()
        if all(map(_OWNER.fullmatch, owners)) and matches(rule[1], path):  # else GitHub skips it
            return tuple(dict.fromkeys(owners))
    return ()


def matches(pattern: str, path: str) -> bool:
    """Return whether a CODEOWNERS pattern matches a path.

    Like .gitignore, except that `docs/*` stops at the files directly in that folder.
    """
    parts = [part for part in pattern.split("/") if part]
    if not parts:
        return False
    if "/" not in pattern.rstrip("/"):
        parts.insert(0, "**")
    if pattern.endswith("/"):
        parts += ["*", "**"]
    elif parts[-1] == "**":
        parts.insert(-1, "*")
    elif parts[-1] != "*":
        parts.append("**")
    return _fits(parts, path.removeprefix("./").strip("/").split("/"), "**", _name_fits)


def _name_fits(pattern: str, name: str) -> bool:
    signs = re.findall(r"\\.|.", pattern)
    return _fits(signs, name, "*", lambda sign, letter: sign == "?" or sign[-1] == letter)


def _fits(
    pattern: Sequence[str], items: Sequence[str], star: str, fits: Callable[[str, str], bool]
) -> bool:
    """Match items against a wildcard pattern, without backtracking's exponential time."""
    reached = {0}
    for part in pattern:
        if part == star:
            reached = set(range(min(reached), len(items) + 1))
        else:
            reached = {i + 1 for i in reached if i < len(items) and fits(part, items[i])}
        if not reached:
            return False
    return len(items) in reached
