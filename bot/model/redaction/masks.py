"""Replace secrets in text with `***`, given their positions or their values."""

import re
from collections.abc import Callable, Collection, Iterable

MARK = "***"
MASK = re.compile(r"\*\*\*(?:[0-9a-f]{2,8}\*\*\*)?")  # in a test's id it may hold a hash
MIN_SECRET = 6  # characters; masking every use of a shorter value would blot out ordinary text
MAX_SECRETS = 200

# What a runner kept of a long value, on either side of the `...` that it put in the middle.
_CUT_PIECE = re.compile(r"(?<![\w-])[\w-]{4,}+(?=\.\.\.)|(?<=\.\.\.)[\w-]{4,}+")


def mask_spans(
    text: str, spans: Iterable[tuple[int, int]], mark: Callable[[str], str] = lambda _: MARK
) -> str:
    """Replace each span, given in order, with the mark for its content."""
    parts, done = [], 0
    for start, end in spans:
        if start >= done:
            parts += [text[done:start], mark(text[start:end])]
            done = end
    return "".join([*parts, text[done:]])


def mask_values(text: str, secrets: Collection[str]) -> str:
    """Mask every use of values that are known to be secret."""
    if not secrets:
        return text
    longest = sorted(secrets, key=lambda secret: (-len(secret), secret))[:MAX_SECRETS]
    for secret in longest:
        if secret in text:
            text = re.sub(_use_of(secret), MARK, text)
    return mask_cut_pieces(text, longest)


def mask_cut_pieces(text: str, secrets: Iterable[str]) -> str:
    """Mask the two ends that a runner kept of a secret when it cut out the middle."""
    if "..." not in text:
        return text
    whole = "\n".join(secret for secret in secrets if not secret.isalpha())[:4000]
    return _CUT_PIECE.sub(lambda piece: MARK if piece[0] in whole else piece[0], text)


def _use_of(secret: str) -> str:
    """Build a regex for a secret, which matches a short or plain one only as a whole word.

    A password such as `postgres` is also part of names and paths, which must stay.
    """
    if secret.replace("_", "").isalpha() or len(secret) < MIN_SECRET:
        return rf"(?<![\w./]){re.escape(secret)}(?![\w/]|\.\w)"
    return re.escape(secret)
