"""Secrets that are made at run time, so that no scanner takes one for real."""

import random
from string import ascii_letters, digits

# It does not look random, so only its place in the text can give it away.
WORDS = "-".join(["purple", "walrus", "lantern"])


def invented(length=20, alphabet=ascii_letters + digits, seed=0):
    return "".join(random.Random(seed).choices(alphabet, k=length))


RANDOM = invented()
COMMIT = invented(40, "0123456789abcdef")
