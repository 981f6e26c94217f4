"""Rewrite what expressions refer to, such as `inputs.db`, and take conditions apart."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from bot.errors import BadInput
from bot.workflows.expressions import EMBEDDED, LONGEST, as_text, evaluate
from bot.workflows.values import map_strings, scalars

Reference = tuple[str, ...]  # in lower case: `inputs['DB']` is ("inputs", "db")
# Gives how many of a reference's parts to replace, and the YAML value to put in their place.
Resolve = Callable[[Reference], tuple[int, Any] | None]

_STRING = r"'(?:[^']|'')*+'"
_PART = re.compile(r"\.([\w-]+)|\[\s*'([^']*)'\s*\]")
_REFERENCE = re.compile(
    rf"{_STRING}|(?<![\w.-])([A-Za-z_][\w-]*+)(?!\s*\()((?:{_PART.pattern})*+)",
)
_LITERAL = re.compile(rf"{_STRING}|true|false|-?\d+(?:\.\d+)?")


def embedded(expression: str) -> str:
    return "${{ " + expression + " }}"


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def references(value: Any) -> Iterator[Reference]:
    """Yield each reference in the `${{ }}` expressions of a YAML value."""
    for text in scalars(value):
        for expression in EMBEDDED.findall(text) if isinstance(text, str) else ():
            yield from (_reference(found) for found in _REFERENCE.finditer(expression) if found[1])


def rewritten(value: Any, resolve: Resolve) -> Any:
    """Return a YAML value with its references replaced. The rest of it stays as written."""
    return map_strings(value, lambda text: _rewritten_text(text, resolve))


def _rewritten_text(text: str, resolve: Resolve) -> Any:
    def replaced(found: re.Match[str]) -> str:
        if not found[1] or (result := resolve(_reference(found))) is None:
            return found[0]
        rest = [part[0] for part in _PART.finditer(found[2])][result[0] - 1 :]
        expression = _as_expression(result[1])
        return "''" if rest and _LITERAL.fullmatch(expression) else expression + "".join(rest)

    def whole(found: re.Match[str]) -> Any:
        expression = _REFERENCE.sub(replaced, found[1])
        if len(expression) > LONGEST:
            raise BadInput(f"an expression grows to more than {LONGEST:,} characters")
        if expression != found[1] and _LITERAL.fullmatch(expression.strip()):
            literal = evaluate(expression, {})
            return int(literal) if isinstance(literal, float) and literal.is_integer() else literal
        return "${{" + expression + "}}"

    if alone := EMBEDDED.fullmatch(text):
        return whole(alone)
    return EMBEDDED.sub(lambda found: as_text(whole(found)), text)


def terms_of(condition: Any) -> list[str]:
    """Split an `if` at its outermost `&&`. Each term is an expression, without `${{ }}`."""
    text = EMBEDDED.sub(r"\1", as_text(condition)).strip()
    depth, cuts = 0, [-2]
    for token in re.finditer(rf"{_STRING}|[()]|&&|\|\|", text):
        depth += (token[0] == "(") - (token[0] == ")")
        if not depth and token[0] == "||":
            return [f"({text})"]
        if not depth and token[0] == "&&":
            cuts.append(token.start())
    terms = (text[start + 2 : end] for start, end in zip(cuts, [*cuts[1:], None], strict=True))
    return [term.strip() for term in terms if term.strip()]


def _reference(found: re.Match[str]) -> Reference:
    parts = (name or key for name, key in _PART.findall(found[2]))
    return tuple(part.lower() for part in (found[1], *parts))


def _as_expression(value: Any) -> str:
    """Turn a YAML value, which may mix text and expressions, into one expression."""
    if not isinstance(value, str):
        return as_text(value) or "''"
    parts = EMBEDDED.split(value.strip() if EMBEDDED.fullmatch(value.strip()) else value)
    texts, expressions = parts[::2], [part.strip() for part in parts[1::2]]
    if not expressions:
        return quoted(value)
    if texts == ["", ""]:
        return expressions[0] if re.fullmatch(r"[\w.-]+", expressions[0]) else f"({expressions[0]})"
    texts = [text.replace("{", "{{").replace("}", "}}") for text in texts]
    pattern = "".join(f"{text}{{{number}}}" for number, text in enumerate(texts[:-1])) + texts[-1]
    return f"format({quoted(pattern)}, {', '.join(expressions)})"
