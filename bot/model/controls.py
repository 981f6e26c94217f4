"""Match control characters and strip colour codes in text that comes from outside."""

import re

_UNSTORABLE = r"\x00-\x08\x0b-\x1f\x7f\ud800-\udfff\ufffe\uffff"

# What a database or XML may refuse. Stored keys are cleaned by this, so it must stay as it is.
UNSTORABLE = re.compile(f"[{_UNSTORABLE}]")
# Also what could drive a terminal, or reorder the text around it. Tabs and newlines are neither.
CONTROLS = re.compile(rf"[{_UNSTORABLE}\x80-\x9f\u202a-\u202e\u2066-\u2069]")

# The first is a Jenkins console note, which hides its payload between two colour codes.
_COLOUR = re.compile(
    r"\x1b(?:\[8mha:[\w+/=]*|\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|\(B)?"
)


def without_colour(text: str) -> str:
    return _COLOUR.sub("", text) if "\x1b" in text else text
