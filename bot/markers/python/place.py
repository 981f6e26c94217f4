"""Describe where a Python test is defined and collected, and which skips apply to it."""

import ast
from dataclasses import dataclass
from functools import cached_property

from bot.markers.python import expanding, marks
from bot.markers.python.marks import Mark
from bot.markers.python.module import Function, Module
from bot.markers.python.project import Class, PythonProject


@dataclass(frozen=True)
class SourcePlace:
    project: PythonProject
    collected_in: Module  # the file in its id
    names: tuple[str, ...]  # the rest of its id
    cls: Class | None  # the class in its id
    owner: Class | None  # the class that defines it
    defined_in: Module
    function: Function
    is_one_of_many: bool = False  # its id names one of the tests that a decorator makes of it

    @property
    def is_expanded(self) -> bool:
        return expanding.expands(self.defined_in, self.function)

    @property
    def test(self) -> str:
        return "::".join((self.collected_in.path, *self.names))

    @property
    def module(self) -> Module:
        """Return the module that the test's marker belongs in."""
        return self.cls.module if self.cls else self.collected_in

    @property
    def inherited(self) -> bool:
        return self.cls != self.owner

    @property
    def imported(self) -> bool:
        return self.cls is None and self.defined_in is not self.collected_in

    @property
    def line(self) -> int:
        if self.imported:
            bound = self.module.bindings()
            return (bound.get(self.names[-1]) or bound["*"])[-1].lineno
        return self.cls.node.lineno if self.cls and self.inherited else self.function.lineno

    @cached_property
    def marks(self) -> list[Mark]:
        borrowed = self.inherited or self.imported
        found = [
            mark.seen_from(self._definition if borrowed else self.test, borrowed)
            for mark in marks.on_function(self.defined_in, self.function, self.test)
            if not (mark.only_class and self.inherited)
        ]
        found += [m for m in marks.on_names(self.collected_in) if m.skip.test == self.test]
        for module, node in self._classes():
            found += marks.on_scope(module, node, f"{module.path}::{node.name}")
        return found + marks.on_scope(self.collected_in, None, self.collected_in.path)

    @property
    def _definition(self) -> str:
        owner = [self.owner.node.name] if self.owner else []
        return "::".join([self.defined_in.path, *owner, self.function.name])

    @property
    def nesting(self) -> tuple[ast.ClassDef, ...]:
        """Return the enclosing classes, outermost first, ending with the test's own."""
        node = self.cls.node if self.cls else None
        return next((chain for chain in self.module.classes() if chain[-1] is node), ())

    def _classes(self) -> list[Class]:
        outer = [Class(self.module, node) for node in self.nesting[:-1]]
        return [*self.project.lineage(self.cls), *outer] if self.cls else []
