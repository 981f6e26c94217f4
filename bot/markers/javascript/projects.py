"""What a script's own package says of its runner and its formatter."""

import posixpath
import re

from bot.markers.files import Files
from bot.markers.javascript.declarations import Script

_PACKAGES = {
    "playwright": "@playwright/test",
    "vitest": "vitest",
    "node": "node:test",
    "jest": "@jest/globals",
    "mocha": "mocha",
}


def imported_framework(script: Script) -> str | None:
    named = (name for name, package in _PACKAGES.items() if script.imports(package))
    # Playwright's `test` often comes from a file of fixtures.
    has_fixtures = re.search(r"\btest\.describe\b|async \(\{ (?:page|browser)\b", script.source)
    return next(named, "playwright" if has_fixtures else None)


def framework_of(files: Files, script: Script) -> str:
    """For a test that no report has named. Any other runner is treated as Jest."""
    if imported := imported_framework(script):
        return imported
    for manifest in files.above(script.text.path, "package.json"):
        if named := [n for n in ("jest", "vitest", "mocha") if files.mentions(manifest, f'"{n}"')]:
            return named[0]
    return "jest"


def uses_prettier(files: Files, path: str) -> bool:
    names = map(posixpath.basename, files.paths)
    return any(name.startswith((".prettierrc", "prettier.config.")) for name in names) or any(
        files.mentions(manifest, "prettier") for manifest in files.above(path, "package.json")
    )
