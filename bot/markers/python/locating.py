"""Find a Python test's definition from its id, and list a file's tests and skips."""

import ast
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from bot.markers.files import Files
from bot.markers.python import expanding, marks
from bot.markers.python.collecting import definitions_in
from bot.markers.python.lifting import lift
from bot.markers.python.marking import Marking
from bot.markers.python.module import Function, Module, statements
from bot.markers.python.place import SourcePlace
from bot.markers.python.project import Class, PythonProject, is_standard, star_imports
from bot.markers.text import Text
from bot.markers.values import (
    WIDER_THAN_ASKED,
    CannotMark,
    Definition,
    Edit,
    Reason,
    Skip,
    Target,
    ambiguous,
    generated,
    not_a_test,
)
from bot.model.names import without_case, without_group

_MAKES_TESTS = re.compile(
    rb"(?<![.\w])(?:setattr|exec|globals|locals|vars)\(|metaclass|load_tests|scenarios"
)
_SETS_UP = re.compile(
    r"(?i)(?:async)?(?:set_?up|tear_?down)_?(?:class|module|method|function|testdata)?"
)


class PythonTest:
    def __init__(self, place: SourcePlace) -> None:
        self._place = place
        self.test, self.path, self.line = place.test, place.module.path, place.line

    def skips(self) -> list[Skip]:
        return [mark.skip for mark in self._place.marks]

    def disable(self, target: Target, reason: str, xfail: bool) -> Edit:
        place = self._place
        decorators = map(place.defined_in.dotted, place.function.decorator_list)
        if _SETS_UP.fullmatch(place.names[-1]) or any(d.endswith(".fixture") for d in decorators):
            raise not_a_test(self.test, "it sets up or cleans up for other tests")
        if place.is_expanded and (place.inherited or place.imported):
            raise generated(self.test, f"a decorator in {place.defined_in.path} makes it")
        target = replace(target, cases=[*map(without_group, target.cases)])
        edit = Marking(place, target, reason, xfail).edit()
        if place.is_one_of_many and WIDER_THAN_ASKED not in edit.notes:
            return replace(edit, notes=(WIDER_THAN_ASKED, *edit.notes))
        return edit

    def lift(self, skips: Sequence[Skip]) -> dict[str, bytes]:
        chosen = [mark for mark in self._place.marks if mark.skip in skips]
        return {self.path: lift(self._place, chosen)}


def find(files: Files, target: Target) -> list[PythonTest]:
    return [PythonTest(place) for place in places_of(files, target)]


def places_of(files: Files, target: Target) -> list[SourcePlace]:
    project = PythonProject(files)
    homes, names = _read_id(project, target)
    if homes is None:
        return _search(project, target, names)
    if len(homes) > 1:
        hinted = set(homes) & set(files.named(target.file))
        homes = sorted(hinted) or list(files.mentioning(homes, names[0])) or homes
    modules = [project.module(path) for path in homes]
    places = [place for module in modules if (place := _place(project, module, names))]
    for module in () if places else modules:
        if why := _why_generated(project, module, names):
            raise generated(target.test, why)
    return places


def _read_id(project: PythonProject, target: Target) -> tuple[list[str] | None, tuple[str, ...]]:
    """Return the files that an id names (None if it names none), and the names inside them."""
    test = without_case(without_group(target.test))
    if printed := re.fullmatch(r"(\w+) \(([\w.]+)\)", test):  # as unittest prints it
        test = f"{printed[2].removesuffix('.' + printed[1])}.{printed[1]}"
    if written := re.fullmatch(r"(.+?\.py)::?(.+)", test, re.DOTALL):
        return project.files.named(written[1]), _names(written[2])
    parts = _names(test)
    for cut in range(len(parts) - 1, 0, -1):
        if homes := project.paths_of(".".join(parts[:cut])):
            if len(parts) - cut > 1 and parts[cut].islower() and homes[0].endswith("__init__.py"):
                break  # the package is there, but not the module
            return homes, parts[cut:]
    cut = len(parts) - 1
    while cut and parts[cut - 1].lstrip("_")[:1].isupper():
        cut -= 1
    if cut and parts[0] != "__main__":
        return [p for p in project.files.named(target.file) if p.endswith(".py")], parts[cut:]
    return None, parts[cut:]


