"""Add the narrowest possible skip to a JavaScript or TypeScript test, or remove one."""

import json
import re
from collections.abc import Sequence
from functools import cached_property

from tree_sitter import Node

from bot.markers.braces import put_first, refold
from bot.markers.files import Files
from bot.markers.javascript.declarations import Script, names_bound_in
from bot.markers.javascript.projects import (
    marker_style,
    may_run_in_a_browser,
    runners_of,
    uses_prettier,
)
from bot.markers.javascript.skips import DIRECTIVE, KEEP_FORMAT, holder_of, our_comment, skips_on
from bot.markers.javascript.titles import Named, has_words, is_computed
from bot.markers.reasons import ADDED
from bot.markers.syntax import ancestors, code_of, parts, refuse_inside_error, span, walk
from bot.markers.text import Splice, Text
from bot.markers.values import (
    WIDER_THAN_ASKED,
    Edit,
    Skip,
    Target,
    already_disabled,
    by_hand,
    generated,
)

_PLATFORMS = {"linux": "linux", "windows": "win32", "macos": "darwin"}
HAVE_HOOKS = ("vitest", "mocha", "cypress")  # in which a hook can skip a test by its name
IN_A_BROWSER = "It may run in a browser, which cannot tell the platform, so it is skipped on all."
_RUN_IN_BROWSERS = ("jasmine", "mocha", "vitest", "jest")
_WIDTH = 80  # Prettier's default
_OUR_IMPORT = re.compile(rb"(?m)^import \{ beforeEach \} from .vitest.;? // " + ADDED.encode())


