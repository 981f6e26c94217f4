"""The `${{ }}` language, as far as a value follows from the file and the contexts given."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

EMBEDDED = re.compile(r"\$\{\{((?:'[^']*'|[^'}]|\}(?!\}))*+)\}\}")
LONGEST = 2000  # characters of one expression

_TOKEN = re.compile(r"'(?:[^']|'')*'|-?\d+(?:\.\d+)?|[A-Za-z_][\w-]*|&&|\|\||[=!<>]=|\S")
_LITERALS = ("true", "false", "null")


class RunTimeValue:
    """A value that only a real run has."""


UNKNOWN = RunTimeValue()
Contexts = Mapping[str, Any]


def as_text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)


def is_true(value: Any) -> bool:
    return not isinstance(value, RunTimeValue) and value not in (None, False, "")


def _equal(one: Any, other: Any) -> bool:
    if isinstance(one, str) and isinstance(other, str):
        return one.lower() == other.lower()
    return _number(one) == _number(other)


def _number(value: Any) -> float:
    try:
        return float(value or 0)
    except (TypeError, ValueError):
        return float("nan")


def _contains(whole: Any, part: Any) -> bool:
    if isinstance(whole, list):
        return any(_equal(item, part) for item in whole)
    return as_text(part).lower() in as_text(whole).lower()


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "contains": _contains,
    "startswith": lambda text, start: as_text(text).lower().startswith(as_text(start).lower()),
    "endswith": lambda text, end: as_text(text).lower().endswith(as_text(end).lower()),
    "format": lambda text, *values: re.sub(r"\{(\d)\}", lambda n: as_text(values[int(n[1])]), text),
    "join": lambda items, glue=",": glue.join(map(as_text, items)),
    "fromjson": json.loads,
    "tojson": json.dumps,
    "==": _equal,
    "!=": lambda one, other: not _equal(one, other),
    "<": lambda one, other: _number(one) < _number(other),
    "<=": lambda one, other: _number(one) <= _number(other),
    ">": lambda one, other: _number(one) > _number(other),
    ">=": lambda one, other: _number(one) >= _number(other),
    "!": lambda value: not is_true(value),
}


def _call(name: str, *arguments: Any) -> Any:
    if name not in _FUNCTIONS or any(one is UNKNOWN for one in arguments):
        return UNKNOWN
    return _FUNCTIONS[name](*arguments)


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
        value = self._operand()
        while sign := self._take("==", "!=", "<", "<=", ">", ">="):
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
        if token in _LITERALS or token[0] in "-0123456789":
            return json.loads(token)
        if not self._take("("):
            return self._contexts.get(token.lower(), UNKNOWN)
        arguments = []
        while not self._take(")"):
            arguments.append(self._either())
            self._take(",")
        return _call(token.lower(), *arguments)


def _member(whole: Any, key: Any) -> Any:
    if whole is UNKNOWN or key is UNKNOWN or key == "*":
        return UNKNOWN
    if isinstance(whole, list):
        return whole[int(key)]
    if not isinstance(whole, Mapping):
        return None
    found = {as_text(name).lower(): value for name, value in whole.items()}
    value = found.get(as_text(key).lower(), found.get("*"))  # `*` stands for every other member
    return UNKNOWN if isinstance(value, str) and "${{" in value else value


def evaluate(expression: str, contexts: Contexts) -> Any:
    """UNKNOWN where it needs another context, or is not valid."""
    try:
        return _Expression(expression, contexts).whole() if len(expression) < LONGEST else UNKNOWN
    except (IndexError, TypeError, ValueError, RecursionError):
        return UNKNOWN


def value_of(value: Any, contexts: Contexts) -> Any:
    """A value of the file with its expressions worked out. Those that cannot be stay as text."""
    if not isinstance(value, str):
        return value
    if whole := EMBEDDED.fullmatch(value.strip()):
        return value if (result := evaluate(whole[1], contexts)) is UNKNOWN else result

    def filled(found: re.Match[str]) -> str:
        return found[0] if (result := evaluate(found[1], contexts)) is UNKNOWN else as_text(result)

    return EMBEDDED.sub(filled, value)
