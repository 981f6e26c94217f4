"""Mask the values of environment variables and HTTP headers that a failure printed as a map.

No pattern knows every secret's name or shape, and a failed assertion may print them all.
"""

import re
from collections.abc import Iterator

from bot.model.redaction.masks import MARK, mask_spans

_MARGIN = r"(?:E(?= )|[#+?-](?= )|[ \t])*+"  # pytest's, TAP's and a diff's
_NEXT_LINE = rf"\n{_MARGIN}"
_QUOTED_KEY = r"""b?\\?(?:'[\w()-]{1,100}+\\?'|"[\w()-]{1,100}+\\?")"""
_UPPER_KEY = r"(?:[A-Z_][A-Z0-9_]{0,100}+|npm_\w++)"
_HEADER_KEY = r"[A-Za-z][\w-]{0,100}+"


def _string(then: str) -> str:
    """Build a regex for a string, up to the quote that `then` follows or to the line's end.

    pytest cuts the middle out of a long value, quotes and all, so the first quote may be no end.
    """
    more = rf"""(?:{_NEXT_LINE}(?!{then})['"].*?['"](?=,?$|[)}}\]]))*"""  # a value that was wrapped
    end = rf"(?= ?[)}}\]]|,? *+(?:$|\.\.\.)|, *+{then})"
    return rf"""b?\\?(?P<quote>['"`])(?:(?:\\.|[^\\\n])*?\\?(?P=quote){end}{more}|.*)"""


_LIST = r"""\[(?:'[^'\n]*+'|"[^"\n]*+"|[^\]\n])*+\]?"""
_COLON = rf"(?:{_QUOTED_KEY}|{_HEADER_KEY}) ?(?::|=>) ?"
_EQUALS = rf"(?:{_UPPER_KEY}|[A-Za-z]\w*+(?:[-.]\w++)++)="
# Each way to print a map. A key does not begin in the middle of a word.
_STYLES = [
    re.compile(rf"(?<![\w'\"./-])(?P<key>{key})(?P<value>{value})", re.MULTILINE)
    for key, value in (
        # Python, JSON, JavaScript, Ruby, Rust
        (
            _COLON,
            rf"{_string(_COLON)}|\[\]string\{{[^}}\n]*+\}}?|{_LIST}|[\w.-]++(?=[,}}]|$)",
        ),
        (rf"\({_QUOTED_KEY}, ", _string(r"\(")),  # a list of pairs
        (rf"""["']{_UPPER_KEY}=""", r"""(?:\\.|[^\\\n])*?(?=["'](?:[,\]}]|$| ["'])|\\?$)"""),
        # `env`, Java, Go
        (_EQUALS, rf".*?(?=,? {_EQUALS}|(?<![}}\]])[}}\]]*+$)"),
        (rf"{_HEADER_KEY}:(?=\[)", _LIST),  # Go's http.Header
        (rf"{_UPPER_KEY}:(?![ \[])", rf".*?(?= {_UPPER_KEY}:|(?<!\])\]*+$)"),
        (rf"{_HEADER_KEY}: ", r"[^\s{\[].*"),  # HTTP itself, and YAML
    )
]
_BETWEEN = re.compile(
    rf"""["')]?,? ?(?:\.\.\., )?(?:{_NEXT_LINE}(?:\^[ ^+-]*+{_NEXT_LINE})?)?"""
    rf"|\}}(?: != |{_NEXT_LINE})\{{"  # pytest lists the items in which two maps differ
)
_LABEL = re.compile(
    r"(?i:environ\w*|(?<![a-z])env|headers?\w*|HeaderDict|CaseInsensitiveDict|CIMultiDict\w*|ENV)"
    rf"""(?:['"\]]?+[ :=>]*+(?:Object |map)?[{{\[(]{{1,3}}(?:{_NEXT_LINE}| )?["']?"""
    rf"""|:{_NEXT_LINE})\Z|\.\.\.\*\*\*, \Z"""
)
_WELL_KNOWN = re.compile(
    r"PATH|HOME|SHELL|PWD|USER|LANG|CI|TERM|HOSTNAME|(?:GITHUB|RUNNER|JENKINS|BUILDKITE|npm)_\w+"
    r"|(?i:content-(?:type|length)|user-agent|accept-encoding|authorization|(?:set-)?cookie|x-[\w-]+)"
)
# Every map has one of these in its label or its names, and they are far quicker to look for.
_CUES = ("env", "header", "dict", "content-", "-agent", "-encoding", "authoriz", "cookie", "x-")
_CAPITALS = re.compile(r"[A-Z][A-Z0-9_]|_[A-Z]|npm_|\*\*\*")
_SEED = re.compile(r"""(?i:seed)\w*\W+(?:\d{1,40}|[0-9A-F]{1,16}(?::[0-9A-F]{1,16})?|random)\W*""")
# pytest may cut the first name short too, and what follows the dots is the end of some value.
_CUT_OPENING = re.compile(
    r"((?:environ\(\{'|\{'(?=[A-Z0-9]++_))\w*+'?:? ?\.\.\.).*?(?=, '\w+': |, \.\.\.\}|\}\)| == |$)",
    re.MULTILINE,
)


def without_environments(text: str) -> str:
    """Mask each value in a printed environment or header map, except seeds. Idempotent."""
    lower = text.lower()
    if not (any(cue in lower for cue in _CUES) or _CAPITALS.search(text)):
        return text
    if "..." in text:
        text = _CUT_OPENING.sub(rf"\1{MARK}", text)
    for style in _STYLES:
        pairs = [pair for run in _runs(style, text) if _is_map(run, text) for pair in run]
        secret = [pair for pair in pairs if not _is_seed(pair)]
        quotes = {pair["value"]: pair.groupdict().get("quote") or "" for pair in secret}
        marks = {value: f"{quote}{MARK}{quote}" for value, quote in quotes.items()}
        text = mask_spans(text, (pair.span("value") for pair in secret), marks.__getitem__)
    return text


def _is_seed(pair: re.Match[str]) -> bool:
    name = re.sub(r"(?i)\A.*?(?=seed\w*\W*\Z)", "", pair["key"][-100:])
    return bool(_SEED.fullmatch(name + pair["value"]))


def _runs(style: re.Pattern[str], text: str) -> Iterator[list[re.Match[str]]]:
    """Yield each group of consecutive key-value pairs in the text."""
    run: list[re.Match[str]] = []
    for pair in style.finditer(text):
        if run and not _BETWEEN.fullmatch(text, run[-1].end(), pair.start()):
            yield run
            run = []
        run.append(pair)
    if run:
        yield run


def _is_map(run: list[re.Match[str]], text: str) -> bool:
    """Return whether the pairs are an environment or headers, by their label or their names."""
    start = run[0].start()
    if _LABEL.search(text, max(start - 100, 0), start):
        return True
    names = [re.sub(r"\Ab(?=\W)|[^\w-]", "", pair["key"].lstrip("(")) for pair in run]
    known = sum(bool(_WELL_KNOWN.fullmatch(name)) for name in names)
    variables = sum(name.isupper() and "_" in name for name in names)
    is_all_upper = len(names) > 2 and all(name.isupper() for name in names)
    is_cut = "..." in text[run[-1].start() : run[-1].end() + 5]  # pytest shows a few of many
    is_diff = bool(re.search(r" items?:\W*E?\W*\Z", text[max(start - 40, 0) : start]))
    if variables > 2 or (variables and (is_all_upper or is_cut or is_diff)):
        return True
    return known > 0 and (len(names) > 1 or is_cut)
