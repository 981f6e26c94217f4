"""Add the narrowest possible skip or xfail to a Python test."""

import ast
import re
from dataclasses import dataclass, field
from functools import cached_property

from bot.markers.python.checking import edited
from bot.markers.python.imports import Imports
from bot.markers.python.module import (
    Function,
    imports_of,
    last_line,
    statements,
    without_docstring,
)
from bot.markers.python.parameters import Cases, mark_row, match_cases
from bot.markers.python.place import SourcePlace
from bot.markers.python.style import Style, style_of
from bot.markers.reasons import ADDED
from bot.markers.text import Splice
from bot.markers.values import (
    WIDER_THAN_ASKED,
    Edit,
    Target,
    already_disabled,
    by_hand,
)
from bot.model.frameworks import PYTHON, framework_named

_PLATFORMS = {"linux": "linux", "windows": "win32", "macos": "darwin"}


@dataclass
class Marking:
    place: SourcePlace
    target: Target
    reason: str
    xfail: bool  # what was asked, until it proves impossible
    notes: list[str] = field(default_factory=list)
    narrowed: bool = False  # to the target's cases

    def edit(self) -> Edit:
        place, asked_xfail = self.place, self.xfail
        self.xfail &= not self._ignores_marks
        if place.imported:
            splices = self._rewrap()
        elif place.inherited:
            splices = self._override()
        else:
            splices = self._on_cases() or self._on_function()
        if not self.narrowed and any(case.endswith("]") for case in self.target.cases):
            self.notes.append(WIDER_THAN_ASKED)
        if asked_xfail and not self.xfail:
            self.notes.append("An xfail cannot be applied to this test alone, so it is skipped.")
        if place.module is not place.collected_in:
            self.notes.append(
                f"Its class comes from {place.module.path}; the marker holds there too."
            )
        for path in place.project.importers(place.module):
            self.notes.append(f"{path} imports this test, so the marker holds there too.")
        splices = self._imports.splices() + splices
        edited(place.module, splices)
        cases = tuple(self.target.cases) if self.narrowed else ()
        files = {place.module.path: place.module.text.saved(splices)}
        return Edit(files, place.test, cases, self.target.platform, self.xfail, tuple(self.notes))

    @cached_property
    def _imports(self) -> Imports:
        place = self.place
        if place.imported:
            return Imports(place.module, self._after_imports, self._style)
        shadows = {name for node in place.nesting for name in place.module.bindings(node)}
        shadows |= _arguments(place.function)
        for statement in statements(place.function.body):
            shadows |= imports_of(statement).keys()
        shadows |= {
            node.id
            for node in ast.walk(place.function)
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
        }
        return Imports(place.module, place.line, self._style, frozenset(shadows))

    @cached_property
    def _style(self) -> Style:
        return style_of(self.place.project.files, self.place.module.path, self.target.line_length)

    @cached_property
    def _test_case(self) -> bool:
        return bool(self.place.cls and self.place.project.is_test_case(self.place.cls))

    @property
    def _ignores_marks(self) -> bool:
        """Whether the test is run by a Python framework that does not read pytest's marks."""
        row = framework_named(self.target.framework)
        return row.language is PYTHON and not row.has_xfail

    @cached_property
    def _pytest(self) -> bool:
        """Return whether to write pytest's idiom. That of unittest works under every runner."""
        module, framework = self.place.module, self.target.framework
        if self.xfail or self._ignores_marks:
            return self.xfail
        if self._test_case:
            return framework == "pytest" and module.imports("pytest")
        if framework == "pytest" or module.imports("pytest"):
            return True
        return not (module.imports("unittest") or module.imports("nose"))

    def _platform(self) -> list[str]:
        if not self.target.platform:
            return []
        return [f'{self._imports.spell("sys.platform")} == "{_PLATFORMS[self.target.platform]}"']

    def _decorator(self, indent: str) -> list[str]:
        name, arguments = self._call(self._pytest)
        return self._style.call(indent, f"@{name}", arguments)

    def _mark(self, pytest: bool) -> str:
        name, arguments = self._call(pytest)
        return f"{name}({', '.join(arguments)})"

    def _call(self, pytest: bool) -> tuple[str, list[str]]:
        condition = self._platform()
        if not pytest:
            name = "unittest.skipIf" if condition else "unittest.skip"
            arguments = [f'"{self.reason}"']
        elif self.xfail:
            name, arguments = "pytest.mark.xfail", [f'reason="{self.reason}"', "strict=False"]
        else:
            name = "pytest.mark.skipif" if condition else "pytest.mark.skip"
            arguments = [f'reason="{self.reason}"']
        return self._imports.spell(name), condition + arguments

    def _is_marked(self, terms: list[str], parameter: ast.expr | None = None) -> bool:
        wanted = " and ".join(ast.unparse(ast.parse(term)) for term in terms)
        return any(
            mark.parameter in (None, parameter)
            and mark.condition in ("", wanted)
            and (self.xfail or not mark.skip.xfail)
            for mark in self.place.marks
        )

    def _refuse_twice(self, terms: list[str]) -> None:
        if self._is_marked(terms):
            raise already_disabled(self.place.test)

    def _on_function(self) -> list[Splice]:
        module, function = self.place.module, self.place.function
        self._refuse_twice(self._platform())
        if self._guards:
            return self._into_body(self._guards + self._platform())
        if not self._pytest and self._is_called:
            self.notes.append("Other code calls this test; a test that does will be skipped too.")
        if re.search(rf"(?m)^\s*test\w* = [\w.]*\b{function.name}\s*$".encode(), module.text.data):
            self.notes.append("This test has a second name, and the marker holds for that too.")
        line = module.first_line(function)
        for decorator in function.decorator_list:
            if self.place.is_expanded or module.dotted(decorator) in (
                "staticmethod",
                "classmethod",
            ):
                line = module.decorator_lines(decorator)[1] + 1
        return [
            module.text.insert_lines(line, self._decorator(module.text.indent(function.lineno)))
        ]

    def _on_cases(self) -> list[Splice] | None:
        module, function = self.place.module, self.place.function
        cases = match_cases(module, function, self.target.cases) if self.target.cases else None
        if cases is None:
            return None
        # A formatter would lay the whole table out anew around a marked row.
        splices = None if self._guards or self._style.line_length else self._on_rows(cases)
        if not splices and not self.xfail and (condition := cases.condition(_arguments(function))):
            self._refuse_twice([*self._platform(), condition])
            splices = self._into_body([*self._guards, *self._platform(), condition])
        self.narrowed = bool(splices)
        return splices

    def _on_rows(self, cases: Cases) -> list[Splice] | None:
        if (found := cases.whole_rows()) is None:
            return None
        module, (table, rows) = self.place.module, found
        rows = [row for row in rows if not self._is_marked(self._platform(), row.node)]
        if not rows:
            raise already_disabled(self.place.test)
        taken = [mark.parameter for mark in self.place.marks if mark.skip.ours]
        if any(row.node in taken or not mark_row(module, table, row, "", "") for row in rows):
            return None
        param, mark = self._imports.spell("pytest.param"), self._mark(pytest=True)
        return [s for row in rows for s in mark_row(module, table, row, param, mark) or ()]

    @cached_property
    def _is_called(self) -> bool:
        name, prefix = (
            self.place.function.name,
            r"self\." if self.place.cls else r"(?<!def )(?<!\.)",
        )
        holder = self.place.module.source(self.place.cls.node) if self.place.cls else None
        code = holder or self.place.module.text.between(0, len(self.place.module.text.data))
        return bool(re.search(rf"{prefix}\b{name}\(", code))

    @cached_property
    def _guards(self) -> list[str]:
        """Return the conditions that keep the skip from other tests sharing this code."""
        place, guards = self.place, []
        if place.cls is None:
            return []
        name = place.function.name
        if any(
            name not in module.bindings(node) or f".{name}" in module.source(node)
            for module, node in place.project.heirs(place.cls)
        ):
            cls = ".".join(node.name for node in place.nesting)
            deleted = re.search(rf"\bdel\b.{0, 1000}\b{cls}\b".encode(), place.module.text.data)
            guards.append(f"type({self._self}) is {'__class__' if deleted else cls}")
        elif not place.project.files.can_read(place.project.neighbours(place.module)):
            self.notes.append(
                "Only the nearest test files were searched for subclasses that inherit the marker."
            )
        if self._test_case and not self._pytest and self._is_called and self._self == "self":
            guards.append(f'self.id().endswith(".{name}")')
        return guards

    @property
    def _self(self) -> str:
        module, function = self.place.defined_in, self.place.function
        unbound = {"staticmethod", "classmethod"} & set(map(module.dotted, function.decorator_list))
        arguments = function.args.posonlyargs + function.args.args
        if unbound or not arguments:
            raise by_hand(
                module.path, f"several classes share {function.name}, which takes no self"
            )
        return "self" if self.place.inherited else arguments[0].arg

    def _guarded_skip(self, terms: list[str], indent: str, step: str) -> list[str]:
        self.xfail = False
        if self._test_case and self._self == "self":
            skip = "self.skipTest"
        elif self._pytest:
            skip = self._imports.spell("pytest.skip")
        else:
            skip = f"raise {self._imports.spell('unittest.SkipTest')}"
        call = self._style.call(indent + step, skip, [f'"{self.reason}"'], step)
        return [*self._style.condition(indent, terms, step), *call]

    def _block(self, holder: Function | ast.ClassDef) -> tuple[str, str]:
        """Return the indentation of a function's or class's body, and one step of it."""
        module, first = self.place.module, holder.body[0]
        if not module.text.starts_a_line(module.start(first)):
            raise by_hand(module.path, f"{holder.name} is written on one line")
        indent = module.text.indent(first.lineno)
        return indent, indent.removeprefix(module.text.indent(holder.lineno))

    def _into_body(self, terms: list[str]) -> list[Splice]:
        module, function = self.place.module, self.place.function
        indent, step = self._block(function)
        if len(without_docstring(function.body)) < len(function.body):
            line = last_line(function.body[0]) + 1
        else:
            line = module.first_line(function.body[0])
            while module.text.line(line - 1).lstrip().startswith("#"):
                line -= 1
        return [module.text.insert_lines(line, self._guarded_skip(terms, indent, step))]

    def _override(self) -> list[Splice]:
        """Add an override that only calls the inherited test, to carry this subclass's marker."""
        place, function = self.place, self.place.function
        assert place.cls
        self._refuse_twice(self._platform())
        indent, step = self._block(place.cls.node)
        plain = not function.decorator_list and ast.unparse(function.args) == self._self
        name, passed = function.name, "" if plain else "*args, **kwargs"
        define, wait = (
            ("async def", "await ") if isinstance(function, ast.AsyncFunctionDef) else ("def", "")
        )
        decorators, body = [], [f"{indent}{step}return {wait}super().{name}({passed})"]
        if self._guards:
            body[:0] = self._guarded_skip(self._guards + self._platform(), indent + step, step)
        else:
            decorators += self._decorator(indent)
        if not plain:
            # This keeps the fixtures, parameters and marks of the inherited test.
            wraps = self._imports.spell("functools.wraps")
            decorators.append(f"{indent}@{wraps}({self._base()}.{name})")
        header = f"{define} {name}({', '.join(filter(None, [self._self, passed]))}):  # {ADDED}"
        lines = [*decorators, indent + header, *body]
        text, line = place.module.text, last_line(place.cls.node) + 1
        while text.line(line).startswith(indent) and text.line(line).lstrip().startswith("#"):
            line += 1
        return [text.insert_lines(line, ["", *lines])]

    def _base(self) -> str:
        place = self.place
        assert place.cls
        for node in place.cls.node.bases:
            base = place.project.base(place.cls, node)
            if base and place.project.owner(base, place.function.name) == place.owner:
                return ast.unparse(node)
        raise by_hand(place.module.path, f"it is unclear which base gives {place.function.name}")

    @cached_property
    def _after_imports(self) -> int:
        """Return the line after every import that could bind the test's name."""
        bound = self.place.module.bindings()
        last = max(s.lineno for name in (self.place.names[-1], "*") for s in bound.get(name, []))
        end = 0
        for statement in self.place.module.tree.body:
            if statement.lineno > last and not imports_of(statement):
                break
            end = last_line(statement)
        return end + 1

    def _rewrap(self) -> list[Splice]:
        """Skip an imported test by rebinding its name: `test = unittest.skip(...)(test)`.

        A pytest mark would change the function for its own file too; unittest's wraps it.
        """
        self._refuse_twice(self._platform())
        self.xfail, name = False, self.place.names[-1]
        line = f"{name} = {self._mark(pytest=False)}({name})"
        return [self.place.module.text.insert_lines(self._after_imports, [line])]


def _arguments(function: Function) -> set[str]:
    return {node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)}
