"""Parse the JavaScript calls that declare tests and groups, such as `it("adds", ...)`."""

import re
from dataclasses import dataclass
from functools import cached_property

import tree_sitter_typescript
from tree_sitter import Node

from bot.markers.syntax import ancestors, code_of, parts, tree_of, walk
from bot.markers.text import Text

FUNCTIONS = ("arrow_function", "function_expression", "function_declaration", "method_definition")
_LOOPS = ("for_statement", "for_in_statement", "while_statement", "do_statement")
_TESTS = ("it", "test", "specify", "xit", "xtest", "xspecify", "fit")
_GROUP = re.compile(r"[xf]?(?:describe|context|suite)|(?>\w*?[dD]escribe)\w*")
_TAKE_ARGUMENTS = ("each", "for", "skipIf", "runIf")
_MODIFIERS = {
    *("skip", "only", "fixme", "concurrent", "sequential", "serial", "parallel", "shuffle"),
    *("fail", "fails", "failing", "describe", *_TAKE_ARGUMENTS),
}
_NO_TITLE = re.compile(r"unary_expression|arrow_function|function_expression|true|false")


@dataclass(frozen=True)
class Modifier:
    """A modifier such as `.skip` or `.each(rows)`, with its byte range."""

    name: str
    start: int
    end: int


@dataclass(frozen=True)
class Callee:
    base: Node  # `it`
    modifiers: tuple[Modifier, ...] = ()
    choice: Node | None = None  # `(isSlow ? it.skip : it)`, whose running branch is described

    def has(self, *names: str) -> bool:
        return any(modifier.name in names for modifier in self.modifiers)

    @property
    def skips(self) -> bool:
        return self.has("skip", "fixme") or bool(re.fullmatch(r"x[a-z]+", code_of(self.base)))

    @property
    def stem_end(self) -> int:
        """Return the offset at which `.skip` belongs.

        Jest has `it.concurrent.skip`, but no `it.skip.concurrent`.
        """
        first = self.modifiers[:1]
        return first[0].end if first and first[0].name == "concurrent" else self.base.end_byte


@dataclass(frozen=True)
class Declaration:
    call: Node
    callee: Callee
    title: Node
    group: "Declaration | None"
    is_group: bool
    is_wrapped: bool  # by a function of the project's own, which may have no `.skip`
    is_subtest: bool = False  # node:test's `t.test(...)`, whose `group` is a test

    @property
    def levels(self) -> list["Declaration"]:
        """Return the enclosing groups, outermost first, and then this declaration."""
        return [*(self.group.levels if self.group else []), self]

    @property
    def arguments(self) -> list[Node]:
        return parts(self.call.child_by_field_name("arguments"))

    @property
    def body(self) -> Node | None:
        bodies = (a.child_by_field_name("body") for a in self.arguments if a.type in FUNCTIONS)
        return next((body for body in bodies if body and body.type == "statement_block"), None)

    @property
    def context(self) -> str:
        """Return the name of the callback's first parameter."""
        function = self.arguments[-1]
        listed = parts(function.child_by_field_name("parameters"))
        return code_of(listed[0], "pattern") if listed else code_of(function, "parameter")

    @property
    def is_table(self) -> bool:
        return self.callee.has("each", "for")

    @cached_property
    def _around(self) -> list[Node]:
        """Return the enclosing loops and functions, apart from its groups' callbacks."""
        groups = {argument for level in self.levels[:-1] for argument in level.arguments}
        holders = (node for node in ancestors(self.call) if node.type in (*FUNCTIONS, *_LOOPS))
        return [node for node in holders if node not in groups]

    @property
    def helper(self) -> Node | None:
        """Return the enclosing helper function, if any.

        Any group may call it to declare the test.
        """
        functions = (node for node in self._around if node.type in FUNCTIONS)
        return next((f for f in functions if not f.parent or f.parent.type != "arguments"), None)

    @property
    def is_repeated(self) -> bool:
        return bool(self._around) or any(level.is_table for level in self.levels)


