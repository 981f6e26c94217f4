"""Finds strings that look random, such as generated keys and passwords.

A run of letters and digits is random when guessing it character by character is cheaper, in bits,
than spelling it out of English-like words and numbers. Plain entropy cannot tell the two apart:
`TestHttp2Client` has as many different characters as a password of its length.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby, pairwise
from math import log2
from string import ascii_lowercase

from bot.model.redaction.masks import MASK

MIN_LENGTH = 10
MIN_EVIDENCE = 7.0  # bits
COMMIT_LENGTH = 40

# The cost in bits of each letter, and of the word's end, after the letter of that row.
# tests/letter_pairs.py prints it.
_BITS = (
    "944587595963439593436677695",  # a
    "365637884583674694464989584",  # b
    "395738835944782794635889794",  # c
    "477527893896875895565888792",  # d
    "574366687995538673348675793",  # e
    "486633882894883794554989693",  # f
    "587828654995656894575889881",  # g
    "388728983986673895745989793",  # h
    "564555599984524595449597956",  # i
    "376626774757773676563777673",  # j
    "476626653875856776376759782",  # k
    "387527893984974797555799493",  # l
    "358628993976584399565999894",  # m
    "484445384966865798436689893",  # n
    "765476696964425493554557995",  # o
    "386737964983884493545879593",  # p
    "668678878886867786581878884",  # q
    "385527693976564695446789693",  # r
    "595837854976785588434989692",  # s
    "486727943996774694455879583",  # t
    "545645695983436493338999996",  # u
    "286917993999785896798979994",  # v
    "377637843986844794468877993",  # w
    "564535864985566386637775573",  # x
    "676757895996546498448779771",  # y
    "388616864887574687657888663",  # z
    "454444554875455474345657889",  # start
)
_LETTERS = ascii_lowercase + " "
_PAIR_BITS = {
    (first, second): int(bits)
    for first, row in zip(_LETTERS, _BITS, strict=True)
    for second, bits in zip(_LETTERS, row, strict=True)
}

# Letters and digits, with the marks that encodings and password generators put between them.
_TOKEN = re.compile(r"[A-Za-z0-9][A-Za-z0-9_+/.~!@#$%^&*?-]{9,}+")
_HEX = re.compile(
    r"""(?<![a-z0-9]) (?:
        [0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}
      | 0x[0-9a-f]{20,}+                      # longer than an address
      | (?!000 | [a-f]++\b | \d++(?:[df]|e\d{0,3})?(?![a-z0-9])) [0-9a-f]{16,}+  # and no number
      | (?=[0-9.-]{0,27}[a-f]) [0-9a-f-]{12}\.\.\.[0-9a-f-]{13}  # as pytest shortens it
    ) (?![a-z0-9])""",
    re.IGNORECASE | re.VERBOSE,
)
_MASKED = re.compile(f"{_HEX.pattern}|{MASK.pattern}", _HEX.flags)
_RUN = re.compile(r"[A-Za-z0-9]++|\0++")
# Which digit it is does not matter, and with one for all, `test_1` and `test_2` are judged once.
_ONE_DIGIT = bytes.maketrans(b"0123456789", b"7" * 10)
_RUNS_ONLY = bytes(byte if bytes([byte]).isalnum() else ord(" ") for byte in _ONE_DIGIT)
_CHUNK = re.compile(r"[A-Z]?[a-z]++|[A-Z]+(?![a-z])|[0-9]++")
# Short hashes, addresses, times, temporary names and C++ symbols: random-looking, but no secret.
_HARMLESS = re.compile(
    r"(?:0x)?[0-9a-f]{1,19}|(?:0x)?[0-9A-F]{1,19}|[0-9]++(?:[Te][0-9]*)?Z?"
    r"|tmp\w{1,8}|Z[NZLT][A-Z]{0,2}(?:St)?[0-9]\w+"
)
_LABEL = re.compile(
    r"(?i:seed|sha\d*|commit|digest|checksum|revision)\w{0,20}\W{1,6}(?:[0-9A-F]{1,16}:)?\Z"
    r"|@reproduce_failure\('[\d.]{1,20}', b'[\w+/]*\Z|\bcc \Z"
)


def has_random(text: str) -> bool:
    """Return whether `random_spans` may find anything. Far quicker on a long list of names."""
    data = text.encode(errors="replace")
    if not any(map(_may_be_random, set(data.translate(_RUNS_ONLY).split()))):
        return False
    return any(map(_spans_in, set(_TOKEN.findall(data.translate(_ONE_DIGIT).decode()))))


@lru_cache(maxsize=16_384)
def _may_be_random(run: bytes) -> bool:
    """Return whether a run of characters is no word, and is long or has a capital."""
    if len(run) >= 12 and not run.strip(b"7abcdefABCDEF"):
        return True
    return (len(run) > 7 or run != run.lower()) and not _is_word(run.decode())


def random_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each random string, apart from seeds, commits and checksums."""
    for token in _TOKEN.finditer(text):
        for start, end in _spans_in(token[0]):
            start, end = token.start() + start, token.start() + end
            if not _LABEL.search(text, max(start - 60, 0), start):
                yield start, end


