"""Rank a large Python suite's tests by how likely each is to pollute a given one.

Running such a suite once can take the whole budget, so the likeliest tests are tried first.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from bot.runner import typed_names

_DEFINITION = re.compile(r"^[ \t]*(?:async )?def (\w+)", re.MULTILINE)
_WORD = re.compile(r"[A-Za-z_]\w{2,}")
# Statements that change what the whole process shares.
_CHANGES_STATE = re.compile(
    r"environ\b|chdir|sys\.(?:modules|path)|^\s*global |\.seed\(|(?<!patch\.)setattr\(|\.start\(\)"
    r"|register|setLevel|filterwarnings\(|setlocale|reload\(|^\s*(?!self\.)\w+(?:\.\w+)+ = ",
    re.MULTILINE,
)


def likeliest_first(tests: Sequence[str], victim: str, folder: Path) -> list[str]:
    """Put first the tests that share rare words with the victim, or that change global state."""
    files = {test.partition("::")[0] for test in (*tests, victim)}
    bodies = {file: _bodies(folder / file) for file in files}

    def body(test: str) -> str:
        return bodies[test.partition("::")[0]].get(typed_names.bare(test), "")

    words = {text: set(_WORD.findall(text)) for text in map(body, (*tests, victim))}
    users = Counter(word for used in words.values() for word in used)
    rarest = math.log(len(words))

    def score(text: str) -> float:
        shared = sum(rarest - math.log(users[word]) for word in words[text] & words[body(victim)])
        return (1 + shared) * (3 if _CHANGES_STATE.search(text) else 1)

    scores = {text: score(text) for text in words}
    return sorted(tests, key=lambda test: -scores[body(test)])


def _bodies(file: Path) -> dict[str, str]:
    """Return each test's source, up to the next test's."""
    bodies: dict[str, str] = {}
    with suppress(OSError):
        text = file.read_text("utf-8", "replace")
        starts = [found for found in _DEFINITION.finditer(text) if found[1].startswith("test")]
        for found, end in zip(
            starts, [*(later.start() for later in starts[1:]), None], strict=False
        ):
            bodies[found[1]] = bodies.get(found[1], "") + text[found.start() : end]
    return bodies