class Script:
    def __init__(self, text: Text) -> None:
        # The TSX grammar reads JavaScript too. It takes `<T>value` for a tag, unlike a .ts file.
        is_plain = re.search(r"\.[cm]?ts$", text.path)
        grammars = tree_sitter_typescript
        grammar = grammars.language_typescript() if is_plain else grammars.language_tsx()
        self.text, self.root = text, tree_of(text, grammar)
        self.source = code_of(self.root)
        self._names = self._test_functions()
        self.declarations: list[Declaration] = []
        has_subtests = self.imports("node:test")
        waiting: list[tuple[Node, Declaration | None]] = [(self.root, None)]
        while waiting:
            node, group = waiting.pop()
            found = self._declaration(node, group) if node.type == "call_expression" else None
            if found:
                self.declarations.append(found)
            if found and has_subtests and not found.is_wrapped:
                waiting += ((child, found) for child in reversed(node.named_children))
            elif not found or found.is_group or found.is_wrapped:
                group = found if found and found.is_group else group
                waiting += ((child, group) for child in reversed(node.named_children))

    @property
    def tests(self) -> list[Declaration]:
        return [declaration for declaration in self.declarations if not declaration.is_group]

    def imports(self, package: str) -> bool:
        return bool(re.search(rf"""(?:from|require\(|import\()\s*["']{package}["']""", self.source))

    @property
    def imports_its_test_function(self) -> bool:
        """Return whether `it` or `test` is imported from a package, as AVA's is."""
        imported = r"""(?m)^(?:import|const|let|var) ([^;'"]{1,300})(?:from |require\()["'][\w]"""
        names = (re.findall(r"\w+", names) for names in re.findall(imported, self.source))
        return any("it" in words or "test" in words for words in names)

    def _test_functions(self) -> set[str]:
        names = {*_TESTS, *re.findall(r"\b(?:it|test) as (\w+)", self.source)}
        by_default = r"""\b(?:import|const) (\w+)[ ,][^;\n]{0,200}?["']node:test["'](?!\)\.)"""
        names |= set(re.findall(by_default, self.source))
        for name, base in re.findall(r"\b(\w++)\s*+=\s*+(\w++)\s*+\.extend\b", self.source):
            names |= {name} if base in names else set()
        own = (
            r"(?m)^[ \t]*+(?:(?:async )?function (\w+)|const (\w+) = (?:async )?(?:\(|function\b))"
        )
        return names - {a or b for a, b in re.findall(own, self.source)}

    def _declaration(self, call: Node, group: Declaration | None) -> Declaration | None:
        arguments = parts(call.child_by_field_name("arguments"))
        function = call.child_by_field_name("function")
        if function and group and not group.is_group and len(arguments) > 1:
            is_member = function.type == "member_expression" and function.named_child_count == 2
            if is_member and code_of(function) == f"{group.context}.test":
                return Declaration(call, Callee(function), arguments[0], group, False, False, True)
        if len(arguments) < 2 or not (callee := callee_of(function)):
            return None
        outer = call.parent
        if outer and outer.type == "call_expression":  # the table of `it.each(a, b)(...)`
            return None
        title, name = arguments[0], code_of(callee.base)
        if all("string" in argument.type for argument in arguments[1:]) or _NO_TITLE.fullmatch(
            title.type
        ):
            return None  # Playwright's `test.skip(condition, "reason")`
        is_group = callee.has("describe") or bool(_GROUP.fullmatch(name))
        is_wrapped = not is_group and name not in self._names
        if is_wrapped and not ("string" in title.type and arguments[-1].type in FUNCTIONS):
            return None
        return Declaration(call, callee, title, group, is_group, is_wrapped)


def callee_of(node: Node | None, depth: int = 0) -> Callee | None:
    if node is None or depth > 10:
        return None
    if node.type == "identifier":
        return Callee(node)
    if node.type == "parenthesized_expression":
        return _choice(node, depth)
    member = node.child_by_field_name("function") if node.type == "call_expression" else node
    name = code_of(member, "property")
    if not member or name not in _MODIFIERS or (member != node) != (name in _TAKE_ARGUMENTS):
        return None
    owner = member.child_by_field_name("object")
    if not owner or not (inner := callee_of(owner, depth + 1)):
        return None
    modifier = Modifier(name, owner.end_byte, node.end_byte)
    return Callee(inner.base, (*inner.modifiers, modifier), inner.choice)


def _choice(node: Node, depth: int) -> Callee | None:
    for ternary in parts(node, "ternary_expression"):
        branches = [callee_of(branch, depth + 1) for branch in parts(ternary)[1:]]
        running = [branch for branch in branches if branch and not branch.skips]
        if all(branches) and len(running) == 1:
            return Callee(running[0].base, running[0].modifiers, node)
    return None


def names_bound_in(scope: Node) -> set[str]:
    """Return the names of a scope's parameters and of the variables that it declares."""
    holders = [scope.child_by_field_name(field) for field in ("parameters", "parameter", "left")]
    for statement in parts(scope, "lexical_declaration", "variable_declaration"):
        holders += [declarator.child_by_field_name("name") for declarator in parts(statement)]
    nodes = (node for holder in holders if holder for node in walk(holder))
    return {code_of(node) for node in nodes if "identifier" in node.type}