def _names(written: str) -> tuple[str, ...]:
    return tuple(part for part in re.split(r"::|\.", written) if part not in ("", "()")) or ("",)


def _place(project: PythonProject, module: Module, names: tuple[str, ...]) -> SourcePlace | None:
    asked, names = names, (expanding.origin(module, None, names[0]), *names[1:])
    _refuse_variants(module, None, names[0])
    top = project.lookup(module, names[0])
    if top is None:
        return None
    home, node = top
    cls = owner = None
    for name in names[1:]:
        if not isinstance(node, ast.ClassDef):
            return None
        cls = Class(home, node)
        if name == names[-1] and project.owner(cls, name) is None:
            name = expanding.origin(home, node, name)
            names = (*names[:-1], name)
        if (owner := project.owner(cls, name)) is None:
            return None
        _refuse_variants(owner.module, owner.node, name)
        home, node = owner.module, owner.module.bindings(owner.node)[name][-1]
    if isinstance(node, ast.Assign | ast.AnnAssign) and not isinstance(node.value, ast.Constant):
        raise generated("::".join(names), f"{home.path}:{node.lineno} assigns it")
    return (
        SourcePlace(project, module, names, cls, owner, home, node, names != asked)
        if isinstance(node, Function)
        else None
    )


def _refuse_variants(module: Module, owner: ast.ClassDef | None, name: str) -> None:
    """Raise if a name has several definitions and the last one is conditional."""
    bound = module.bindings(owner).get(name, [])
    defined = [node for node in bound if isinstance(node, Function | ast.ClassDef)]
    if len(defined) > 1 and bound[-1] not in (owner or module.tree).body:
        raise ambiguous(name, [f"{module.path}:{node.lineno}" for node in defined])


def _why_generated(project: PythonProject, module: Module, names: tuple[str, ...]) -> str | None:
    """Return why a test that is not written in its file may exist all the same."""
    if "test" not in names[-1].lower() and module.path not in project.files.with_tests("python"):
        return "it may be a doctest, or come from a plugin"
    top = project.lookup(module, names[0])
    if top is None and names[0] in module.bindings():
        return "it is imported from outside the project"
    if top is None:
        for star in star_imports(module):
            if not is_standard(star) and not project.imported_by(module, star):
                return f"it may come from {star}"
        return _why_scope_generates(module, None, names[0])
    if not isinstance(top.node, ast.ClassDef):
        return f"{top.module.path}:{top.node.lineno} makes it" if len(names) > 1 else None
    cls = Class(top.module, top.node)
    if len(names) == 1:
        raise CannotMark(Reason.AMBIGUOUS, f"{names[0]} is a class; name one of its tests")
    for base in project.foreign_bases(cls):
        if not is_standard(base) and not base.endswith(".TestCase"):
            return f"it may be inherited from {base or 'a computed base'}, outside the project"
    scopes = (_why_scope_generates(*ancestor, names[1]) for ancestor in project.lineage(cls))
    return next(filter(None, scopes), None)


def _why_scope_generates(module: Module, owner: ast.ClassDef | None, name: str) -> str | None:
    for stem, (*_, node) in module.bindings(owner).items():
        if name.startswith(stem) and isinstance(node, Function | ast.ClassDef):
            used_again = len(re.findall(rb"\b%s\b" % stem.encode(), module.text.data)) > 1
            if _has_strange_decorator(module, node) or (
                isinstance(node, ast.ClassDef) and used_again
            ):
                return f"it seems to be generated from {stem}"
    if owner and _has_strange_decorator(module, owner):
        return f"a decorator of {owner.name} may generate it"
    handed_on = owner and re.search(
        rb"(?m)^(?!class )[\w.]+\(.*\b%(n)s\b|^\s*%(n)s\.\w+ = " % {b"n": owner.name.encode()},
        module.text.data,
    )
    if handed_on or _MAKES_TESTS.search(module.text.data):
        return f"{module.path} may generate it as it runs"
    return None


