"""Detect a JavaScript file's test runner and formatter, from its imports and package.json."""

import posixpath
import re

from bot.markers.files import Files
from bot.markers.javascript.declarations import Script
from bot.markers.syntax import code_of
from bot.markers.values import Target
from bot.model.frameworks import JAVASCRIPT, framework_named

_IMPORTED = {
    "@playwright/test": "playwright",
    "vitest": "vitest",
    "node:test": "node",
    "@jest/globals": "jest",
    "bun:test": "jest",  # which has Jest's functions
    "mocha": "mocha",
}
# In package.json, as a dependency or in a script. Types, linters and matchers prove nothing.
_IN_MANIFEST = {
    "jest": r"jest|(?:ts|babel)-jest|jest-(?:cli|preset-\w+|expo)|react-scripts|@swc/jest",
    "vitest": r"vitest",
    "mocha": r"_?mocha|(?:karma|ts|electron)-mocha|@wdio/mocha-framework|@vscode/test-cli",
    "jasmine": r"jasmine(?:-core|-node|-browser-runner)?|karma-jasmine|@wdio/jasmine-framework",
}
_OWN_GLOBALS = {"jest": r"\bjest\.\w", "vitest": r"\bvi\.\w", "jasmine": r"\bjasmine\.\w"}
_BROWSER_RUNNER = re.compile(rb'"(?:karma|jasmine-browser-runner|@web/test-runner|@vitest/browser)')


def imported_framework(script: Script) -> str | None:
    """Return the runner that the file itself shows."""
    if named := [name for package, name in _IMPORTED.items() if script.imports(package)]:
        return named[0]
    # Playwright's `test` often comes from a file of fixtures.
    if re.search(r"\btest\.describe\b|async \(\{ (?:page|browser)\b", script.source):
        return "playwright"
    is_cypress = re.search(r"(?:^|/)cypress/|\.cy\.\w+\Z", script.text.path)
    return "cypress" if is_cypress or re.search(r"\bcy\.visit\(", script.source) else None


def runners_of(files: Files, script: Script, target: Target | None = None) -> list[str]:
    """Return each runner that may run the file, the likeliest first. Empty if nothing tells."""
    reported = target.framework if target else ""
    is_reported = framework_named(reported).language is JAVASCRIPT
    # Other runners copy the reports of these two, and the survey assumes Jest of any script.
    if is_reported and reported not in ("jest", "mocha"):
        return [reported]
    if imported := imported_framework(script):
        return [reported if reported == "mocha" and imported != "cypress" else imported]
    in_package = _in_package(files, script)
    if is_reported and in_package != ["jasmine"]:
        return [reported]
    return [] if script.imports_its_test_function else in_package


def framework_of(files: Files, script: Script) -> str:
    """Return the likeliest runner. That is enough to read the file, though not to edit it."""
    return next(iter(runners_of(files, script)), "jest")


def _in_package(files: Files, script: Script) -> list[str]:
    for manifest in files.above(script.text.path, "package.json"):
        text = files.read(manifest).decode(errors="replace")
        named = [
            runner
            for runner, packages in _IN_MANIFEST.items()
            if re.search(rf'(?<=[" ])(?:{packages})(?=[" ])', text)
        ]
        has_it = any(code_of(test.callee.base) in ("it", "xit", "fit") for test in script.tests)
        if "jasmine" in named and not has_it:
            named.remove("jasmine")  # it has no other function for a test
        shown = [runner for runner, call in _OWN_GLOBALS.items() if re.search(call, script.source)]
        if named:
            return [runner for runner in named if runner in shown] or named
    return []


def marker_style(runners: list[str]) -> str | None:
    """Return the runner whose marker works under all of these, or None if there is none."""
    if len(runners) <= 1:
        return next(iter(runners), None)
    if "jasmine" not in runners:
        return "jest"  # `it.skip`, and plain conditions
    return None if "vitest" in runners else "jasmine"  # Jest and Mocha have `xit` too


def may_run_in_a_browser(files: Files, path: str) -> bool:
    manifests = files.above(path, "package.json")
    return any(_BROWSER_RUNNER.search(files.read(manifest)) for manifest in manifests)


def uses_prettier(files: Files, path: str) -> bool:
    names = map(posixpath.basename, files.paths)
    return any(name.startswith((".prettierrc", "prettier.config.")) for name in names) or any(
        files.mentions(manifest, "prettier") for manifest in files.above(path, "package.json")
    )
