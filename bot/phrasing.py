"""A request as people type it -> the bare command: "can you rerun it 9x, thanks!" -> "rerun 9x"."""

import re

_QUOTED = r"""`[^`]*`|"[^"]*"|(?<!\w)'[^']*'(?!\w)|\[[^\[\]]*\]"""
_OPENING = re.compile(
    r"(?:(?:hey|hi|hello|ok|okay|thanks|thank you)\b[,.!]*\s+)?"
    r"(?P<asks>(?:(?:please|pls|plz|kindly|(?:can|could|would|will) (?:you|u|we)|let['\u2019]?s"
    r"|go ahead and|try to)[,:]?\s+(?:(?:just|also|maybe|temporarily)\s+)?)*)",
    re.I,
)
# A reason or a second sentence is for the other readers.
_ASIDE = re.compile(
    rf"{_QUOTED}|(?P<aside>[.!?]\s+(?!\d)|,?\s+(?:because|until|so that|to see)\s"
    r"|\s[-\u2013\u2014]+\s|,\s+(?:it|this|we|I|since|as)\b)",
    re.I,
)
_CLOSING = re.compile(
    r"(?:[\s,]+(?:and )?(?:many )?(?:thanks(?: a lot)?|thank you|thx|ty|cheers|please|pls|plz"
    r"|for (?:me|us|now)|again|:[\w+-]+:|:\)|[^\x00-\u24ff\w]+)|[.!?\s])\Z",
    re.I,
)
_CONDITION = re.compile(
    r"\b(?:if|unless|when|after|once|tomorrow|not|never|don['\u2019]?t)\b", re.I
)
_THE_TEST = re.compile(
    r"(?:(?:(?:this|that|the|these|those)\s+(?:flaky\s+|failing\s+|broken\s+)?(?:tests?|one|flake)"
    r"|this|that|it|them)(?:[\s,]+|\Z)|(?:the\s+)?test\s+(?=`|\S*(?:_|::)))",
    re.I,
)
_FAILED_JOBS = (
    r"(?:all\s+)?(?:(?:the|my)\s+)?(?:(?:failed|failing|red|flaky)(?:\s+(?:ci\s+)?(?:jobs?|checks?|tests|"
    r"builds?|ones))?|ci|jobs|checks|build|workflows?|pipeline|failures|this\s+pr)"
)
_COUNT = r"(?:\d[\d,_]*k? ?(?:x|(?:more )?times)|x\d+)"
_SAME_AS = [
    (re.compile(rf"(?:{said})(?=[\s:,]|\Z)", re.I), meant)
    for said, meant in [
        (rf"(?:re-?)?(?:run|try|start|test|trigger)\s+{_FAILED_JOBS}\Z", "retry"),
        (r"(?:retry|retest|retrigger)(?:\s+(?:this|it))?\Z", "retry"),
        (
            rf"(?:run|retry|repeat|stress(?:[ -]test)?)(?=\s.*\b{_COUNT}\b)",
            "rerun",
        ),
        (r"skip|quarantine|mute", "disable"),
        (r"un-?(?:skip|quarantine|mute)", "enable"),
        (r"(?:(?:this|it)\s+(?:is|was)\s+)?fixed\s+(?:by|in)", "fixed-by"),
        (
            r"(?:what(?:['\u2019]s|\s+is)|show(?:\s+me)?)\s+the\s+status(?:\s+of)?|status\s+of",
            "status",
        ),
    ]
]


def bare_command(line: str) -> tuple[str, bool]:
    """Also whether it was put as a request, and so deserves an answer whatever it says."""
    opening = _OPENING.match(line)
    text = line[opening.end() :] if opening else line
    aside = next((found for found in _ASIDE.finditer(text) if found["aside"]), None)
    has_free_names = re.match(rf"(?i)label|(?:retry|run.ci)(?!.*\b{_COUNT}\b)", text)
    if aside and not has_free_names:
        text = text[: aside.start()]
    while closing := _CLOSING.search(text[-40:]):
        text = text[: -len(closing[0])]
    if whole := re.fullmatch(r"`([^`]+)`", text):
        text = whole[1].strip()
    text = re.sub(r"\A`([\w -]+)`", r"\1", text)
    text = re.sub(r"(?i)\A(run|fixed)\s+", r"\1 ", text)
    for said, meant in _SAME_AS:
        if found := said.match(text):
            text = meant + text[found.end() :]
            break
    return text, bool(opening and opening["asks"])


def without_pronoun(words: str) -> str:
    """Words such as "this test" mean the issue's own test, which needs no name."""
    found = _THE_TEST.match(words)
    rest = words[found.end() :] if found else words
    # "it works offline" is a test's title.
    is_title = (
        found
        and " " not in found[0].strip()
        and re.match(r"(?!(?:on|only|just|for|with) |seed|x)[a-z]+( |\Z)", rest)
    )
    return words if is_title and not _CONDITION.match(rest) else rest


def is_hedged(words: str) -> bool:
    """Whether what follows the verb makes it conditional: "if it fails again"."""
    plain = re.sub(_QUOTED, "a_name", words)
    first, _, rest = plain.partition(" ")
    return bool(
        _CONDITION.fullmatch(first) or (re.search(r"_|::", first) and _CONDITION.search(rest))
    )