class ScriptTest:
    def __init__(self, files: Files, script: Script, named: Named, framework: str) -> None:
        self._files, self._script, self._text = files, script, script.text
        self._named, self._test, self._framework = named, named.declaration, framework
        self.path, self.line = script.text.path, script.text.line_at(self._test.call.start_byte)
        self.test = f"{self.path}::{named.name}"
        self.is_spelt_out = not is_computed(self._test)
        self.has_words = has_words(self._test)

    def skips(self) -> list[Skip]:
        return [written.skip for written in skips_on(self._script, self._named)]

    def lift(self, skips: Sequence[Skip]) -> dict[str, bytes]:
        chosen = [
            written for written in skips_on(self._script, self._named) if written.skip in skips
        ]
        if not all(written.lifting for written in chosen):
            raise by_hand(self.path, "the skip is among the test's options")
        text = Text(self.path, self._text.saved(s for written in chosen for s in written.lifting))
        splices = refold(text)
        if (added := _OUR_IMPORT.search(text.data)) and text.data.count(b"beforeEach") == 1:
            splices.append(text.delete_lines(*[text.line_at(added.start())] * 2))
        return {self.path: text.saved(splices)}

    def disable(self, target: Target, reason: str, xfail: bool) -> Edit:
        test, named = self._test, self._named
        refuse_inside_error(self._text, test.call)
        if test.is_wrapped:
            raise generated(self.test, f"the project's own {code_of(test.callee.base)} declares it")
        if test.callee.has("only") or code_of(test.callee.base) == "fit":
            raise by_hand(self.path, "the test is focused, so a skip would let all others run")
        if not (framework := marker_style(runners_of(self._files, self._script, target))):
            raise by_hand(self.path, "nothing shows which runner it is for, and their skips differ")
        self._framework = framework  # finding the test could make do with a guess
        terms, cases, is_exact, platform = [], [], True, target.platform
        if framework in _RUN_IN_BROWSERS and may_run_in_a_browser(self._files, self.path):
            platform = None
        if platform:
            system = "Cypress" if framework == "cypress" else "process"
            terms.append(f"{system}.platform === {self._string(_PLATFORMS[platform])}")
        if framework == "playwright":
            projects = self._projects(target)
            cases = [f"{self.test}[{project}]" for project in projects]
            splices = self._in_body(reason, terms, projects)
        elif named.is_one_of_many and framework in HAVE_HOOKS:
            splices = self._hook(reason, terms)
        elif framework == "node" and "<anonymous>" in named.titles:
            raise generated(self.test, "it has no title to tell it by")
        elif named.callers:
            raise generated(self.test, "a function declares it for each group that calls it")
        else:
            row = self._row() if named.varying else None
            is_exact = bool(row) or not named.varying
            mark = self._in_options if test.is_subtest else self._on_callee
            splices = mark(reason, [*terms, *filter(None, [row])])
        files = {self.path: self._text.saved(splices)}
        notes = [WIDER_THAN_ASKED] * (not is_exact) + [IN_A_BROWSER] * (platform != target.platform)
        return Edit(files, self.test, tuple(cases), platform, notes=tuple(notes))

    def _projects(self, target: Target) -> list[str]:
        found = [re.search(r"\[([^\[\]]+)\]\Z", case) for case in target.cases]
        projects = [match[1] for match in found if match and not self.test.endswith(match[0])]
        return sorted(set(projects)) if len(projects) == len(found) else []

    def _on_callee(self, reason: str, terms: list[str]) -> list[Splice]:
        text, call, callee = self._text, self._test.call, self._test.callee
        condition, at = " && ".join(terms), callee.stem_end
        self._refuse_twice(condition)
        if callee.choice or our_comment(text, call):
            raise by_hand(self.path, f"the test at line {self.line} has a conditional skip already")
        stem = text.between(call.start_byte, at)
        # Jasmine has no `it.skip`.
        skipped = f"x{stem}" if self._framework == "jasmine" else f"{stem}.skip"
        if self._framework == "jasmine" and (
            stem != "it" or self._script.imports_its_test_function
        ):
            raise by_hand(self.path, f"Jasmine has no skipped form of {stem}")
        if not terms:
            change = Splice(call.start_byte, at, skipped.encode())
        elif self._framework == "vitest":
            change = Splice(at, at, f".skipIf({condition})".encode())
        else:
            choice = f"{';' * self._needs_semicolon}({condition} ? {skipped} : {stem})"
            change = Splice(call.start_byte, at, choice.encode())
        if not text.starts_a_line(call.start_byte):
            return [Splice(call.start_byte, call.start_byte, f"/* {reason} */ ".encode()), change]
        width = len(text.line(self.line)) + len(skipped) - len(stem)
        is_long = width > _WIDTH and not self._stays_on_its_line
        return [self._above(call, self._comments(reason, bool(terms) or is_long)), change]

    def _in_options(self, reason: str, terms: list[str]) -> list[Splice]:
        """Mark a subtest of node:test, which has no `t.test.skip`."""
        test, condition = self._test, " && ".join(terms)
        self._refuse_twice(condition)
        _, after_title, *rest = test.arguments
        option = f"skip: {' && '.join([*terms, self._string(reason)])}"
        others = parts(after_title) if after_title.type == "object" else []
        if rest and (not others or re.search(r"\bskip\b|\.\.\.", code_of(after_title))):
            raise by_hand(self.path, f"the options at line {self.line} may hold a skip already")
        at = others[0].start_byte if rest else after_title.start_byte
        change = Splice(at, at, (f"{option}, " if rest else f"{{ {option} }}, ").encode())
        before = self._text.between(self._text.start_of(self.line), test.call.start_byte).strip()
        if before not in ("", "await") or not uses_prettier(self._files, self.path):
            return [change]
        indent = self._text.indent(self.line)
        return [
            self._text.insert_lines(self.line, [f"{indent}// {ADDED}", indent + KEEP_FORMAT]),
            change,
        ]

    def _row(self) -> str | None:
        """Return a condition on the title expressions that selects this one test, or None.

        It is for a runner that cannot skip a test at run time.
        """
        varying, levels = self._named.varying, self._test.levels
        if any(level.is_table for level in levels):
            return None
        chosen = levels[varying[0] : varying[-1] + 1]
        for level in chosen:
            used = {code_of(node) for node in walk(level.title) if node.type == "identifier"}
            inside = [n for n in ancestors(self._test.call) if n.start_byte > level.call.start_byte]
            changes = re.search(r"\+\+|--|[^=!<>]=[^=>]|\n", _without_words(level.title))
            if changes or any(used & names_bound_in(scope) for scope in inside):
                return None
        titles = [code_of(level.title) for level in chosen]
        separator = self._named.separator
        wanted = self._string(separator.join(self._named.titles[varying[0] : varying[-1] + 1]))
        if len(chosen) > 1:
            return f"[{', '.join(titles)}].join({self._string(separator)}) === {wanted}"
        is_string = chosen[0].title.type == "template_string"
        return f"{titles[0] if is_string else f'String({titles[0]})'} === {wanted}"

    def _in_body(self, reason: str, terms: list[str], projects: list[str]) -> list[Splice]:
        test, named, base = self._test, self._named, code_of(self._test.callee.base)
        if named.callers or named.varying not in ([], [len(named.titles) - 1]):
            path = f"{base}.info().titlePath.slice(1).join({self._string(named.separator)})"
            terms = [*terms, f"{path} === {self._string(named.name)}"]
        elif named.varying:
            terms = [*terms, f"{base}.info().title === {self._string(named.titles[-1])}"]
        if either := [f"{base}.info().project.name === {self._string(p)}" for p in projects]:
            joined = " || ".join(either)
            terms = [*terms, f"({joined})" if terms and len(either) > 1 else joined]
        if not terms and not test.callee.modifiers and not test.callee.choice:
            return self._on_callee(reason, [])
        condition = " && ".join(terms)
        self._refuse_twice(condition)
        body = test.body
        if not body or not re.match(r"\{\s*\}|\{ .* \}\Z|\{ *(?://.*)?\r?\n", code_of(body)):
            raise by_hand(self.path, f"the test at line {self.line} has no block to skip in")
        statement = f"{base}.skip({condition}){self._end}"
        is_long = len(self._text.indent(self.line) + statement) + 4 > _WIDTH
        lines = [*self._comments(reason, is_long), statement]
        return [put_first(self._text, span(body), lines, self._step, bare_brace=True)]

    def _hook(self, reason: str, terms: list[str]) -> list[Splice]:
        named, statement = self._named, holder_of(self._test)[1]
        if self._framework != "vitest":
            terms = [*terms, f"this.currentTest.fullTitle() === {self._string(named.name)}"]
            opening, skip = "beforeEach(function () {", "this.skip()"
        else:
            outside = [title for caller in named.callers for title in caller.split(named.separator)]
            first = 0 if outside else max(0, min(named.varying[0], len(named.titles) - 2))
            titles = [*outside, *named.titles][first:]
            terms = terms + [
                f"task{'.suite?' * depth}.name === {self._string(title)}"
                for depth, title in enumerate(reversed(titles))
            ]
            opening, skip = "beforeEach(({ task, skip }) => {", "skip()"
        condition, end = " && ".join(terms), self._end
        self._refuse_twice(condition)
        starts = self._text.data[: statement.start_byte].rstrip(b";")
        if not self._text.starts_a_line(len(starts)):
            raise by_hand(self.path, f"the test at line {self.line} shares a line with its group")
        hook = [opening, f"{self._step}if ({condition}) {skip}{end}", f"}}){end}", ""]
        marker = self._above(statement, [*self._comments(reason, True), *hook], over_comments=True)
        return [*self._import_hook(), marker]

    def _import_hook(self) -> list[Splice]:
        imports = parts(self._script.root, "import_statement")
        own = [statement for statement in imports if code_of(statement, "source")[1:-1] == "vitest"]
        if not own or any(
            re.search(r"\bbeforeEach\b(?! as)", code_of(statement)) for statement in imports
        ):
            return []
        line = f"import {{ beforeEach }} from {code_of(own[0], 'source')}{self._end} // {ADDED}"
        return [self._text.insert_lines(self._text.line_at(own[0].end_byte - 1) + 1, [line])]

    def _refuse_twice(self, condition: str) -> None:
        standing = skips_on(self._script, self._named)
        if condition and any(condition in written.code for written in standing):
            raise already_disabled(self.test)

    def _above(self, node: Node, lines: list[str], over_comments: bool = False) -> Splice:
        text = self._text
        line = text.line_at(node.start_byte)
        indent = text.indent(line)
        while DIRECTIVE.match(above := text.line(line - 1)) or (
            over_comments and above.lstrip().startswith("//")
        ):
            line -= 1
        return text.insert_lines(line, [indent + code if code else "" for code in lines])

    def _comments(self, reason: str, may_be_rewrapped: bool) -> list[str]:
        keeps = may_be_rewrapped and uses_prettier(self._files, self.path)
        return [*[KEEP_FORMAT] * keeps, f"// {reason}"]

    @property
    def _stays_on_its_line(self) -> bool:
        """Return whether Prettier will keep the test's opening on one line.

        Prettier never breaks `it.skip("title", () => {`, however long it is.
        """
        test, arguments = self._test, self._test.arguments
        is_plain = code_of(test.call, "function") in ("it", "test") and "string" in test.title.type
        parameters = parts(arguments[1].child_by_field_name("parameters"))
        rest = [argument.type for argument in arguments[2:]]
        is_usual = bool(test.body) and rest in ([], ["number"]) and len(parameters) <= 1
        return is_plain and is_usual

    @property
    def _needs_semicolon(self) -> bool:
        """Return whether the test's statement needs a `;` before it once it starts with `(`."""
        call = self._test.call
        starting = (node for node in ancestors(call) if node.start_byte == call.start_byte)
        statement = next((n for n in starting if n.type == "expression_statement"), None)
        block = statement.parent if statement else None
        if not statement or not block or block.type not in ("program", "statement_block"):
            return False
        earlier = [sibling for sibling in parts(block) if sibling.end_byte <= statement.start_byte][
            -1:
        ]
        may_go_on = re.compile(r"(?:expression|import|export)_statement|(?:lexical|variable)_\w+")
        is_open = any(may_go_on.fullmatch(n.type) and code_of(n)[-1] != ";" for n in earlier)
        return self._text.starts_a_line(call.start_byte) and (is_open or not self._end)

    @cached_property
    def _end(self) -> str:
        """Return ";" if most of the file's statements end with one, else ""."""
        statements = [n for n in walk(self._script.root) if n.type == "expression_statement"]
        return ";" * (2 * sum(code_of(n)[-1] == ";" for n in statements) >= len(statements))

    @cached_property
    def _step(self) -> str:
        indent = re.search(r"\{\r?\n([ \t]+)\S", self._script.source)
        return indent[1] if indent else "  "

    def _string(self, value: str) -> str:
        quotes = [code_of(n)[0] for n in walk(self._script.root) if n.type == "string"]
        double = json.dumps(value, ensure_ascii=False)
        if quotes.count("'") <= quotes.count('"') or "'" in value or '"' in value:
            return double
        return f"'{double[1:-1]}'"


def _without_words(title: Node) -> str:
    """Return a title's code without its literal text, plus a line break if it has one."""
    leaves = (node for node in walk(title) if not node.children and node.type != "string_fragment")
    return " ".join(map(code_of, leaves)) + "\n" * ("\n" in code_of(title))
