"""Edit a Python test file in its own style: its quotes, indents, imports and line length."""

import ast
import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace

from bot.markers.python.imports import Imports
from bot.markers.python.module import Function, Module, Placed, last_line, without_docstring
from bot.markers.python.style import style_of
from bot.markers.text import Splice, Text
from bot.runner.fixing.functions import Definition, Functions, called
from bot.runner.fixing.patches import Patch

USUAL_LENGTH = 88
_INDENT = re.compile(rb"^(?:async def|def|class) [^\n]*:\s*\n([ \t]+)\S", re.MULTILINE)


class Editor:
    """Lines that are given to it are indented by four spaces a level, with double quotes."""

    def __init__(self, functions: Functions, path: str) -> None:
        files = functions.files
        self._before = files.read(path) if path in files.paths else None
        self.module = Module(Text(path, self._before or b""))
        data, style = self.module.text.data, style_of(files, path)
        strings = [b'"""', b"'''", b'"', b"'"]
        quotes = re.findall(b"|".join(strings), data)
        self.style = replace(
            style,
            line_length=style.line_length or max(USUAL_LENGTH, *map(len, data.splitlines()), 0),
            quote="'" if quotes.count(b"'") > quotes.count(b'"') else style.quote,
        )
        self._step = found[1].decode() if (found := _INDENT.search(data)) else "    "
        self._imports = Imports(self.module, self._after_imports(), self.style, comment="")
        self._splices: list[Splice] = []
        self._asked: set[tuple[int, str]] = set()

    def patch(self) -> Patch:
        text = self.module.text
        if self.module.tree.body:
            after = text.saved([*self._imports.splices(), *self._splices])
        else:
            imports = "".join(f"import {name}\n" for name in self._imports.missing)
            after = text.data + imports.encode() + b"".join(splice.new for splice in self._splices)
        return Patch({text.path: self._before}, {text.path: after})

    def source(self) -> str:
        """Return the edited text, without any new import, so that no line has moved."""
        return self.module.text.spliced(self._splices).decode(errors="replace")

    def spell(self, dotted: str, package: str = "") -> str:
        """Return how this file names something, and import it if need be."""
        return self._imports.spell(dotted, package)

    def string(self, value: str) -> str:
        quote = self.style.quote
        is_plain = value.isprintable() and not set(value) & set("\\'\"")
        return f"{quote}{value}{quote}" if is_plain else repr(value)

    def replace(self, node: Placed, code: str) -> None:
        self._splices.append(Splice(self.module.start(node), self.module.end(node), code.encode()))

    def rename(self, node: ast.expr, old: str, new: str) -> None:
        """Replace a name inside an f-string, where a node's column is not to be trusted."""
        text = self.module.text
        start, end = text.start_of(node.lineno), text.start_of(node.lineno + 1)
        if (at := text.data.find(f"{{{old}}}".encode(), start, end)) >= 0:
            self._splices.append(Splice(at + 1, at + 1 + len(old), new.encode()))

    def decorate(self, function: Definition, decorator: str) -> None:
        self._insert(function.node.lineno, function.node, [decorator])

    def wrap(self, node: ast.expr, function: str) -> None:
        self.replace(node, f"{function}({self.module.source(node)})")

    def add_argument(self, call: ast.Call, code: str) -> None:
        at = max([*map(self.module.end, call.args), *map(self.module.end, call.keywords)])
        self._splices.append(Splice(at, at, f", {code}".encode()))

    def call(self, near: ast.stmt, start: str, *arguments: str) -> list[str]:
        """Return the lines of a call that is to stand beside a statement."""
        indent = self.module.text.indent(near.lineno)
        return [line.removeprefix(indent) for line in self.style.call(indent, start, arguments)]

    def insert_before(self, statement: ast.stmt, lines: Sequence[str]) -> None:
        self._insert(self._line_above(statement) + 1, statement, lines)

    def insert_after(self, statement: ast.stmt, lines: Sequence[str]) -> None:
        self._insert(last_line(statement) + 1, statement, lines)

    def insert_first(self, function: Definition, lines: Sequence[str]) -> None:
        """Put lines at the start of a function, after its docstring and imports."""
        body = without_docstring(function.node.body) or function.node.body
        rest = (node for node in body if not isinstance(node, ast.Import | ast.ImportFrom))
        self.insert_before(next(rest, body[-1]), lines)

    def replace_statement(self, statement: ast.stmt, lines: Sequence[str]) -> None:
        if lines:
            self._insert(statement.lineno, statement, lines)
        self._splices.append(self.module.text.delete_lines(statement.lineno, last_line(statement)))

    def add_function(self, lines: Sequence[str], before: ast.stmt | None = None) -> None:
        """Add a function above a statement, or else above the file's first test."""
        body = self.module.tree.body
        before = before or next(filter(_is_a_test, body), None)
        if before:
            gap, above = [""] * (1 + (before in body)), self._line_above(before)
            is_close = self.module.text.line(above).strip()[-1:] not in ("", ":")
            self.insert_before(before, [*gap * is_close, *lines, *gap])
        elif body:
            self.insert_after(body[-1], ["", "", *lines])
        else:
            self._splices.append(Splice(0, 0, "\n".join(["", "", *lines, ""]).encode()))

    def takes_fixtures(self, function: Definition) -> bool:
        """Return whether pytest passes fixtures to a test, as it does not in a `TestCase`."""
        calls = {called(node) for cls in function.classes[-1:] for node in ast.walk(cls)}
        bases = [ast.unparse(base) for cls in function.classes[-1:] for base in cls.bases]
        is_unittest = any("TestCase" in base for base in bases) or (
            bool(bases) and any(re.match("assert[A-Z]", name) for name in calls)
        )
        return not is_unittest

    def fixture(self, function: Definition, name: str) -> str:
        """Have a test take a fixture, and return its name."""
        node, arguments = function.node, function.node.args
        taken = {argument.arg for argument in (*arguments.args, *arguments.kwonlyargs)}
        if name not in taken and (node.lineno, name) not in self._asked:
            self._asked.add((node.lineno, name))
            required = arguments.args[: len(arguments.args) - len(arguments.defaults)]
            text = self.module.text
            if required:
                last = required[-1]
                at = text.start_of(last.end_lineno or last.lineno) + (last.end_col_offset or 0)
                is_one_a_line = last.lineno > node.lineno and len({a.lineno for a in required}) > 1
                gap = text.newline(last.lineno).decode() + text.indent(last.lineno)
                code = f",{gap if is_one_a_line else ' '}{name}"
            else:
                at = text.data.index(b"(", self.module.start(node)) + 1
                has_more = bool(ast.unparse(arguments))
                is_second = sum(line == node.lineno for line, _ in self._asked) > 1
                code = f"{name}, " if has_more else f"{', ' * is_second}{name}"
            self._splices.append(Splice(at, at, code.encode()))
        return name

    def _line_above(self, statement: ast.stmt) -> int:
        """Return the line above a statement, its decorators and its comments."""
        line = self.module.first_line(statement) - 1
        while self.module.text.line(line).lstrip().startswith("#"):
            line -= 1
        return line

    def _insert(self, line: int, like: ast.stmt, lines: Sequence[str]) -> None:
        indent = self.module.text.indent(like.lineno)

        def indented(code: str) -> str:
            levels = (len(code) - len(code.lstrip(" "))) // 4
            return code and indent + self._step * levels + code.lstrip(" ")

        self._splices.append(self.module.text.insert_lines(line, [*map(indented, lines)]))

    def _after_imports(self) -> int:
        body = self.module.tree.body
        return next(
            (node.lineno for node in body if isinstance(node, Function | ast.ClassDef)), 10**9
        )


def module_name(functions: Functions, path: str) -> str:
    """Return the name by which a file is imported: from the top of its package."""
    folder, name = posixpath.split(path)
    names = [] if name == "__init__.py" else [name.removesuffix(".py")]
    while folder and f"{folder}/__init__.py" in functions.files.paths:
        folder, name = posixpath.split(folder)
        names.insert(0, name)
    return ".".join(names)


def _is_a_test(node: ast.stmt) -> bool:
    return isinstance(node, Function | ast.ClassDef) and "test" in node.name.lower()
