"""Find a JUnit test's method from its id, and list a file's tests and skips."""

import re

from bot.markers.files import Files, likeliest_first
from bot.markers.jvm.classes import JvmProject
from bot.markers.jvm.marking import JvmTest
from bot.markers.jvm.skips import JvmSkip, annotations_on, assumptions_in
from bot.markers.jvm.syntax import CompilationUnit, Member, simple_name
from bot.markers.syntax import does_not_parse, lines_of
from bot.markers.text import Text
from bot.markers.values import CannotMark, Definition, Reason, Skip, Target, generated, not_a_test
from bot.model.frameworks import JVM

# Kotlin adds `$module` to the name of an internal method.
_METHOD = re.compile(r"([^()\[\]{}$]+?)(?:\$\w+)?(?:[({](.*?)[)}])? ?(?:\[.*)?", re.DOTALL)
_STANDS_FOR_A_CLASS = ("initializationError", "classMethod", "executionError")


def _read_id(test: str) -> tuple[str, str]:
    """Split a test id into its class ("" if it names none) and the rest."""
    found = re.fullmatch(r"([\w.$-]+)(?:::|#)(.*)|([\w.$-]+)\.([^.(\[]+(?:[(\[].*)?)", test, re.S)
    return (found[1] or found[3], found[2] or found[4] or "") if found else ("", test)


def _methods(project: JvmProject, cls: Member, spellings: list[str]) -> list[Member]:
    """Return the class's methods, inherited too, matching the first spelling that fits any."""
    visible: dict[tuple[str, ...], Member] = {}
    for owner in project.lineage(cls):
        for method in owner.methods:
            visible.setdefault((method.name, *method.parameter_types), method)
    methods = list(visible.values())
    for name in spellings:
        written = _METHOD.fullmatch(name)
        found = [method for method in methods if method.name == name]
        found = found or [method for method in methods if method.display_name == name]
        found = found or [method for method in methods if written and method.name == written[1]]
        found = [method for method in found if method.annotations] or found
        if len(found) > 1 and written and written[2] is not None:
            types = re.findall(r"(?:[\w$]+[.$])*([\w\[\]]+)", written[2].lower())
            found = [m for m in found if [t.lower() for t in m.parameter_types] == types] or found
        if found:
            return found
    # Gradle names a row by its number and values. Its console gives the method too.
    if row := re.fullmatch(r"(?:\[\d+\] |repetition \d+ of ).*?(?:\[([^\[\]]+)\])?", spellings[0]):
        tables = [
            m for m in methods if m.test_annotation and simple_name(m.test_annotation) != "Test"
        ]
        return [table for table in tables if row[1] in (table.name, table.display_name)] or tables
    return []


def _tests(project: JvmProject, classes: list[Member], target: Target) -> list[JvmTest]:
    names = [_read_id(spelling)[1] for spelling in (*target.cases[:1], target.test)]
    tests = [JvmTest(project, cls, m) for cls in classes for m in _methods(project, cls, names)]
    # Of two overloads, the one that we marked.
    marked = [test for test in tests if any(skip.ours for skip in test.skips())]
    return marked if len(classes) == len(marked) == 1 else tests


def _classes(project: JvmProject, container: str, target: Target) -> list[Member]:
    hinted = [path for path in project.files.named(target.file) if path in project.paths]
    return (
        project.classes_named(container, hinted)
        or project.classes_named(container, project.files_named(container))
        or project.classes_named(container, project.package_mates(container))
    )


def _search(project: JvmProject, target: Target, paths: list[str]) -> list[JvmTest]:
    name = re.split(r"[(\[{]", _read_id(target.test)[1])[0]
    units = map(project.unit, project.files.mentioning(likeliest_first(paths, name), name))
    classes = [cls for unit in units for cls in unit.classes()]
    return [
        JvmTest(project, cls, method)
        for cls in classes
        for method in cls.methods
        if name in (method.name, method.display_name) and method.annotations
    ]


def find(files: Files, target: Target) -> list[JvmTest]:
    project, (container, name) = JvmProject(files), _read_id(target.test)
    if name in _STANDS_FOR_A_CLASS or not name:
        raise not_a_test(target.test, "it stands for the set-up of a whole class")
    if not container or name[:1].isupper():
        whole = target.test.replace("::", ".")
        if project.classes_named(whole, project.files_named(whole)):
            raise CannotMark(Reason.AMBIGUOUS, f"{target.test} is a class; name one of its tests")
    if not container:
        return _search(project, target, files.named(target.file) or files.with_tests(JVM.id))
    classes = _classes(project, container, target)
    found = _tests(project, classes, target)
    for unit in () if found else map(project.unit, project.files_named(container)):
        if unit.root.has_error:
            raise does_not_parse(unit.text, unit.root)
    for cls in () if found else classes:
        if bases := project.foreign_bases(cls):
            raise generated(target.test, f"it may come from {bases[0]}, outside the project")
        annotations = (a for ancestor in project.lineage(cls) for a in ancestor.annotations)
        if not re.fullmatch(r"\w+(?:[(\[{].*)?", name) or any(
            simple_name(annotation) in ("RunWith", "DisplayNameGeneration")
            for annotation in annotations
        ):
            raise generated(target.test, f"no method of {cls.name} has that name or display name")
    return found


def elsewhere(files: Files, target: Target) -> list[JvmTest]:
    project, (container, _) = JvmProject(files), _read_id(target.test)
    simple = container.rpartition(".")[2]
    if moved := _tests(project, project.classes_named(simple, project.files_named(simple)), target):
        return moved
    if namesakes := _search(project, target, files.with_tests(JVM.id)):
        message = f"{target.test} is gone, but may now be {namesakes[0].test}"
        raise CannotMark(Reason.AMBIGUOUS, message, [namesake.test for namesake in namesakes])
    package = "/".join(container.split(".")[-3:-1])
    if container and any(f"/{package}/".replace("//", "/") in path for path in project.paths):
        return []
    raise CannotMark(Reason.NOT_FOUND, f"nothing shows that {target.test} was a test written here")


def tests_in(files: Files, paths: list[str]) -> list[str]:
    """Return the ids of the tests that these files' classes run, inherited ones too."""
    project = JvmProject(files)
    classes = (cls for path in paths for cls in project.unit(path).classes())
    tests = (
        f"{cls.binary_name}::{method.name}"
        for cls in classes
        if not cls.has("abstract", "interface")
        for owner in project.lineage(cls)
        for method in owner.methods
        if method.test_annotation
    )
    return list(dict.fromkeys(tests))


def survey(text: Text) -> list[Skip]:
    found: list[JvmSkip] = []
    for cls in CompilationUnit(text).classes():
        found += annotations_on(cls, cls.binary_name, shared=True)
        for method in cls.methods:
            if method.test_annotation:
                found += annotations_on(method, f"{cls.binary_name}::{method.name}")
                found += assumptions_in(method, cls)
    return [written.skip for written in found]


def definitions(files: Files, text: Text) -> list[Definition]:
    """Return the file's tests.

    An abstract class's tests are left out: they run under the names of its heirs.
    """
    return [
        Definition(f"{cls.binary_name}::{method.name}", "maven", *lines_of(text, method.node))
        for cls in CompilationUnit(text).classes()
        if not cls.has("abstract", "interface")
        for method in cls.methods
        if method.test_annotation
    ]
