"""Takes secrets out of what tests print, before it is stored or shown.

Redacting twice gives the same text as redacting once.
"""

import re
import shlex
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from hashlib import sha256
from itertools import islice
from os.path import commonprefix
from typing import NamedTuple

from bot.model.names import without_case
from bot.model.redaction.credentials import without_credentials
from bot.model.redaction.environments import without_environments
from bot.model.redaction.masks import (
    MARK,
    MASK,
    MIN_SECRET,
    mask_cut_pieces,
    mask_spans,
    mask_values,
)
from bot.model.redaction.named import named_secrets
from bot.model.redaction.printed_values import without_printed_values, without_queries
from bot.model.redaction.randomness import has_random, random_spans

__all__ = [
    "MARK",
    "MASK",
    "may_hold_secrets",
    "redact",
    "redact_command",
    "redact_failure",
    "redact_id",
]

# A title, which `test.each` may have filled in, or a name such as ddt's `test_login_1_alice`.
_MADE_FROM_PARAMETERS = re.compile(r" |_\d{1,6}_(?=[\w*]{1,1000}+\Z)")
_WORD = re.compile(r"(?<![^\W_])[^\W\d_]++(?=\d*+(?![^\W_]))")  # with a number after it at most
# Short words with harmless marks between them hold no credential.
_SHAPES = bytes(
    ord("w" if bytes([n]).isalnum() else " " if n in b"_.,:/[]()- \n" else "?") for n in range(256)
)


class RedactedFailure(NamedTuple):
    message: str
    output: str
    secrets: set[str]  # that a name or a shape gave away; they may be in the test's id too
    left_out: str  # see `Failure.left_out`


def redact(text: str) -> str:
    """Return an error, or any other output, with `***` in place of what may be a secret."""
    return redact_failure("", text).output


def redact_failure(
    message: str, output: str, message_in: Callable[[str], str] = lambda _: ""
) -> RedactedFailure:
    """Redact a failure's two texts together, since one may show what is secret in the other.

    Where there is no message, `message_in` picks one from the output.
    """
    secrets = named_secrets(message) | named_secrets(output)
    credentials: set[str] = set()
    texts = [
        without_credentials(without_environments(text), found=credentials)
        for text in (message, output)
    ]
    secrets |= {part for value in credentials for part in _secret_parts(value)}
    message, output = (_without_random(mask_values(text, secrets)) for text in texts)
    before = message.strip() or message_in(output)
    message = without_printed_values(before)
    left_out = _digest_of_lost_words(before, message) if message != before else ""
    return RedactedFailure(message, without_printed_values(output), secrets, left_out)


def may_hold_secrets(tests: Iterable[str]) -> bool:
    """Return whether `redact_id` could change any of these ids. Much quicker than trying."""
    text = "\n".join(tests)
    shape = text.encode(errors="replace").translate(_SHAPES)
    is_plain = b"?" not in shape and b"w" * 16 not in shape and "--" not in text
    if is_plain and ":" not in text.replace("::", ""):
        return has_random(text)
    return has_random(text) or without_queries(without_credentials(text)) != text


def redact_id(test: str, secrets: Collection[str] = ()) -> str:
    """Return a test's id or key without the secrets in its parameters.

    A random string leaves a few digits of its hash, so that two cases are still told apart and
    one case reads the same in every report. `secrets` are masked only outside the key, since the
    reports in which the test passes do not reveal them.
    """
    test = without_credentials(test)
    split = len(commonprefix([test, without_case(test)]))  # noqa: RUF071
    name, case = test[:split], test[split:]
    if made := _MADE_FROM_PARAMETERS.search(name):
        name = name[: made.end()] + _with_hashes(name[made.end() :])
    return name + without_queries(mask_values(_with_hashes(case), secrets))


def redact_command(command: str, secrets: Collection[str] = ()) -> str:
    """Redact a shell command of ours. A test with a secret parameter is run with all its cases."""
    try:
        words = shlex.split(command)
    except ValueError:  # it was cut off
        return mask_values(redact(command), secrets)
    for word in dict.fromkeys(words):
        if "::" in word and MARK in (safe := redact_id(word, secrets)):
            command = command.replace(shlex.quote(word), shlex.quote(without_case(safe)))
        elif word.startswith("^"):  # a pattern of names
            safe = "$/^".join(map(_without_random, mask_values(word, secrets).split("$/^")))
            command = command.replace(word, safe.replace(MARK, ".*"))
    return _without_random(without_credentials(command))


def _without_random(text: str) -> str:
    if not (spans := list(random_spans(text))):
        return text
    return mask_cut_pieces(mask_spans(text, spans), (text[start:end] for start, end in spans))


def _with_hashes(text: str) -> str:
    def mark(secret: str) -> str:
        return f"{MARK}{sha256(secret.encode()).hexdigest()[: min(len(secret) // 4, 8)]}{MARK}"

    return mask_spans(text, random_spans(text), mark)


def _secret_parts(credential: str) -> list[str]:
    """Return the secret part of a credential, such as the password of `user:password`.

    A plain word, as in `bad token: expired`, is no secret.
    """
    value = credential.rpartition(":")[2]
    is_name = value.replace("_", "").replace(".", "").isalpha()
    return [value] if len(value) >= MIN_SECRET and not is_name and MARK not in value else []


def _digest_of_lost_words(before: str, after: str) -> str:
    """Return a short hash of the words that redaction removed, or "" if there are none.

    Only the first words count, since a long message is cut. Numbers vary from run to run.
    """
    lost = Counter(_WORD.findall(before)) - Counter(_WORD.findall(after))
    return sha256(" ".join(islice(lost, 20)).encode()).hexdigest()[:4] if lost else ""
