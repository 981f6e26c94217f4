"""Add or remove a JUnit skip: `@Disabled`, `@Ignore`, or an assumption if those are too wide."""

import re
from collections.abc import Sequence
from functools import cached_property

from bot.markers.braces import put_first, refold
from bot.markers.jvm.classes import JvmProject
from bot.markers.jvm.imports import JvmImports, unused
from bot.markers.jvm.skips import JvmSkip, annotations_on, assumptions_in, is_running
from bot.markers.jvm.syntax import CompilationUnit, Member, written_name
from bot.markers.reasons import ADDED
from bot.markers.syntax import code_of, parts, refuse_inside_error, span
from bot.markers.text import Splice, Text
from bot.markers.values import (
    WIDER_THAN_ASKED,
    CannotMark,
    Edit,
    Reason,
    Skip,
    Target,
    already_disabled,
    by_hand,
    not_a_test,
)
from bot.model.frameworks import JVM

_JUPITER, _JUNIT4, _KOTLIN = "org.junit.jupiter.api", "org.junit", "kotlin.test"
_SYSTEMS = {"linux": "Linux", "windows": "Windows", "macos": "Mac"}
_WIDTH = 100  # google-java-format's


class JvmTest:
    def __init__(self, project: JvmProject, cls: Member, method: Member) -> None:
        self._project, self._cls, self._method = project, cls, method
        self._unit, self._text = cls.unit, cls.unit.text
        self._is_inherited = method.outer != cls
        self.test, self.path = f"{cls.binary_name}::{method.name}", cls.unit.text.path
        name = (cls if self._is_inherited else method).node.child_by_field_name("name")
        self.line = self._text.line_at((name or cls.node).start_byte)

    def _standing(self) -> list[JvmSkip]:
        method, owner = self._method, self._method.outer or self._cls
        found = list(
            annotations_on(method, f"{owner.binary_name}::{method.name}", self._is_inherited)
        )
        found += assumptions_in(method, self._cls)
        return found + [
            s for c in self._cls.nesting for s in annotations_on(c, c.binary_name, True)
        ]

    def skips(self) -> list[Skip]:
        return [written.skip for written in self._standing()]

    def lift(self, skips: Sequence[Skip]) -> dict[str, bytes]:
        chosen = [written for written in self._standing() if written.skip in skips]
        before = self._method.unit.text
        text = Text(before.path, before.saved(s for written in chosen for s in written.lifting))
        lifted, only_ours = " ".join(written.code for written in chosen), all(s.ours for s in skips)
        imports = unused(CompilationUnit(text), lifted, only_ours)
        return {text.path: text.saved(imports + refold(text))}

    def disable(self, target: Target, reason: str, xfail: bool) -> Edit:
        refuse_inside_error(self._text, self._cls.node)
        method, family, imports = self._method, self._family(), JvmImports(self._unit)
        platform, (has_heirs, notes) = target.platform, self._heirs()
        standing = " ".join(written.code for written in self._standing() if written.skip.ours)
        if platform and re.search(rf'(?:OS\.|"){_SYSTEMS[platform]}', standing, re.IGNORECASE):
            raise already_disabled(self.test)
        # JUnit 4 has no annotation for a platform, and JUnit 5's cannot be repeated.
        names_systems = family == _JUPITER and not method.annotated("DisabledOnOs")
        lacks_platform = bool(platform) and (self._is_inherited or not names_systems)
        lacks_place = self._is_inherited and not self._can_override
        if (has_heirs or lacks_platform or lacks_place) and family != _KOTLIN and self._has_block:
            text = method.unit.text
            splices = [self._assume(family, platform, has_heirs or self._is_inherited, reason)]
        elif lacks_place:
            why = f"subclasses share {method.name}, and {self._cls.name} cannot override it"
            raise by_hand(method.unit.text.path, why)
        else:
            notes += ["Subclasses that inherit this test are skipped too."] * has_heirs
            if lacks_platform:
                platform = None
                notes.append("This test cannot be skipped on one platform, so it is on all.")
            text, lines = self._text, self._annotation(family, imports, platform, reason)
            marker = self._override(imports, lines) if self._is_inherited else self._annotate(lines)
            splices = [*imports.splices(), marker]
        if any(re.search(r"\[.*\]\Z", case) for case in (*target.cases, target.test)):
            notes.insert(0, WIDER_THAN_ASKED)
        return Edit({text.path: text.saved(splices)}, self.test, (), platform, notes=tuple(notes))

    def _family(self) -> str:
        """Return the package of the test's framework: JUnit 5, JUnit 4 or kotlin.test."""
        method, lineage = self._method, self._project.lineage(self._cls)
        is_junit3 = any(b.rpartition(".")[2] == "TestCase" for c in lineage for b in c.bases)
        if is_junit3 and not any(cls.annotated("RunWith") for cls in lineage):
            raise by_hand(self.path, "JUnit 3 runs the tests of a TestCase, and has no skip")
        annotation = method.test_annotation
        hooks = (a for a in method.annotations if re.search("Before|After", written_name(a)))
        if not annotation and (any(hooks) or not method.annotations):
            raise not_a_test(self.test, "it has no @Test")
        meanings = method.unit.meanings(written_name(annotation)) if annotation else []
        # A project's own annotation is recognised by what else its file imports.
        for names in (" ".join(meanings), " ".join(map(code_of, method.unit.imports))):
            if "org.testng" in names:
                message = f"{self.test} is a TestNG test, so edit its skip by hand"
                raise CannotMark(Reason.UNSUPPORTED_LANGUAGE, message)
            for sign, family in (("jupiter", _JUPITER), (_JUNIT4, _JUNIT4), (_KOTLIN, _KOTLIN)):
                if sign in names:
                    return family
        raise by_hand(self.path, "nothing in it shows which JUnit runs the test")

    def _heirs(self) -> tuple[bool, list[str]]:
        """Return whether a subclass runs the same method, and a note if that is not sure."""
        cls, project = self._cls, self._project
        is_open = cls.has("open") if self._unit.is_kotlin else not cls.has("final")
        if not is_open or cls.has("abstract", "interface"):
            return False, []
        paths = project.neighbours(cls)
        for heir in project.heirs(cls, paths):
            if all(method.name != self._method.name for method in heir.methods):
                return True, []
        is_sure = len(paths) == len(project.files.with_tests(JVM.id))
        note = "Only the nearest test files were searched for subclasses that inherit the marker."
        return False, [] if is_sure else [note]

    @property
    def _has_block(self) -> bool:
        body = code_of(self._method.body)
        return bool(re.match(r"\{\}|\{ \S(?:.*\S)? \}\Z|\{ *(?://.*)?\r?\n", body))

    @cached_property
    def _indent(self) -> str:
        members = parts(self._cls.body) if self._is_inherited else [self._method.node]
        starts = [
            member.start_byte for member in members if self._text.starts_a_line(member.start_byte)
        ]
        own = self._text.indent(self._text.line_at(self._cls.node.start_byte))
        return self._text.indent(self._text.line_at(starts[0])) if starts else own + "    "

    @property
    def _step(self) -> str:
        own = self._text.indent(self._text.line_at(self._cls.node.start_byte))
        return self._indent.removeprefix(own) or "    "

    def _annotation(
        self, family: str, imports: JvmImports, platform: str | None, reason: str
    ) -> list[str]:
        if family == _KOTLIN:
            return [f"@{imports.spell(f'{_KOTLIN}.Ignore')} // {reason}"]
        name = imports.spell(
            f"{family}.condition.DisabledOnOs"
            if platform
            else f"{family}.{'Disabled' if family == _JUPITER else 'Ignore'}"
        )
        arguments = [f'"{reason}"']
        if platform:
            system = f"{imports.spell(f'{family}.condition.OS')}.{_SYSTEMS[platform].upper()}"
            first = system if self._unit.is_kotlin else f"value = {system}"
            arguments = [first, f"disabledReason = {arguments[0]}"]
        line = f"@{name}({', '.join(arguments)})"
        if len(self._indent + line) <= _WIDTH:
            return [line]
        if self._unit.is_kotlin:
            return [f"@{name}(", *(f"{self._step}{argument}," for argument in arguments), ")"]
        *firsts, last = (2 * self._step + argument for argument in arguments)
        return [f"@{name}(", *(f"{argument}," for argument in firsts), f"{last})"]

    def _assume(self, family: str, platform: str | None, names_class: bool, reason: str) -> Splice:
        """Insert an `assumeFalse` at the start of the method, wherever that is declared.

        It uses full names, so that it needs no import.
        """
        method, body = self._method, self._method.body or self._method.node
        text, is_kotlin = method.unit.text, method.unit.is_kotlin
        system = f'System.getProperty("os.name").startsWith("{_SYSTEMS.get(platform or "")}")'
        terms = [is_running(self._cls, is_kotlin)] * names_class + [system] * bool(platform)
        call = f"{family}.{'Assumptions' if family == _JUPITER else 'Assume'}.assumeFalse("
        indent = text.indent(text.line_at(method.node.start_byte))
        outer = text.indent(text.line_at((method.outer or method).node.start_byte))
        step, condition = indent.removeprefix(outer) or "    ", " && ".join(terms)
        if is_kotlin or len(f"{indent}{step}{call}{condition});") <= _WIDTH:
            lines = [f"{call}{condition})" + ";" * (not is_kotlin)]
        elif len(f"{indent}{3 * step}{condition});") <= _WIDTH or len(terms) == 1:
            lines = [call, f"\t\t{condition});"]
        else:
            lines = [call, f"\t\t{terms[0]}", f"\t\t\t\t&& {terms[1]});"]
        return put_first(text, span(body), [f"// {reason}", *lines], step)

    def _annotate(self, lines: list[str]) -> Splice:
        start = self._method.node.start_byte
        if self._text.starts_a_line(start):
            new = [self._indent + line for line in lines]
            return self._text.insert_lines(self._text.line_at(start), new)
        if " // " in lines[0]:
            raise by_hand(self.path, f"{self._method.name} does not start a line")
        return Splice(start, start, "".join(line.strip() for line in lines).encode() + b" ")

    @property
    def _can_override(self) -> bool:
        """Return whether the subclass can override the method without importing any type."""
        method, body = self._method, self._cls.body
        is_open = method.has("open", "override") or any(c.has("interface") for c in method.nesting)
        return (
            not method.has("final", "private")
            and method.unit.is_kotlin == self._unit.is_kotlin
            and (is_open or not method.unit.is_kotlin)
            and not method.parameters
            and code_of(method.node, "type") in ("", "void")
            and bool(body and self._text.starts_a_line(body.end_byte - 1))
        )

    def _override(self, imports: JvmImports, annotation: list[str]) -> Splice:
        """Insert an empty override, which never runs, to carry this subclass's marker."""
        name, body = code_of(self._method.node, "name"), self._cls.body or self._cls.node
        header = ["@Override", f"public void {name}() {{"]
        lines = [*annotation, f"@{imports.spell(f'{self._family()}.Test')}"]
        lines += [f"override fun {name}() {{"] if self._unit.is_kotlin else header
        lines += [f"{self._step}// {ADDED}", "}"]
        new = ["", *(self._indent + line for line in lines)]
        return self._text.insert_lines(self._text.line_at(body.end_byte - 1), new)
