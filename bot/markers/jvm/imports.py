"""Add the Java or Kotlin imports that a skip needs, in sorted order, and remove unused ones."""

import re

from bot.markers.jvm.syntax import CompilationUnit, imported
from bot.markers.reasons import ADDED
from bot.markers.syntax import code_of, walk
from bot.markers.text import Splice


class JvmImports:
    def __init__(self, unit: CompilationUnit) -> None:
        self._unit = unit
        self._needed: set[str] = set()

    def spell(self, full: str) -> str:
        """Return the name to write for a class, and note any import that it needs.

        That is its short name, unless that means something else here or the file imports nothing.
        """
        unit, name = self._unit, full.rpartition(".")[2]
        if full in unit.meanings(name) and not any(cls.name == name for cls in unit.classes()):
            return name
        is_taken = any(code_of(node) == name for node in walk(unit.root) if not node.children)
        lines = [unit.text.line_at(node.start_byte) for node in unit.header + unit.imports]
        if is_taken or not unit.imports or len(set(lines)) < len(lines):
            return full
        self._needed.add(full)
        return name

    def splices(self) -> list[Splice]:
        """Return splices that add the needed imports, each beside those most like it."""
        text, end = self._unit.text, "" if self._unit.is_kotlin else ";"
        imports = self._unit.imports
        plain = [node for node in imports if not code_of(node).startswith("import static")]
        splices = []
        for full in sorted(self._needed):
            shared = {node: _words_shared(imported(node)[0], full) for node in plain}
            kin = [node for node in plain if shared[node] == max(shared.values())] or imports
            later = next((node for node in kin if plain and imported(node)[0] > full), None)
            line = text.line_at(later.start_byte) if later else text.line_at(kin[-1].start_byte) + 1
            splices.append(text.insert_lines(line, [f"import {full}{end} // {ADDED}"]))
        return splices


def _words_shared(first: str, other: str) -> int:
    pairs = zip(first.split("."), other.split("."), strict=False)
    return next((count for count, (a, b) in enumerate(pairs) if a != b), 0)


def unused(unit: CompilationUnit, lifted: str, only_ours: bool) -> list[Splice]:
    """Return splices that delete the imports which only the removed skip used."""
    text, splices = unit.text, []
    code = (node for top in unit.root.children if top not in unit.imports for node in walk(top))
    used = {code_of(node) for node in code if not node.children}
    for node in unit.imports:
        name, line = imported(node)[1], text.line_at(node.start_byte)
        is_ours = text.line(line).endswith(ADDED)
        is_alone = is_ours or (not only_ours and text.line(line).strip() == code_of(node).strip())
        if is_alone and name not in used and re.search(rf"\b{re.escape(name)}\b", lifted):
            splices.append(text.delete_lines(line, line))
    return splices