def _has_strange_decorator(module: Module, node: Function | ast.ClassDef) -> bool:
    return not all(is_standard(module.dotted(decorator)) for decorator in node.decorator_list)


def _search(project: PythonProject, target: Target, names: tuple[str, ...]) -> list[SourcePlace]:
    """Search the test files for a name that a person typed, with or without its class."""
    files = project.files
    if "test" not in names[-1].lower() and not (target.framework or target.file):
        return []
    paths = files.named(target.file) or files.with_tests("python")
    modules = map(project.module, files.mentioning(paths, names[0]))
    places = [place for module in modules for place in _written_in(project, module, names)]
    if len(names) > 1:
        return places
    for place in places:  # grows as heirs are found
        for heir in project.heirs(place.cls) if place.cls else ():
            if not any(other.cls == heir for other in places):
                inherited = _place(project, heir.module, (heir.node.name, *names))
                places += [inherited] if inherited else []
    return [place for place in places if _is_collected(place)] or places


def _written_in(
    project: PythonProject, module: Module, names: tuple[str, ...]
) -> Iterator[SourcePlace]:
    for chain in ((), *module.classes()):
        bound = module.bindings(chain[-1] if chain else None).get(names[0], [])
        if any(not isinstance(node, ast.Import | ast.ImportFrom) for node in bound) and (
            place := _place(project, module, (*(node.name for node in chain), *names))
        ):
            yield place


def _is_collected(place: SourcePlace) -> bool:
    cls = place.cls
    return not cls or cls.node.name.startswith("Test") or place.project.is_test_case(cls)


def elsewhere(files: Files, target: Target) -> list[PythonTest]:
    project = PythonProject(files)
    homes, names = _read_id(project, target)
    try:
        paths = files.with_tests("python")
        paths = sorted({*files.mentioning(paths, names[-1]), *files.mentioning(paths, names[0])})
        modules = [project.module(path) for path in paths]
        if moved := [place for module in modules for place in _written_in(project, module, names)]:
            # A crash dump names a method without its class, so its own file comes first.
            at_home = [place for place in moved if place.collected_in.path in (homes or ())]
            return [PythonTest(place) for place in at_home or moved]
        if namesakes := [p for module in modules for p in _written_in(project, module, names[-1:])]:
            message = f"{target.test} is gone, but may now be {namesakes[0].test}"
            raise CannotMark(Reason.AMBIGUOUS, message, [place.test for place in namesakes])
    except CannotMark:
        if homes or _folder_is_there(project, target, names):
            raise
    else:
        if re.fullmatch(r"(?i)test\w*", names[-1]) and (
            homes or _folder_is_there(project, target, names)
        ):
            return []
    raise CannotMark(Reason.NOT_FOUND, f"nothing shows that {target.test} was a test written here")


def _folder_is_there(project: PythonProject, target: Target, names: tuple[str, ...]) -> bool:
    """Return whether the test's folder is in the project.

    If not, the test may be in a submodule or an installed package.
    """
    parts = _names(re.sub(r"\.py::?", "::", without_case(target.test)).replace("/", "."))
    folder = "/".join(parts[: -len(names) - 1])
    folders = {"/" + posixpath.dirname(path) for path in project.files.with_tests("python")}
    return len(parts) > len(names) and any(
        candidate.endswith("/" + folder) for candidate in folders
    )


def survey(text: Text) -> list[Skip]:
    module = Module(text)
    found = list(marks.on_names(module))
    for chain in ((), *module.classes()):
        owner = chain[-1] if chain else None
        scope = "::".join([text.path, *(node.name for node in chain)])
        found += marks.on_scope(module, owner, scope)
        for node in statements((owner or module.tree).body):
            if isinstance(node, Function) and node.name.lower().startswith("test"):
                found += marks.on_function(module, node, f"{scope}::{node.name}")
    return [mark.skip for mark in found]


def definitions(files: Files, text: Text) -> list[Definition]:
    return definitions_in(files, text)
