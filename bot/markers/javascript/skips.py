"""Find the skips that apply to a JavaScript test, each with the edit that removes it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from tree_sitter import Node

from bot.markers.braces import take_out
from bot.markers.javascript.declarations import Declaration, Script
from bot.markers.javascript.titles import Named, as_written, value_of
from bot.markers.reasons import ADDED, SIGNATURE, read_skip
from bot.markers.syntax import ancestors, code_of, comments_beside, parts, span, walk
from bot.markers.text import Splice, Text
from bot.markers.values import Skip

KEEP_FORMAT = "// prettier-ignore"
# A comment that must stay right above its line.
DIRECTIVE = re.compile(r"\s*(?://|/\*)\s*(?:@ts-|\w+-(?:disable-next-line|ignore)|\w+ ignore next)")
_CIRCUMSTANCE = re.compile(r"(?:process|Cypress)\.platform|project\.name")
_SKIP_CALL = re.compile(r"(?:\w+\.)?(?:skip|fixme)|pending")


@dataclass(frozen=True)
class ScriptSkip:
    skip: Skip
    lifting: tuple[Splice, ...]  # none, if only a person can lift it
    code: str = ""


def our_comment(text: Text, node: Node) -> tuple[str, Splice] | None:
    """Return the reason in the bot's comment before a node, and the splice that removes it."""
    line = text.line_at(node.start_byte)
    before = text.data[text.start_of(line) : node.start_byte]
    if inline := re.search(rb"/\* (%s\S+) \*/ ;?\Z" % re.escape(SIGNATURE.encode()), before):
        return inline[1].decode(), Splice(node.start_byte - len(inline[0]), node.start_byte)
    while DIRECTIVE.match(text.line(line - 1)):
        line -= 1
    reason = text.line(line - 1).strip().removeprefix("// ")
    if before.strip(b" \t;") or not reason.startswith(SIGNATURE):
        return None
    first = line - 2 if text.line(line - 2).strip() == KEEP_FORMAT else line - 1
    return reason, text.delete_lines(first, line - 1)


def holder_of(test: Declaration) -> tuple[Node, Node]:
    """Return the block where a hook for the test goes, and its statement holding the test."""
    blocks = {test.group.body if test.group else None}
    blocks.add(test.helper.child_by_field_name("body") if test.helper else None)
    inner = test.call
    for node in ancestors(test.call):
        if node.type == "program" or (node in blocks and node.type == "statement_block"):
            return node, inner
        inner = node
    return inner, inner


def skips_on(script: Script, named: Named) -> list[ScriptSkip]:
    """Return the skips that apply to a test: its own, then its groups' and its file's."""
    test, path = named.declaration, script.text.path
    found = list(own_skips(script, named))
    for statement in parts(holder_of(test)[0]):
        if code_of(statement).startswith("beforeEach("):
            found += _guard(script.text, statement, named)
    for group in test.levels[:-1]:
        for outer in own_skips(script, as_written(group, named.separator)):
            found.append(replace(outer, skip=replace(outer.skip, shared=True)))
    return [*found, *in_block(script.text, script.root, path, shared=True)]


def own_skips(script: Script, named: Named) -> Iterator[ScriptSkip]:
    text, test = script.text, named.declaration
    test_id = f"{text.path}::{named.name}"
    yield from _on_callee(text, named, test_id)
    for statement in parts(test.body):
        yield from _guard(text, statement, named) if not test.is_group else ()
    if test.body:
        yield from in_block(text, test.body, test_id, shared=test.is_group)
    for option in (pair for argument in test.arguments[1:] for pair in parts(argument, "pair")):
        value = code_of(option, "value")
        if code_of(option, "key") == "skip" and SIGNATURE in value:
            yield from _our_option(text, option, named)
        elif code_of(option, "key") == "skip" and value != "false":
            is_certain = value == "true" or value[:1] in "'\""
            skip = _read(text, option, test_id, conditional=not is_certain, shared=test.is_group)
            yield ScriptSkip(skip, ())


def _our_option(text: Text, option: Node, named: Named) -> Iterator[ScriptSkip]:
    """Yield the bot's `skip` option on a subtest.

    Removing it also removes its braces if it is alone in them.
    """
    options, call, code = option.parent or option, named.declaration.call, code_of(option)
    if not _is_about(option, named):
        return
    taken = options if parts(options) == [option] else option
    following = taken.next_named_sibling
    start = taken.start_byte if following else (taken.prev_named_sibling or taken).end_byte
    lifting = [Splice(start, following.start_byte if following else taken.end_byte)]
    line = text.line_at(call.start_byte)
    if text.line(line - 1).strip() == KEEP_FORMAT and ADDED in text.line(line - 2):
        lifting.append(text.delete_lines(line - 2, line - 1))
    reason = value_of([node for node in walk(option) if node.type == "string"][-1])
    conditional = bool(_CIRCUMSTANCE.search(code))
    skip = read_skip(f"{text.path}::{named.name}", line, reason, conditional=conditional)
    yield ScriptSkip(skip, tuple(lifting), code)


