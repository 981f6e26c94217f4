"""Take the courtesies off a command: "can you rerun it 9x, thanks!" -> "rerun it 9x".

Only words that cannot change what is asked belong here.
"""

import re
from typing import NamedTuple

_THANKS = r"(?:many )?thanks(?: a lot)?|thank you|thx|ty|cheers"
_PLEASE = r"please|pls|plz|kindly"
_SMILE = (
    r":(?:\+1|pray|smile|heart|tada):|:-?\)"
    "|[\N{PERSON WITH FOLDED HANDS}\N{THUMBS UP SIGN}\N{SLIGHTLY SMILING FACE}\N{PARTY POPPER}"
    "\N{SMILING FACE WITH SMILING EYES}\N{HEAVY BLACK HEART}][\U0001f3fb-\U0001f3ff\ufe0f]?"
)
_OPENING = re.compile(
    rf"(?:(?:hey|hi|hello|ok|okay|{_THANKS})(?:[,.!]* |[,.!]*\Z))?"
    rf"(?:(?P<request>{_PLEASE}|(?P<question>(?:can|could|would|will) you)|go ahead and)[,:]? )*",
    re.I,
)
_CLOSING = re.compile(rf"(?:[ ,](?:(?:and )?(?:{_THANKS})|{_PLEASE}|{_SMILE})|[,.!? ])\Z", re.I)
_LONGEST_CLOSING = 30


class Phrase(NamedTuple):
    text: str
    is_request: bool  # it opens with "please" or "can you"
    is_doubt: bool  # it has a question mark, and no "can you" that calls for one


def without_courtesies(line: str) -> Phrase:
    """`line` must have single spaces between its words."""
    opening = _OPENING.match(line)
    assert opening  # all its parts are optional
    end = len(line)
    while closing := _CLOSING.search(line, max(opening.end(), end - _LONGEST_CLOSING), end):
        end = closing.start()
    is_doubt = "?" in line[end:] and not opening["question"]
    return Phrase(line[opening.end() : end], bool(opening["request"]), is_doubt)
