"""Resolve Python imports and base classes across a project's files, without running them."""

import ast
import posixpath
import re
import sys
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from bot.markers.files import Files, nearest_first
from bot.markers.limits import MAX_BASES, too_many_bases
from bot.markers.python.module import Module, imports_of, spelling
from bot.markers.values import CannotMark, Reason

_DEPTH_LIMIT = 20


class Symbol(NamedTuple):
    module: Module
    node: ast.stmt


class Class(NamedTuple):
    module: Module
    node: ast.ClassDef


class PythonProject:
    def __init__(self, files: Files) -> None:
        self.files = files
        self._modules: dict[str, Module] = {}
        self._lineages: dict[Class, list[Class]] = {}
        self._looking: set[tuple[str, str, int]] = set()

    def module(self, path: str) -> Module:
        if path not in self._modules:
            self._modules[path] = Module(self.files.text(path))
        return self._modules[path]

    @cached_property
    def _dotted_paths(self) -> list[tuple[str, str]]:
        python = (path for path in self.files.paths if path.endswith(".py"))
        return [
            ("." + path[:-3].replace("/", ".").removesuffix(".__init__"), path) for path in python
        ]

    def paths_of(self, dotted: str) -> list[str]:
        """Return the files that a module's name may mean, from any folder."""
        ending = "." + dotted
        return [path for name, path in self._dotted_paths if name.endswith(ending)]

    def imported_by(self, module: Module, name: str) -> Module | None:
        dotted = name.lstrip(".")
        if level := len(name) - len(dotted):
            stem = posixpath.normpath(
                posixpath.join(module.path, *[".."] * level, *dotted.split("."))
            )
            paths = [p for p in (f"{stem}/__init__.py", f"{stem}.py") if p in self.files.paths]
        elif is_standard(dotted):
            return None
        else:
            paths = nearest_first(self.paths_of(dotted), module.path)
        return self.module(paths[0]) if paths else None

    def lookup(self, module: Module, dotted: str, before: int = sys.maxsize) -> Symbol | None:
        """Return the definition that a name refers to above line `before`, following imports."""
        question = (module.path, dotted, before)
        if question in self._looking or len(self._looking) > _DEPTH_LIMIT:
            return None
        self._looking.add(question)
        try:
            return self._lookup(module, dotted, before)
        finally:
            self._looking.remove(question)

    def _lookup(self, module: Module, dotted: str, before: int) -> Symbol | None:
        head, dot, rest = dotted.partition(".")
        bound = [node for node in module.bindings().get(head, []) if node.lineno < before]
        if not bound:
            stars = (self.imported_by(module, name) for name in reversed(star_imports(module)))
            return next(filter(None, (self.lookup(star, dotted) for star in stars if star)), None)
        node = bound[-1]
        if origin := imports_of(node).get(head):
            return self._follow(module, origin + dot + rest)
        if isinstance(node, ast.Assign) and head[:1].isupper() and spelling(node.value):
            return self.lookup(module, spelling(node.value) + dot + rest, node.lineno)
        for name in filter(None, rest.split(".")):
            if not isinstance(node, ast.ClassDef) or name not in module.bindings(node):
                return None
            node = module.bindings(node)[name][-1]
        return Symbol(module, node)

    def _follow(self, module: Module, origin: str) -> Symbol | None:
        dots = origin[: len(origin) - len(origin.lstrip("."))]
        parts = origin.lstrip(".").split(".")
        for cut in range(len(parts) - 1, -1 if dots else 0, -1):
            if home := self.imported_by(module, dots + ".".join(parts[:cut])):
                return self.lookup(home, ".".join(parts[cut:]))
        return None

    def base(self, heir: Class, written: ast.expr) -> Class | None:
        """Resolve a base class as written. Return None for one outside the project."""
        name = spelling(written)
        found = self.lookup(heir.module, name, heir.node.lineno) if name else None
        if found and isinstance(found.node, ast.ClassDef):
            return Class(found.module, found.node)
        for *outer, node in heir.module.classes():
            if (
                outer
                and node.name == name
                and node is not heir.node
                and heir.node in outer[-1].body
            ):
                return Class(heir.module, node)
        return None

    def lineage(self, heir: Class, depth: int = 0) -> list[Class]:
        """Return the class, then its bases in the order that Python searches them."""
        if heir not in self._lineages:
            if depth + len(heir.node.bases) > MAX_BASES:
                raise too_many_bases(heir.module.path, f"a subclass of {heir.node.name}")
            self._lineages[heir] = [heir]  # ends a cycle
            bases = [base for node in heir.node.bases if (base := self.base(heir, node))]
            orders = [self.lineage(base, depth + 1) for base in bases]
            self._lineages[heir] = [heir, *_merged([*orders, bases])]
        return self._lineages[heir]

    def foreign_bases(self, heir: Class) -> list[str]:
        return [
            ancestor.module.dotted(node)
            for ancestor in self.lineage(heir)
            for node in ancestor.node.bases
            if not self.base(ancestor, node)
        ]

    def is_test_case(self, heir: Class) -> bool:
        return any(name.endswith("TestCase") for name in self.foreign_bases(heir))

    def owner(self, heir: Class, name: str) -> Class | None:
        return next((c for c in self.lineage(heir) if name in c.module.bindings(c.node)), None)

    def heirs(self, base: Class) -> Iterator[Class]:
        """Yield direct subclasses, from the nearest test files that the limit lets us read."""
        name = re.escape(base.node.name).encode()
        used = re.compile(rb"\b%s\b(?!\()" % name)
        for path in self.neighbours(base.module):
            if not self.files.can_read([path]):
                continue
            try:
                if path != base.module.path and not used.search(self.files.read(path)):
                    continue
                module = self.module(path)
                classes = [Class(module, chain[-1]) for chain in module.classes()]
                yield from (c for c in classes if self._derives(c, base))
            except CannotMark as error:
                if error.reason not in (Reason.DOES_NOT_PARSE, Reason.TOO_MANY_FILES):
                    raise

    def _derives(self, heir: Class, base: Class) -> bool:
        for node in heir.node.bases:
            written = heir.module.dotted(heir.module.assigned(node))
            if written.rpartition(".")[2] == base.node.name and self.base(heir, node) == base:
                return True
        return False

    def importers(self, module: Module) -> list[str]:
        """Return the test files named after the module that `import *` it: `test_op_gpu.py`."""
        stem = posixpath.basename(module.path).removesuffix(".py")
        star = re.compile(rb"(?m)^[ \t]*+from [\w.]*\b%s import \*" % re.escape(stem).encode())
        return [
            path
            for path in self.neighbours(module)[1:]
            if f"{stem}_" in posixpath.basename(path)
            and self.files.can_read([path])
            and star.search(self.files.read(path))
        ]

    def neighbours(self, module: Module) -> list[str]:
        others = set(self.files.with_tests("python")) - {module.path}
        return [module.path, *nearest_first(others, module.path)]


def is_standard(dotted: str) -> bool:
    # `test` is the interpreter's own suite, and also what many projects call theirs.
    return dotted.partition(".")[0] in (sys.stdlib_module_names | {"pytest", "object"}) - {"test"}


def star_imports(module: Module) -> list[str]:
    nodes = module.bindings().get("*", [])
    return ["." * n.level + (n.module or "") for n in nodes if isinstance(n, ast.ImportFrom)]


def _merged(orders: list[list[Class]]) -> list[Class]:
    """Merge the bases' method resolution orders by C3 linearisation."""
    merged = []
    while orders := [order for order in orders if order]:
        heads = (order[0] for order in orders)
        free = (head for head in heads if not any(head in order[1:] for order in orders))
        merged.append(chosen := next(free, orders[0][0]))
        orders = [[cls for cls in order if cls != chosen] for order in orders]
    return merged