def in_block(text: Text, block: Node, test_id: str, shared: bool) -> Iterator[ScriptSkip]:
    """Yield a block's hand-written skip statements, such as `this.skip()` or `test.fixme()`."""
    for statement in parts(block):
        inner = statement
        if statement.type == "if_statement" and len(parts(statement)) == 2:
            inner = parts(statement)[1]
            inner = parts(inner)[0] if inner.type == "statement_block" and parts(inner) else inner
        for call in parts(inner, "call_expression"):
            arguments = parts(call.child_by_field_name("arguments"))
            declares = len(arguments) > 1 and "string" not in arguments[-1].type
            if _SKIP_CALL.fullmatch(code_of(call, "function")) and not declares:
                if our_comment(text, statement):
                    continue
                asks = any("string" not in a.type and a.type != "true" for a in arguments)
                how = {"conditional": asks or inner != statement, "shared": shared}
                skip = _read(text, statement, test_id, **how)
                yield ScriptSkip(skip, (take_out(text, *span(statement)),))


def _read(text: Text, node: Node, test_id: str, **how: bool) -> Skip:
    lists = (n for n in walk(node) if n.type in ("arguments", "pair"))
    strings = [string for holder in lists for string in parts(holder, "string", "template_string")]
    reason = code_of(strings[-1])[1:-1] if strings else ""
    comments = comments_beside(text, *span(node))
    return read_skip(test_id, text.line_at(node.start_byte), reason, comments, **how)


def _is_about(condition: Node, named: Named) -> bool:
    """Return whether our condition picks this test among those that its declaration makes."""
    compared = (node for node in walk(condition) if code_of(node, "operator") == "===")
    pairs = [parts(node) for node in compared]
    titles = [value_of(right) for left, right in pairs if not _CIRCUMSTANCE.search(code_of(left))]
    own = [*named.titles, *(p for caller in named.callers for p in caller.split(named.separator))]
    if any(".join(" in code_of(left) or "fullTitle" in code_of(left) for left, _ in pairs):
        return f"{named.separator}{titles[0]}{named.separator}" in (
            f"{named.separator}{named.name}{named.separator}"
        ) and ("fullTitle" not in code_of(condition) or titles[0] == named.name)
    if "task.name" in code_of(condition):
        own = [*own[len(named.titles) :], *named.titles]
        return own[::-1][: len(titles)] == titles
    varying = [named.titles[place] for place in named.varying]
    return not titles or titles == varying


def _guard(text: Text, statement: Node, named: Named) -> Iterator[ScriptSkip]:
    """Yield the skip if this statement is the bot's run-time guard for this test."""
    is_guard = re.match(r"beforeEach\(|\w+\.skip\(", code_of(statement))
    if is_guard and (ours := our_comment(text, statement)) and _is_about(statement, named):
        code, line = code_of(statement), text.line_at(statement.start_byte)
        conditional = bool(_CIRCUMSTANCE.search(code))
        skip = read_skip(f"{text.path}::{named.name}", line, ours[0], conditional=conditional)
        removal = take_out(text, *span(statement))
        # A hook stands apart from the next statement.
        if code.startswith("beforeEach(") and not text.line(text.line_at(removal.end)).strip():
            removal = removal._replace(end=text.start_of(text.line_at(removal.end) + 1))
        yield ScriptSkip(skip, (ours[1], removal), code)


def _on_callee(text: Text, named: Named, test_id: str) -> Iterator[ScriptSkip]:
    test = named.declaration
    callee, call = test.callee, test.call
    forms: list[
        tuple[Splice, bool]
    ] = []  # the change that lifts each, and whether it has a condition
    if choice := callee.choice:
        start = choice.start_byte
        start -= text.data[start - 1 : start] == b";" and text.starts_a_line(start - 1)
        running = next(n for n in parts(parts(choice)[0])[1:] if callee.base in walk(n))
        forms.append((Splice(start, choice.end_byte, running.text or b""), True))
    elif re.fullmatch(r"x[a-z]+", code_of(callee.base)):
        forms.append((Splice(call.start_byte, call.start_byte + 1), False))
    for modifier in callee.modifiers:
        if modifier.name in ("skip", "fixme", "skipIf", "runIf"):
            forms.append((Splice(modifier.start, modifier.end), modifier.name.endswith("If")))
    ours = our_comment(text, call)
    line, comments = text.line_at(call.start_byte), comments_beside(text, call.start_byte, 0)
    for splice, conditional in forms:
        skip = read_skip(test_id, line, "", comments, conditional=conditional, shared=test.is_group)
        code = text.between(splice.start, splice.end)
        if ours and splice == forms[0][0]:
            if not choice or _is_about(choice, named):
                conditional = bool(_CIRCUMSTANCE.search(code))
                skip = read_skip(test_id, line, ours[0], conditional=conditional)
                yield ScriptSkip(replace(skip, shared=test.is_group), (ours[1], splice), code)
        elif ours:  # the comment is ours, and says nothing of this skip
            yield ScriptSkip(read_skip(test_id, line, "", conditional=conditional), (splice,))
        else:
            yield ScriptSkip(skip, (splice,))
