"""Add the Python imports that a skip marker needs, and remove them once they are unused."""

import ast
import re
import sys
from itertools import groupby

from bot.markers.python.module import Function, Module, imports_of, last_line, without_docstring
from bot.markers.python.style import Style
from bot.markers.reasons import ADDED
from bot.markers.text import Splice


class Imports:
    """Resolves names such as `pytest.mark.skip` for inserted code, and adds missing imports."""

    def __init__(
        self,
        module: Module,
        line: int,
        style: Style,
        shadows: frozenset[str] = frozenset(),
        comment: str = f"  # {ADDED}",
    ) -> None:
        self._comment = comment
        self._style = style
        self._module = module
        self._line = line
        self._shadows = shadows
        self._missing: dict[str, str] = {}

    def spell(self, dotted: str, package: str = "") -> str:
        """`package` is the module to import for it, if that is more than its first name."""
        if local := self._in_reach(dotted):
            return local
        top = dotted.partition(".")[0]
        package, bound = package or top, self._module.bindings().get(top, [])
        taken = top in self._shadows or not self._all_import(bound, top, top)
        self._missing[package] = f"flakybot_{package.replace('.', '_')}" if taken else package
        return self._missing[package] + dotted.removeprefix(package)

    @property
    def missing(self) -> list[str]:
        return sorted(self._missing, key=lambda name: (name == "pytest", name))

    def _in_reach(self, dotted: str) -> str | None:
        for statement in self._module.tree.body:
            for local, origin in imports_of(statement).items():
                if (
                    statement.lineno < self._line
                    and f"{dotted}.".startswith(f"{origin}.")
                    and local not in self._shadows
                    and self._all_import(self._module.bindings()[local], local, origin)
                ):
                    return local + dotted.removeprefix(origin)
        return None

    @staticmethod
    def _all_import(bound: list[ast.stmt], local: str, origin: str) -> bool:
        return all(imports_of(statement).get(local) == origin for statement in bound)

    def splices(self) -> list[Splice]:
        splices, text = [], self._module.text
        groups = groupby(self.missing, "pytest".__eq__)
        for packages in (list(group) for _, group in groups):
            for package in packages:
                alias = "" if self._missing[package] == package else f" as {self._missing[package]}"
                at, is_alone = self._place(package)
                lines = [f"import {package}{alias}{self._comment}"]
                if is_alone and self._style.line_length:
                    at, lines = self._set_apart(at, lines[0], package, packages)
                splices.append(text.insert_lines(at, lines))
        return splices

    def _set_apart(
        self, at: int, line: str, package: str, group: list[str]
    ) -> tuple[int, list[str]]:
        """Return the position and lines for an import that starts a new group.

        The lines include blank ones, which `unused` takes out again.
        """
        text = self._module.text
        while at > 1 and not text.line(at - 1):
            at -= 1
        if at > 1:
            return at, ["", line] if package == group[0] and not text.line(at) else [line]
        first = self._module.tree.body[0]
        is_last = package == "pytest" or "pytest" not in self._missing
        blanks = 1 + (is_last and isinstance(first, Function | ast.ClassDef))
        return at, [line, *[""] * blanks * (package == group[-1])]

    def _place(self, package: str) -> tuple[int, bool]:
        """Return the line where isort would put the import, and whether its group is new."""
        module, after, is_alone = self._module, None, True
        body, own = (
            without_docstring(module.tree.body),
            self._order(ast.Import([ast.alias(package)])),
        )
        for statement in body:
            if not imports_of(statement) or statement.lineno >= self._line:
                break
            order = self._order(statement)
            if order > own and module.text.starts_a_line(module.start(statement)):
                if order[0] == own[0]:
                    return self._above(statement), False
                return after or self._above(statement), is_alone
            after, is_alone = last_line(statement) + 1, is_alone and order[0] != own[0]
        return after or self._above(body[0]), is_alone

    def _order(self, statement: ast.stmt) -> tuple[int, bool, str]:
        """Return an import's sort key.

        The groups are `__future__`, the standard library, other packages and the project's.
        """
        origin = next(iter(imports_of(statement).values()))
        top, is_from = origin.partition(".")[0], isinstance(statement, ast.ImportFrom)
        is_own = not top or (top in self._style.first_party and top != "pytest")
        group = 0 if top == "__future__" else 1 if top in sys.stdlib_module_names else 2 + is_own
        return group, is_from and not self._style.mixes_from_imports, origin.lower()

    def _above(self, statement: ast.stmt) -> int:
        """Return the line at which to insert code above a statement.

        A comment right above a statement stays with it, unless it heads the file.
        """
        first = line = self._module.first_line(statement)
        while self._module.text.line(line - 1).startswith("#"):
            line -= 1
        return line if line > 2 else first


def unused(module: Module, lifted_by_hand: set[str]) -> Splice | None:
    """Return a splice that deletes one import left unused by removing a skip, or None.

    Only imports that the bot added, or whose name is in `lifted_by_hand`, are deleted.
    """
    text = module.text
    for statement in module.tree.body:
        names = list(imports_of(statement))
        if len(names) != 1 or not module.stands_alone(statement):
            continue
        comment = text.rest_of_line(module.end(statement))
        droppable = ADDED in comment or (names[0] in lifted_by_hand and not comment)
        if droppable and not _used(module, names[0], statement):
            first, last = statement.lineno, last_line(statement)
            # An import that is a group by itself takes its blank lines along.
            if (
                ADDED in comment
                and not text.line(last + 1)
                and (first == 1 or not text.line(first - 1))
            ):
                last += 1 + (first == 1 and not text.line(last + 2))
            return text.delete_lines(first, last)
    return None


def _used(module: Module, name: str, own: ast.stmt) -> bool:
    # A second import of it may stand lower down, and serve all that is below it.
    again = [s for s in module.tree.body if s.lineno > own.lineno and name in imports_of(s)]
    end = module.start(again[0]) if again else len(module.text.data)
    if not re.search(rb"\b%s\b" % name.encode(), module.text.data[module.end(own) : end]):
        return False
    nodes = (n for s in module.tree.body if module.start(s) < end for n in ast.walk(s))
    return any(isinstance(node, ast.Name) and node.id == name for node in nodes)