def _spans_in(token: str) -> tuple[tuple[int, int], ...]:
    return _cached_spans(token) if len(token) <= 300 else _find_spans(token)


def _find_spans(token: str) -> tuple[tuple[int, int], ...]:
    spans = [found.span() for found in _HEX.finditer(token) if len(found[0]) != COMMIT_LENGTH]
    # Hashes and masks count as words, so that redacting twice changes nothing more.
    rest = _MASKED.sub(lambda found: "\0" * len(found[0]), token)
    runs = _RUN.finditer(rest)
    # A word ends a random string, so that a path or a name loses only its random part.
    for is_word, group in groupby(runs, lambda run: _is_word(run[0])):
        if not is_word and (span := _random_part(list(group))):
            spans.append(span)
    return tuple(sorted(spans))


_cached_spans = lru_cache(maxsize=16_384)(_find_spans)


def _random_part(runs: list[re.Match[str]]) -> tuple[int, int] | None:
    start, end = runs[0].start(), runs[-1].end()
    text = runs[0].string[start:end]
    if len(text) < MIN_LENGTH or len(set(text)) < 3:
        return None
    pieces = [run[0] for run in runs if not _HARMLESS.fullmatch(run[0])]
    if text in (text.lower(), text.upper()):
        # Short pieces in one case are abbreviations: `cp311-x86_64`, `test_pbkdf2_hmac`.
        evidence = max((_evidence(piece) for piece in pieces if len(piece) > 7), default=0)
    else:
        evidence = sum(_evidence(piece) + 2 * (not piece.isalpha()) for piece in pieces)
    return (start, end) if evidence >= MIN_EVIDENCE else None


@lru_cache(maxsize=16_384)
def _is_word(run: str) -> bool:
    if run[0] == "\0":
        return True
    letters = run.rstrip("0123456789")
    return len(letters) >= 3 * max(len(_CHUNK.findall(letters)), 1) and _evidence(run) < 0


@lru_cache(maxsize=16_384)
def _evidence(run: str) -> float:
    """Return how many bits cheaper the run is as random characters than as words and numbers."""
    chunks = _CHUNK.findall(run)
    alphabet = 26 * (run != run.upper()) + 26 * (run[1:] != run[1:].lower())
    alphabet = max(alphabet, 26) + 10 * (not run.isalpha())
    return sum(map(_bits, chunks)) - len(run) * log2(alphabet) - 4


def _bits(chunk: str) -> float:
    if chunk.isdigit():
        return 4 + len(chunk) * log2(10)
    return 1 + chunk.isupper() + sum(map(_PAIR_BITS.__getitem__, pairwise(f" {chunk.lower()} ")))
