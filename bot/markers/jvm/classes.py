"""Find a Java or Kotlin class by name, along with its base classes and subclasses."""

import posixpath
import re
from collections.abc import Iterator

from bot.markers.files import Files, language_of, may_hold_tests, nearest_first
from bot.markers.jvm.syntax import CompilationUnit, Member
from bot.markers.limits import MAX_BASES, too_many_bases
from bot.model.frameworks import JVM

_SPARE_READS = 20


class JvmProject:
    def __init__(self, files: Files) -> None:
        self.files = files
        self.paths = [path for path in files.paths if language_of(path) == JVM.id]
        self._units: dict[str, CompilationUnit] = {}

    def unit(self, path: str) -> CompilationUnit:
        if path not in self._units:
            self._units[path] = CompilationUnit(self.files.text(path))
        return self._units[path]

    def files_named(self, name: str) -> list[str]:
        """Return the files named after any class in a dotted name."""
        words = set(re.split(r"[.$]", name))
        return [path for path in self.paths if posixpath.basename(path).partition(".")[0] in words]

    def classes_named(self, name: str, paths: list[str]) -> list[Member]:
        """Return the classes in `paths` that have this name.

        The name may lack its package, or have a module's folder before it.
        """
        wanted = "." + name.replace("$", ".")
        found = []
        for cls in (cls for path in paths for cls in self.unit(path).classes()):
            own = "." + cls.binary_name.replace("$", ".")
            module = wanted.removesuffix(own)
            is_in_module = module != wanted and f"{module}." in f".{cls.unit.text.path}".replace(
                "/", "."
            )
            found += [cls] * (own.endswith(wanted) or is_in_module)
        return [c for c in found if c.binary_name.replace("$", ".") == wanted[1:]] or found

    def package_mates(self, name: str) -> list[str]:
        """Return the package's test files that declare the class, whatever they are named."""
        package = re.sub(r"(?:^|\.)[A-Z].*", "", name)
        last = package.rpartition(".")[2]
        near = [p for p in self.paths if may_hold_tests(p) and posixpath.dirname(p).endswith(last)]
        simple = re.split(r"[.$]", name.removeprefix(package).lstrip("."))[0]
        return list(self.files.mentioning(near, f"class {simple}"))

    def base(self, cls: Member, name: str) -> Member | None:
        unit = cls.unit
        namesakes = unit.classes_by_name.get(re.split(r"[.$]", name)[-1], [])
        inside = (
            c for c in namesakes if f".{c.binary_name}".replace("$", ".").endswith(f".{name}")
        )
        if own := next((c for c in inside if c != cls), None):
            return own
        for full in unit.meanings(name):
            paths = nearest_first(self.files_named(full), unit.text.path)
            for found in (declared for path in paths for declared in self.unit(path).classes()):
                if found.binary_name.replace("$", ".") == full:
                    return found
        return None

    def lineage(self, cls: Member) -> list[Member]:
        """Return the class, then its bases in this project from the nearest."""
        found = [cls]
        for subclass in found:
            bases = (self.base(subclass, name) for name in subclass.bases)
            found += [base for base in bases if base and base not in found]
            if len(found) - 1 > MAX_BASES:
                raise too_many_bases(cls.unit.text.path, cls.name)
        return found

    def foreign_bases(self, cls: Member) -> list[str]:
        return [
            n
            for ancestor in self.lineage(cls)
            for n in ancestor.bases
            if not self.base(ancestor, n)
        ]

    def neighbours(self, cls: Member) -> list[str]:
        """Return the nearest test files that may hold subclasses, within the read limit."""
        paths = nearest_first(self.files.with_tests(JVM.id), cls.unit.text.path)
        return paths[: max(1, self.files.left - _SPARE_READS)]

    def heirs(self, cls: Member, paths: list[str]) -> Iterator[Member]:
        """Yield the direct subclasses of `cls` in its own file and in `paths`."""
        for path in dict.fromkeys([cls.unit.text.path, *paths]):
            if self.files.mentions(path, cls.name):
                for candidate in self.unit(path).classes():
                    named = (
                        name for name in candidate.bases if name.rpartition(".")[2] == cls.name
                    )
                    if any(self.base(candidate, name) == cls for name in named):
                        yield candidate
