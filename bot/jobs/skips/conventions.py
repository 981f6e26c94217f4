"""Infer a repository's commit conventions, so that the bot's commits pass its checks."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from bot.config.repository import HouseRules
from bot.github.values import Commit

RECENT = 30  # commits
LONGEST_SUBJECT = 72  # where there is a convention; linters allow from 72 to 100
_USUAL = 0.6

_PREFIX = re.compile(
    r"(?:(?P<type>[A-Za-z]+)(?P<scope>\([^()]*\))?!?:|\[(?P<tag>[\w -]+)\]) +(?=\S)"
)
_TYPES = {"feat", "fix", "chore", "docs", "test", "ci", "build", "refactor", "perf", "style"}
_OF_TESTS = ("test", "tests", "tst", "testing", "ci")
_TITLE_RULES = re.compile(
    r"commitlint\.config\.\w+|\.commitlintrc.*|\.github/semantic\.ya?ml|\.?cz\.\w+"
)
_SIGN_OFF_RULES = re.compile(r"DCO(?:\.\w+)?|\.github/(?:workflows/)?dco\.ya?ml", re.IGNORECASE)


@dataclass(frozen=True)
class Conventions:
    prefix: str = ""
    lower_case: bool = False  # the first word after the prefix
    sign_off: bool = False

    def title(self, plain: str) -> str:
        if not self.prefix:
            return plain
        title = self.prefix + (plain[0].lower() if self.lower_case else plain[0]) + plain[1:]
        return title if len(title) <= LONGEST_SUBJECT else title[: LONGEST_SUBJECT - 1] + "…"


def conventions_of(
    commits: Sequence[Commit], paths: Collection[str], rules: HouseRules
) -> Conventions:
    """Infer the title prefix and sign-off from recent commits and files.

    The config overrides both.
    """
    own = [
        commit.message
        for commit in commits
        if len(commit.parents) < 2 and "[bot]" not in commit.author
    ]
    signed = sum("\nSigned-off-by: " in message for message in own)
    must_sign = _is_usual(signed, own) or any(map(_SIGN_OFF_RULES.fullmatch, paths))
    found = list(filter(None, map(_PREFIX.match, own)))
    is_linted = any(map(_TITLE_RULES.fullmatch, paths))
    prefix = _prefix(found, is_linted) if is_linted or _is_usual(len(found), own) else ""
    if rules.title_prefix is not None:
        prefix = rules.title_prefix.strip() and rules.title_prefix.strip() + " "
    capitals = sum(match.string[match.end()].isupper() for match in found)
    return Conventions(
        prefix=prefix,
        lower_case=capitals <= len(found) / 2 if found else prefix.islower(),
        sign_off=must_sign if rules.sign_off is None else rules.sign_off,
    )


def _is_usual(count: int, among: Collection[str]) -> bool:
    return count >= max(2, _USUAL * len(among))


def _prefix(found: Sequence[re.Match[str]], is_linted: bool) -> str:
    words = Counter((match["type"] or match["tag"]) for match in found)
    if is_linted or sum(words[word] for word in _TYPES) >= _USUAL * len(found):
        has_scopes = found and all(match["scope"] for match in found)
        return "test(flaky): " if has_scopes else "test: "
    # The project's own word, as in `TST: ` or `[tests] `.
    seen = {
        (match["type"] or match["tag"]).lower(): match[0].rstrip() + " " for match in found[::-1]
    }
    if word := next((seen[word] for word in _OF_TESTS if word in seen), None):
        return word
    word = "TST" if all(map(str.isupper, words)) else "tests"
    return f"[{word}] " if found[0]["tag"] else f"{word}: "
