"""Find the JUnit annotations and assumptions that skip a method or a class."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from bot.markers.braces import take_out
from bot.markers.jvm.syntax import Member, simple_name, words_in
from bot.markers.reasons import ADDED, SIGNATURE, read_skip
from bot.markers.syntax import code_of, comments_beside, parts, span
from bot.markers.text import Splice, Text
from bot.markers.values import Skip

_ALWAYS = ("Disabled", "Ignore")
_SOMETIMES = re.compile(r"(?:Disabled|Enabled)(?:On|If|For|In)\w*")
_ASSUMES = re.compile(r"(?:[\w.]+\.)?assume(?:True|False|That|NotNull)\(")


@dataclass(frozen=True)
class JvmSkip:
    skip: Skip
    code: str
    lifting: tuple[Splice, ...]


def annotations_on(member: Member, test: str, shared: bool = False) -> Iterator[JvmSkip]:
    text = member.unit.text
    for node in member.annotations:
        name, line = simple_name(node), text.line_at(node.start_byte)
        if name in _ALWAYS or _SOMETIMES.fullmatch(name):
            # kotlin.test's @Ignore takes no reason.
            after = text.rest_of_line(node.end_byte).removeprefix("// ")
            reason = words_in(node) or (after if after.startswith(SIGNATURE) else "")
            how = {"conditional": name not in _ALWAYS, "shared": shared}
            skip = read_skip(test, line, reason, comments_beside(text, *span(node)), **how)
            yield _found(member, skip, node, _without_annotation(text, node))


def is_running(cls: Member, in_kotlin: bool) -> str:
    """Return code that is true when a test runs in exactly this class, not a base or subclass."""
    if in_kotlin:
        return 'javaClass.name == "{}"'.format(cls.binary_name.replace("$", "\\$"))
    return f'getClass().getName().equals("{cls.binary_name}")'


def assumptions_in(method: Member, cls: Member) -> Iterator[JvmSkip]:
    """Yield the method's assumptions that apply when `cls` runs it."""
    text, own = method.unit.text, is_running(cls, method.unit.is_kotlin)
    for node in (
        statement for statement in parts(method.body) if _ASSUMES.match(code_of(statement))
    ):
        code, line = code_of(node), text.line_at(node.start_byte)
        above = text.line(line - 1).strip().removeprefix("// ")
        is_ours, is_named = (
            above.startswith(SIGNATURE),
            "".join(own.split()) in "".join(code.split()),
        )
        if is_ours and not is_named and re.search(r"getClass|javaClass", code):
            continue
        is_certain = re.search(r"True\(.{0,300}\bfalse\b|False\(.{0,300}\btrue\b", code)
        skip = read_skip(
            f"{cls.binary_name}::{method.name}",
            line,
            above if is_ours else words_in(node),
            comments_beside(text, *span(node)),
            conditional=not is_certain and ("os.name" in code or not is_ours),
            shared=method.outer != cls and not is_named,
        )
        comment = [text.delete_lines(line - 1, line - 1)] * is_ours
        yield JvmSkip(skip, code, (*comment, take_out(text, *span(node))))


def _found(member: Member, skip: Skip, node: Node, *lifting: Splice) -> JvmSkip:
    """Build a `JvmSkip`.

    If an override was added only to carry the skip, removing the skip removes it too.
    """
    text, body = member.unit.text, member.body
    if not (skip.ours and body and text.line(text.line_at(body.start_byte) + 1).endswith(ADDED)):
        return JvmSkip(skip, code_of(node), lifting)
    first, last = map(text.line_at, (member.node.start_byte, member.node.end_byte - 1))
    first -= not text.line(first - 1).strip()
    return JvmSkip(skip, code_of(member.node), (text.delete_lines(first, last),))


def _without_annotation(text: Text, node: Node) -> Splice:
    start, end = span(node)
    if text.starts_a_line(start) and text.data[end : end + 1] == b" ":
        after = text.rest_of_line(end)
        if after and not after.startswith("//"):
            return Splice(start, end + 1)
    return take_out(text, start, end)
