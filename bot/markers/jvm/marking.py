"""`@Disabled` and `@Ignore`, or an assumption where an annotation would say too much."""

import re
from collections.abc import Sequence
from functools import cached_property

from bot.markers.braces import put_first, refold
from bot.markers.jvm.classes import JvmProject
from bot.markers.jvm.imports import JvmImports, unused
from bot.markers.jvm.skips import JvmSkip, skips_on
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
_NEEDS_NO_IMPORT = re.compile(
    r"(?i)(?:string|object|any|int(?:eger)?|long|short|byte|double|float|boolean|char)(?:\[\])*"
)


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
        defined = f"{owner.binary_name}::{method.name}"
        found = list(skips_on(method, defined, shared=self._is_inherited))
        return found + [s for c in self._cls.nesting for s in skips_on(c, c.binary_name, True)]

    def skips(self) -> list[Skip]:
        return [one.skip for one in self._standing()]

    def lift(self, skips: Sequence[Skip]) -> dict[str, bytes]:
        chosen = [one for one in self._standing() if one.skip in skips]
        text = Text(self.path, self._text.saved(s for one in chosen for s in one.lifting))
        lifted, only_ours = " ".join(one.code for one in chosen), all(s.ours for s in skips)
        imports = unused(CompilationUnit(text), lifted, only_ours)
        return {self.path: text.saved(imports + refold(text))}

    def disable(self, target: Target, reason: str, xfail: bool) -> Edit:
        refuse_inside_error(self._text, self._cls.node)
        family, imports = self._family(), JvmImports(self._unit)
        platform, (has_heirs, notes) = target.platform, self._heirs()
        standing = " ".join(one.code for one in self._standing() if one.skip.ours)
        if platform and re.search(rf'(?:OS\.|"){_SYSTEMS[platform]}', standing, re.IGNORECASE):
            raise already_disabled(self.test)
        # JUnit 4 has no annotation for a platform, and JUnit 5's cannot be repeated.
        annotates = family == _JUPITER and not self._method.annotated("DisabledOnOs")
        can_assume = family != _KOTLIN and (self._is_inherited or self._has_block)
        assumption, annotation = [], []
        if can_assume and (has_heirs or (platform and not annotates)):
            assumption = [f"// {reason}", self._assumption(family, platform, has_heirs)]
        else:
            if has_heirs:
                notes.append("Subclasses that inherit this test are skipped too.")
            if platform and not annotates:
                platform = None
                notes.append("This test cannot be skipped on one platform, so it is on all.")
            annotation = self._annotation(family, imports, platform, reason)
        if self._is_inherited:
            splices = [self._override(imports, annotation, assumption)]
        elif assumption and self._method.body:
            splices = [put_first(self._text, span(self._method.body), assumption, self._step)]
        else:
            splices = [self._annotate(annotation)]
        if any(re.search(r"\[.*\]\Z", case) for case in (*target.cases, target.test)):
            notes.insert(0, WIDER_THAN_ASKED)
        files = {self.path: self._text.saved(imports.splices() + splices)}
        return Edit(files, self.test, (), platform, notes=tuple(notes))

    def _family(self) -> str:
        """The package of the annotation that skips it."""
        method, lineage = self._method, self._project.lineage(self._cls)
        is_junit3 = any(b.rpartition(".")[2] == "TestCase" for c in lineage for b in c.bases)
        if is_junit3 and not any(cls.annotated("RunWith") for cls in lineage):
            raise by_hand(self.path, "JUnit 3 runs the tests of a TestCase, and has no skip")
        annotation = method.test_annotation
        hooks = (a for a in method.annotations if re.search("Before|After", written_name(a)))
        if not annotation and (any(hooks) or not method.annotations):
            raise not_a_test(self.test, "it has no @Test")
        meanings = method.unit.meanings(written_name(annotation)) if annotation else []
        # A project's own annotation is told by what else its file imports.
        for names in (" ".join(meanings), " ".join(map(code_of, method.unit.imports))):
            if "org.testng" in names:
                message = f"{self.test} is a TestNG test, so edit its skip by hand"
                raise CannotMark(Reason.UNSUPPORTED_LANGUAGE, message)
            for sign, family in (("jupiter", _JUPITER), (_JUNIT4, _JUNIT4), (_KOTLIN, _KOTLIN)):
                if sign in names:
                    return family
        raise by_hand(self.path, "nothing in it shows which JUnit runs the test")

    def _heirs(self) -> tuple[bool, list[str]]:
        """Whether a subclass runs the same method, and a note if that is not sure."""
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
        starts = [one.start_byte for one in members if self._text.starts_a_line(one.start_byte)]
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
            return [f"@{name}(", *(f"{self._step}{one}," for one in arguments), ")"]
        *firsts, last = (2 * self._step + one for one in arguments)
        return [f"@{name}(", *(f"{one}," for one in firsts), f"{last})"]

    def _assumption(self, family: str, platform: str | None, has_heirs: bool) -> str:
        is_kotlin, name = self._unit.is_kotlin, self._cls.name
        own = f"javaClass == {name}::class.java" if is_kotlin else f"getClass() == {name}.class"
        system = f'System.getProperty("os.name").startsWith("{_SYSTEMS.get(platform or "")}")'
        condition = " && ".join([own] * has_heirs + [system] * bool(platform))
        call = f"{family}.{'Assumptions' if family == _JUPITER else 'Assume'}.assumeFalse("
        if is_kotlin:
            return f"{call}{condition})"
        fits = len(f"{self._indent}{self._step}{call}{condition});") <= _WIDTH
        return f"{call}{condition});" if fits else f"{call}\n\t\t{condition});"

    def _annotate(self, lines: list[str]) -> Splice:
        start = self._method.node.start_byte
        if self._text.starts_a_line(start):
            new = [self._indent + line for line in lines]
            return self._text.insert_lines(self._text.line_at(start), new)
        if " // " in lines[0]:
            raise by_hand(self.path, f"{self._method.name} does not start a line")
        return Splice(start, start, "".join(line.strip() for line in lines).encode() + b" ")

    def _override(
        self, imports: JvmImports, annotation: list[str], assumption: list[str]
    ) -> Splice:
        """A method that only hands on to the inherited one, to carry this subclass's marker."""
        method, body, is_kotlin = self._method, self._cls.body, self._unit.is_kotlin
        name, where = code_of(method.node, "name"), method.unit.text.path
        is_open = method.has("open", "override") or bool(
            method.outer and method.outer.has("interface")
        )
        if method.has("final", "private") or (method.unit.is_kotlin and not is_open):
            raise by_hand(where, f"subclasses share {name}, and cannot override it")
        if not body or not self._text.starts_a_line(body.end_byte - 1):
            raise by_hand(self.path, f"the body of {self._cls.name} needs lines of its own")
        written = method.test_annotation
        is_plain = written and written_name(written).rpartition(".")[2] == "Test"
        if method.unit.is_kotlin != is_kotlin or not written or not self._returns_nothing:
            raise by_hand(self.path, f"it inherits {name} from {where}, and cannot override it")
        types = method.parameter_types
        # A disabled override never runs. One that does needs all that the original declares.
        runs = bool(assumption) or "OnOs" in annotation[0]
        is_bare = is_plain and len(method.annotations) == 1 and "(" not in code_of(written)
        if not all(map(_NEEDS_NO_IMPORT.fullmatch, types)) or (runs and (types or not is_bare)):
            raise by_hand(self.path, f"an override of {name} would need its set-up from {where}")
        family = self._family()
        declared = ", ".join(
            code_of(one) if is_kotlin else f"{kind} {code_of(one, 'name')}"
            for kind, one in zip(types, method.parameters, strict=True)
        )
        if is_kotlin:
            header, call = [f"override fun {name}({declared}) {{"], f"super.{name}()"
        else:
            thrown = [code_of(one) for t in parts(method.node, "throws") for one in parts(t)]
            meant = (method.unit.meanings(one) for one in thrown)
            full = [
                m[0] if m[0] in self._imported_by(method) else t
                for m, t in zip(meant, thrown, strict=True)
            ]
            throws = f" throws {', '.join(full)}" if runs and thrown else ""
            header = ["@Override", f"public void {name}({declared}){throws} {{"]
            call = f"super.{name}();"
        statements = [f"// {ADDED}", *assumption, *[call] * runs]
        inside = [
            self._step + one.replace("\t", self._step) for one in "\n".join(statements).split("\n")
        ]
        lines = [*annotation, f"@{imports.spell(f'{family}.Test')}", *header, *inside, "}"]
        new = ["", *(self._indent + line for line in lines)]
        return self._text.insert_lines(self._text.line_at(body.end_byte - 1), new)

    @property
    def _returns_nothing(self) -> bool:
        return code_of(self._method.node, "type") in ("", "void")

    @staticmethod
    def _imported_by(method: Member) -> str:
        return " ".join(map(code_of, method.unit.imports))
