"""Finds values that a name marks as secret, so that they can be masked wherever else they stand."""

import re
from collections.abc import Iterator

from bot.model.redaction.masks import MARK, MIN_SECRET
from bot.model.redaction.printed_values import STRING, is_safe

# After `token` or `auth`, a plain word is more often a lexer's token or a scheme than a secret.
_CERTAIN = (
    r"(?:pass(?:w(?:or)?d|phrase|code)|(?<![a-z])(?:pwd?|pass)|secret|cred(?:ential)?)s?"
    r"|(?:api|access|private|signing|license|encryption|master)[_-]?keys?"
    r"|(?:api|access|auth|refresh|session|bearer)[_-]?tokens?|(?-i:_TOKEN|_KEY)"
)
_NAME = rf"(?i:(?P<certain>{_CERTAIN})|tokens?|(?<![a-z])auth|(?<=[_-])key)"
_SUFFIX = r"(?:(?<=[dtDT])[_-](?!(?i:name|file|path|type|url|field|len))[A-Za-z0-9]{1,12}+)?"
_VARIABLE = r"""(?P<variable>(?:environ(?:\[|\.get\()|getenv\()['"]|process\.env\.)\w++"""
_CUE = re.compile("pass|pw|secret|cred|key|token|auth|env")

_GIVEN = re.compile(
    rf"""{_NAME}{_SUFFIX}['"]?(?: {{0,40}}+[=:] ?|(?<=['"]), )"""
    rf"""(?P<value>{STRING}|[(\[](?:{STRING}|, ){{1,40}}+)"""
)
# pytest explains an asserted value on a line of its own: `+  where 'x' = settings.password`.
_EXPLAINED = re.compile(rf"(?:where|and) ++(?P<value>{STRING}) = (?P<source>.*)")
_ENDS_IN_NAME = re.compile(rf"""(?:{_NAME}{_SUFFIX}|{_VARIABLE})(?:['"](?:, .{{1,40}})?[)\]])?\Z""")
# The failing line compares a secret: `>  assert os.environ["API_TOKEN"] == "x"`.
_FAILING_LINE = re.compile(r"(?:^ *+>|\d[:,] in \S++\n)(.*)", re.MULTILINE)
_COMPARED = re.compile(
    rf"""(?:{_NAME}|{_VARIABLE})(?:['"][)\]])?"""
    r"""(?: [=!]= | (?:not )?in |\)\.(?:to|not)|, ['"][^,]*\)$|$)"""
)
_COMPARISON = re.compile(
    r"^(?:E ++assert |(?:E ++)?AssertionError: | *+(?:Received|Expected): ).*", re.MULTILINE
)
_STRING = re.compile(STRING)


def named_secrets(text: str) -> set[str]:
    """Return the strings that the text gives to, or takes from, a name such as `password`."""
    if not _CUE.search(text.lower()):
        return set()
    return {
        value
        for name, strings in _named_strings(text)
        for value in strings
        if len(value) >= MIN_SECRET and MARK not in value and _fits(name, value)
    }


def _fits(name: re.Match[str], value: str) -> bool:
    if name["certain"]:
        return not (value.startswith("/") and is_safe("", value))  # PWD, or a file of secrets
    if name.groupdict().get("variable"):
        return not is_safe(name[0], value)
    is_words = re.sub(r"[\s_.-]", "", value).isalpha()
    return not is_words and not is_safe("", value)


def _named_strings(text: str) -> Iterator[tuple[re.Match[str], list[str]]]:
    for given in _GIVEN.finditer(text):
        yield given, _contents(given["value"])
    if " = " in text:
        for line in _EXPLAINED.finditer(text):
            if name := _ENDS_IN_NAME.search(line["source"][-100:]):
                yield name, _contents(line["value"])
    for line in _FAILING_LINE.findall(text)[-1:]:
        if ("assert" in line or "expect(" in line) and (name := _COMPARED.search(line[:400])):
            compared = _contents("\n".join(_COMPARISON.findall(text)))
            yield name, [value for value in compared if value not in line[:400]]


def _contents(text: str) -> list[str]:
    return [string.removeprefix("b")[1:-1] for string in _STRING.findall(text)]
