"""Evaluate GitHub Actions `${{ }}` expressions, giving UNKNOWN where only a real run could tell."""

import json
import math
import operator
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from bot.workflows.values import map_strings

EMBEDDED = re.compile(r"\$\{\{((?:'[^']*'|[^'}]|\}(?!\}))*+)\}\}")
LONGEST = 21_000  # GitHub's limit on the characters of one expression

_NUMBER = r"0x[0-9a-fA-F]+|0o[0-7]+|[-+]?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?"
_TOKEN = re.compile(rf"'(?:[^']|'')*+'|{_NUMBER}|[A-Za-z_][\w-]*|&&|\|\||[=!<>]=|\S")
_LITERALS = ("true", "false", "null")


class RunTimeValue:
    """A value that only a real run has."""


UNKNOWN = RunTimeValue()
Contexts = Mapping[str, Any]


class _Filtered(list[Any]):
    """The result of `.*`, whose next property is read from each item."""


def as_text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)


def is_true(value: Any) -> bool:
    return not isinstance(value, RunTimeValue) and value not in (None, False, "")


def _string(value: Any) -> str:
    """Convert a value to text as GitHub's functions do."""
    if isinstance(value, list | dict):
        return "Array" if isinstance(value, list) else "Object"
    return as_text(value)


def _number(value: Any) -> float:
    if not isinstance(value, str):
        return math.nan if isinstance(value, list | dict) else float(value or 0)
    text = value.strip() or "0"
    if not re.fullmatch(_NUMBER, text):
        return math.nan
    return int(text, 0) if text[:2] in ("0x", "0o") else float(text)


def _compare(test: Callable[[Any, Any], bool], left: Any, right: Any) -> bool:
    """Compare two strings ignoring case, and anything else as numbers."""
    if isinstance(left, str) and isinstance(right, str):
        return test(left.upper(), right.upper())
    return test(_number(left), _number(right))


def _equal(left: Any, right: Any) -> bool:
    return left is right or _compare(operator.eq, left, right)


def _contains(whole: Any, part: Any) -> bool:
    if isinstance(whole, list):
        return any(_equal(item, part) for item in whole)
    return not isinstance(whole, dict) and _string(part).lower() in _string(whole).lower()


def _format(pattern: Any, *values: Any) -> str:
    def filled(found: re.Match[str]) -> str:
        return _string(values[int(found[1])]) if found[1] else found[0][0]

    return re.sub(r"\{\{|\}\}|\{(\d+)\}", filled, _string(pattern))


def _join(items: Any, separator: Any = ",") -> str:
    if isinstance(items, list):
        return _string(separator).join(map(_string, items))
    return "" if isinstance(items, dict) else _string(items)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "contains": _contains,
    "startswith": lambda text, start: _string(text).lower().startswith(_string(start).lower()),
    "endswith": lambda text, end: _string(text).lower().endswith(_string(end).lower()),
    "format": _format,
    "join": _join,
    "fromjson": lambda text: json.loads(_string(text)),
    "tojson": lambda value: json.dumps(value, indent=2, ensure_ascii=False),
    "==": _equal,
    "!=": lambda left, right: not _equal(left, right),
    "<": partial(_compare, operator.lt),
    "<=": partial(_compare, operator.le),
    ">": partial(_compare, operator.gt),
    ">=": partial(_compare, operator.ge),
    "!": lambda value: not is_true(value),
}


def _call(name: str, *arguments: Any) -> Any:
    if name not in _FUNCTIONS or any(argument is UNKNOWN for argument in arguments):
        return UNKNOWN
    result = _FUNCTIONS[name](*arguments)
    return UNKNOWN if isinstance(result, str) and len(result) > 10 * LONGEST else result


class _Expression:
    def __init__(self, text: str, contexts: Contexts) -> None:
        self._tokens, self._contexts = _TOKEN.findall(text)[::-1], contexts

    def whole(self) -> Any:
        value = self._either()
        return UNKNOWN if self._tokens else value

    def _take(self, *wanted: str) -> str:
        return self._tokens.pop() if self._tokens and self._tokens[-1] in wanted else ""

    def _either(self) -> Any:
        value = self._both()
        while self._take("||"):
            other = self._both()
            value = value if value is UNKNOWN or is_true(value) else other
        return value

    def _both(self) -> Any:
        value = self._compared()
        while self._take("&&"):
            other = self._compared()
            if is_true(value) or (value is UNKNOWN and other is False):
                value = other
        return value

    def _compared(self) -> Any:
        value = self._ordered()
        while sign := self._take("==", "!="):
            value = _call(sign, value, self._ordered())
        return value

    def _ordered(self) -> Any:
        value = self._operand()
        while sign := self._take("<", "<=", ">", ">="):
            value = _call(sign, value, self._operand())
        return value

    def _operand(self) -> Any:
        if self._take("!"):
            return _call("!", self._operand())
        value = self._up_to(")") if self._take("(") else self._word(self._tokens.pop())
        while sign := self._take(".", "["):
            key = self._tokens.pop() if sign == "." else self._up_to("]")
            value = _member(value, key)
        return value

    def _up_to(self, end: str) -> Any:
        value = self._either()
        return value if self._take(end) else UNKNOWN

    def _word(self, token: str) -> Any:
        if token[0] == "'":
            return token[1:-1].replace("''", "'")
        if token in _LITERALS:
            return json.loads(token)
        if re.fullmatch(_NUMBER, token):
            return _number(token)
        if not self._take("("):
            return self._contexts.get(token.lower(), UNKNOWN)
        arguments = []
        while not self._take(")"):
            arguments.append(self._either())
            self._take(",")
        return _call(token.lower(), *arguments)


def _member(whole: Any, key: Any) -> Any:
    if whole is UNKNOWN or key is UNKNOWN:
        return UNKNOWN
    if isinstance(whole, _Filtered):
        members = [member for item in whole if (member := _member(item, key)) is not None]
        if any(member is UNKNOWN for member in members):
            return UNKNOWN
        return _Filtered([inner for some in members for inner in some] if key == "*" else members)
    if key == "*":
        items = list(whole.values()) if isinstance(whole, Mapping) else whole
        return _Filtered(items if isinstance(items, list) else [])
    if isinstance(whole, list):
        return whole[int(index)] if 0 <= (index := _number(key)) < len(whole) else None
    if not isinstance(whole, Mapping):
        return None
    found = {as_text(name).lower(): value for name, value in whole.items()}
    value = found.get(as_text(key).lower())
    return UNKNOWN if isinstance(value, str) and "${{" in value else value


def evaluate(expression: str, contexts: Contexts) -> Any:
    """Return the expression's value, or UNKNOWN if it needs another context or is not valid."""
    try:
        return _Expression(expression, contexts).whole() if len(expression) <= LONGEST else UNKNOWN
    except (IndexError, TypeError, ValueError, OverflowError, RecursionError):
        return UNKNOWN


def value_of(value: Any, contexts: Contexts) -> Any:
    """Evaluate the expressions in a YAML value. Those that cannot be evaluated stay as text."""
    return map_strings(value, lambda text: _value_of_text(text, contexts))


def _value_of_text(text: str, contexts: Contexts) -> Any:
    if whole := EMBEDDED.fullmatch(text.strip()):
        return text if (result := evaluate(whole[1], contexts)) is UNKNOWN else result

    def filled(found: re.Match[str]) -> str:
        return found[0] if (result := evaluate(found[1], contexts)) is UNKNOWN else as_text(result)

    return EMBEDDED.sub(filled, text)
