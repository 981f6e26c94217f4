"""Find a JavaScript or TypeScript test from its id, and list a file's tests and skips."""

import glob
import re
from collections.abc import Sequence

from bot.markers.files import Files, language_of, likeliest_first
from bot.markers.javascript.declarations import Script
from bot.markers.javascript.marking import HAVE_HOOKS, ScriptTest
from bot.markers.javascript.projects import framework_of, imported_framework
from bot.markers.javascript.skips import holder_of, in_block, own_skips
from bot.markers.javascript.titles import (
    SEPARATORS,
    Named,
    as_written,
    is_computed,
    making,
    wildcards,
)
from bot.markers.syntax import code_of, does_not_parse, lines_of
from bot.markers.text import Text
from bot.markers.values import CannotMark, Definition, Reason, Skip, Target, generated, not_a_test
from bot.model.frameworks import JAVASCRIPT, framework_named, is_named
from bot.model.names import without_case
from bot.model.redaction import MARK, redact_id

_ID = re.compile(r"(?:(.+?\.[cm]?[jt]sx?)(?:::|\Z))?(.*)", re.DOTALL)
_HOOK = re.compile(r'"(?:before|after) (?:all|each)" hook')


def _read_id(test: str) -> tuple[str | None, str]:
    found = _ID.fullmatch(test)
    assert found
    return found[1], found[2]


def _homes(files: Files, target: Target) -> list[str]:
    """Return the files that may hold the test.

    CI may name a helper's file for the failure, so the id's own file comes first.
    """
    in_id, hinted = files.named(_read_id(target.test)[0]), files.named(target.file)
    homes = [path for path in in_id if path in hinted] or in_id
    return homes if _read_id(target.test)[0] else [p for p in hinted if _is_script(p)]


def _is_script(path: str) -> bool:
    return language_of(path) == JAVASCRIPT.id


def _in_script(files: Files, script: Script, target: Target) -> list[ScriptTest]:
    is_reported = framework_named(target.framework).language is JAVASCRIPT
    framework = target.framework if is_reported else framework_of(files, script)
    if framework == "jest":  # which the survey assumes of any script
        framework = imported_framework(script) or framework
    # `[chromium]` is a case, but a title may end in brackets too.
    spellings = [*target.cases[:1], target.test, without_case(target.test)]
    names = list(dict.fromkeys(_read_id(spelling)[1] for spelling in spellings))
    if framework == "playwright":
        names.reverse()
    if not _read_id(target.test)[0]:  # Mocha's XML has the groups where others have a class
        names += [name.replace("::", " ", 1) for name in names if "::" in name]
    own = SEPARATORS.get(framework, " ")
    separators = [own] if is_reported else list(dict.fromkeys([own, *SEPARATORS.values(), " "]))
    tries = [(name, separator, False) for separator in separators for name in names]
    tries += [(name, own, True) for name in names if not is_named(target.framework)]
    plain = [test for test in script.tests if not test.is_wrapped]
    results = [making(tests, *attempt) for tests in (plain, script.tests) for attempt in tries]
    found = max(results, key=lambda some: (any(map(_is_spelt_out, some)), bool(some)))
    if not found:
        written = (as_written(test, own) for test in plain)
        found = [test for test in written if names[-1] in _as_reported(test.name)]
    if any(MARK in title for named in found if named.varying for title in named.titles):
        raise generated(target.test, "a marker would have to spell out the secret in its title")
    # A hook picks a test by its name, so it does not matter which of a group's loops makes it.
    holders = {holder_of(named.declaration)[0] for named in found}
    if framework in HAVE_HOOKS and len(holders) == 1 and all(n.varying for n in found):
        tests = [ScriptTest(files, script, _spelt(named, own), framework) for named in found]
        if all(test.skips() == tests[0].skips() for test in tests):
            return tests[:1]
    return [ScriptTest(files, script, _spelt(named, own), framework) for named in found]


def _as_reported(name: str) -> tuple[str, str]:
    return without_case(name), redact_id(name)


def _spelt(named: Named, separator: str) -> Named:
    return Named(named.declaration, named.titles, separator, named.callers)


