"""Hash error messages, so that failures differing only in numbers or paths group together.

A signature groups failures. To excuse one takes more: see same_failure.py. Signatures are stored,
so a change to what is equal needs a migration that calls `sign_again`.
"""

import re
from functools import lru_cache
from hashlib import sha256

from bot.model.results import RETRIED

BLANK = "1:"  # the report gave no reason, so two such failures may have nothing in common

_LONGEST_LINE = 400
_WORDS_KEPT = 24

_PYTEST_PHASE = re.compile(r'\A(?:failed on (?:setup|teardown) with ")(.*?)"?\Z', re.DOTALL)
_MARGIN = re.compile(r"\A(?:E\s+|(?:\S+\.\w{1,5}:\d+:\s+))")
_EXCEPTION = re.compile(r"(?:[\w$]+\.)*([A-Z][\w$]*)(?::\s*|\Z)")
_RAISED = re.compile(r"^(?:E\s+)?((?:\w+\.)*\w*(?:Error|Exception)\b.*|assert .*)", re.MULTILINE)
_QUOTED = re.compile(r"""(?<!\w)b?(?:'[^']*(?:'|\Z)|"[^"]*(?:"|\Z))""")
_BRACKETED = re.compile(r"\[[^\[\]]*\]|\{[^{}]*\}|(?<!\w)\([^()]*\)")
_VARYING = re.compile(
    r"""
      \b[a-z][a-z0-9+]*://\S+                                  # an address
    | (?:\b[A-Za-z]:)?(?<![\w/\\])[\w.~@+-]*(?:[/\\]+[\w.~@+-]+)+[/\\]?   # a path
    | \b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b
    | \btmp[a-z0-9_]{6,}
    | \b0x[0-9a-fA-F]+ | (?<![A-Za-z0-9])(?=[a-fA-F]*\d)[0-9a-fA-F]+(?![A-Za-z0-9.])
    | \b(?=[A-Za-z]*\d+[A-Za-z]+\d)[A-Za-z0-9]{8,}\b           # a random name
    | \d+(?:\.\d+)?(?:[eE][-+]?\d+)?(?:\ ?(?:[nuµm]?s|[KMGT]i?B|bytes)\b)?
    | \b(?:nan|inf)\b
    """,
    re.VERBOSE,
)
_VALUES = re.compile(r"[-+]?#(?:[\s,.:+eT-]*#)*")
_WORD = re.compile(r"\w+|#|[=!<>]+")


def signature(message: str, excerpt: str = "") -> str:
    """Return a hash of the error's first line, which is all that every source agrees on.

    If that line only announces the error, as "Received unexpected error:" does, a slash and a
    hash of the next line follow.
    """
    if message.strip() in ("", RETRIED):
        raised = _RAISED.findall(excerpt)
        message = raised[-1] if raised else ""
    first, second = _first_lines(message.replace("***", "0"))  # a masked value is one that varies
    if first.endswith(":") and second and not first.startswith(("AssertionError", "assert ")):
        return f"{_of_line(first)}/{_of_line(f'assert {second}').removeprefix(BLANK)}"
    return _of_line(first)


def first_line_of(signature: str) -> str:
    """Return the signature that the same error has in a source that kept only its first line."""
    return signature.partition("/")[0]


def _first_lines(message: str) -> tuple[str, str]:
    text = _PYTEST_PHASE.sub(r"\1", message.strip()[: 4 * _LONGEST_LINE])
    lines = [_MARGIN.sub("", line.strip()) for line in text.splitlines() if line.strip()]
    # NumPy and others leave the exception's own line empty.
    if len(lines) > 1 and (bare := _EXCEPTION.fullmatch(lines[0])):
        lines[:2] = [f"{bare[1]}: {lines[1]}"]
    first, second, *_ = *lines, "", ""
    return first[:_LONGEST_LINE], second[:_LONGEST_LINE]


@lru_cache(maxsize=1024)
def _of_line(line: str) -> str:
    if not line:
        return BLANK
    exception, text = "", line
    if named := _EXCEPTION.match(line):
        exception, text = named[1], line[named.end() :]
    asserted = exception == "AssertionError" or text.startswith("assert ")
    if asserted:
        # pytest prints this exception's name in some places only, and the values are the data.
        exception, text = "", _QUOTED.sub(" TEXT ", text)
        for _ in range(3):
            text = _BRACKETED.sub(" ITEMS ", text)
    words = _WORD.findall(_VALUES.sub("#", _VARYING.sub("#", text)))
    return BLANK + sha256(" ".join([exception, *words[:_WORDS_KEPT]]).encode()).hexdigest()[:16]
