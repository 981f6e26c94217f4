"""Prints the table `_BITS` of bot/model/redaction/randomness.py: python -m tests.letter_pairs

It counts the letter pairs in the distinct words of Python's standard library.
"""

import math
import re
import sysconfig
from collections import Counter
from itertools import pairwise
from pathlib import Path
from string import ascii_lowercase

LETTERS = ascii_lowercase + " "


def words():
    library = Path(sysconfig.get_path("stdlib"))
    files = (f for f in library.rglob("*.py") if not {"test", "site-packages"} & set(f.parts))
    found = Counter()
    for file in files:
        text = file.read_text(errors="replace")
        found.update({word.lower() for word in re.findall("[A-Z]?[a-z]{2,}|[A-Z]{2,}", text)})
    return [word for word, files in found.items() if files > 1]


if __name__ == "__main__":
    pairs = Counter(pair for word in words() for pair in pairwise(f" {word} "))
    for first in LETTERS:
        total = sum(pairs[first, second] + 1 for second in LETTERS)
        bits = (round(math.log2(total / (pairs[first, second] + 1))) for second in LETTERS)
        print(f'    "{"".join(str(min(cost, 9)) for cost in bits)}",  # {first.strip() or "start"}')