def _is_spelt_out(named: Named) -> bool:
    return not is_computed(named.declaration)


def _search(files: Files, target: Target, paths: Sequence[str]) -> list[ScriptTest]:
    """Search `paths` for the test, ignoring wholly computed titles, which would fit any name."""
    name = _read_id(without_case(target.test))[1]
    words = re.findall(r"\w{3,}", name, re.ASCII)
    paths = likeliest_first(paths, name)
    if not files.can_read(paths):
        raise files.too_many()
    found = []
    for path in paths:
        if 2 * sum(files.mentions(path, word) for word in words) >= len(words):
            found += _in_script(files, Script(files.text(path)), target)
    return [named for named in found if named.is_spelt_out] or [
        named for named in found if named.has_words
    ]


def find(files: Files, target: Target) -> list[ScriptTest]:
    file, name = _read_id(target.test)
    if file and not name:
        raise not_a_test(file, "it is a whole file, so name one of its tests")
    if _HOOK.search(name):
        raise not_a_test(target.test, "it sets up or cleans up for other tests")
    scripts = [Script(files.text(path)) for path in _homes(files, target)]
    found = [test for script in scripts for test in _in_script(files, script, target)]
    if not found and not file:
        return _search(files, target, files.with_tests(JAVASCRIPT.id))
    for script in () if found else scripts:
        _explain_absence(script, target, name)
    return found


def _explain_absence(script: Script, target: Target, name: str) -> None:
    if script.root.has_error:
        raise does_not_parse(script.text, script.root)
    groups = [
        declaration
        for declaration in script.declarations
        if declaration.is_group and not is_computed(declaration)
    ]
    if any(making(groups, name, separator) for separator in {" ", *SEPARATORS.values()}):
        raise CannotMark(Reason.AMBIGUOUS, f"{name} is a group; name one of its tests")
    # A call that declares nothing here may declare tests elsewhere, as `behavesLikeACart()` does.
    declared = {declaration.call for declaration in script.declarations}
    for block in (script.root, *(group.body for group in script.declarations if group.is_group)):
        for statement in block.named_children if block else ():
            call = statement.named_children[0] if statement.named_children else statement
            function = code_of(call, "function") if call.type == "call_expression" else ""
            is_call = re.fullmatch(r"(?!before|after|it$|test$|require$)\w+|\w+\.run", function)
            if is_call and call not in declared:
                raise generated(
                    target.test, f"{function} may declare it as {script.text.path} runs"
                )


def elsewhere(files: Files, target: Target) -> list[ScriptTest]:
    found = _search(files, target, files.with_tests(JAVASCRIPT.id))
    file = _read_id(target.test)[0]
    folder = "/" + file.rpartition("/")[0] if file else None
    folders = {"/" + path.rpartition("/")[0] for path in files.with_tests(JAVASCRIPT.id)}
    if not found and not any(
        folder and f"{candidate}/".endswith(f"{folder}/"[folder == "/" :]) for candidate in folders
    ):
        raise CannotMark(Reason.NOT_FOUND, f"nothing shows that {target.test} was written here")
    return found


def survey(text: Text) -> list[Skip]:
    script = Script(text)
    separator = SEPARATORS.get(imported_framework(script) or "", " ")
    found = list(in_block(text, script.root, text.path, shared=True))
    for declaration in script.declarations:
        found += own_skips(script, as_written(declaration, separator))
    return [written.skip for written in found]


def definitions(files: Files, text: Text) -> list[Definition]:
    script, found = Script(text), []
    framework = framework_of(files, script)
    for declaration in (test for test in script.tests if not test.group or test.group.is_group):
        if not declaration.is_wrapped or re.match(
            "it[A-Z]|test[A-Z]", code_of(declaration.callee.base)
        ):
            test = f"{text.path}::{as_written(declaration, SEPARATORS.get(framework, ' ')).name}"
            is_open = declaration.helper or any(map(is_computed, declaration.levels))
            pattern = f"{glob.escape(text.path)}::{wildcards(declaration)}" if is_open else ""
            found.append(Definition(test, framework, *lines_of(text, declaration.call), pattern))
    return found
