"""List the tests that pytest would collect from one file, without importing it."""

import ast
import posixpath
import re
from fnmatch import fnmatchcase

from bot.markers.files import Files
from bot.markers.limits import MAX_BASES, too_many_bases
from bot.markers.python.module import Function, Module, spelling
from bot.markers.text import Text
from bot.markers.values import Definition

_CONFIGS = ("pytest.ini", ".pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")
_USUAL_FILES = ["test_*.py", "*_test.py", "tests.py"]
# A list in TOML, or words that may go on over indented lines.
_OWN_FILES = re.compile(r"(?m)^python_files *[=:] *(\[[^\]]*|.*(?:\n[ \t]+.*)*)")


def definitions_in(files: Files, text: Text) -> list[Definition]:
    if not _is_collected(files, text.path):
        return []
    module = Module(text)
    tests = [([name], function) for name, function in _functions(module, None).items()]
    for nesting in module.classes():
        lineage = _lineage(module, nesting[-1])
        if nesting[-1].name.startswith("Test") or any(map(_is_a_test_case, lineage)):
            methods = {k: v for cls in lineage[::-1] for k, v in _functions(module, cls).items()}
            names = [cls.name for cls in nesting]
            tests += [([*names, name], function) for name, function in methods.items()]
    return [_definition(text.path, names, function) for names, function in tests]


def _definition(path: str, names: list[str], function: Function) -> Definition:
    test, heir = "::".join((path, *names)), "".join(names[-2:-1])
    first = min(node.lineno for node in (function, *function.decorator_list))
    # `parameterized.expand` and ddt put a numbered test for each case in the function's place.
    return Definition(test, "pytest", first, function.end_lineno or first, f"{test}_[0-9]*", heir)


def _is_collected(files: Files, path: str) -> bool:
    configs = (
        files.read(config).decode(errors="replace") for config in files.above(path, *_CONFIGS)
    )
    own = next(filter(None, map(_OWN_FILES.search, configs)), None)
    patterns = re.findall(r"[\w*?./-]+", own[1]) if own else _USUAL_FILES
    name = posixpath.basename(path)
    return any(
        fnmatchcase(f"/{path}", f"*/{pattern}") if "/" in pattern else fnmatchcase(name, pattern)
        for pattern in patterns
    )


def _functions(module: Module, owner: ast.ClassDef | None) -> dict[str, Function]:
    return {
        name: last
        for name, (*_, last) in module.bindings(owner).items()
        if name.startswith("test") and isinstance(last, Function)
        if not any(
            module.dotted(decorator).endswith("fixture") for decorator in last.decorator_list
        )
    }


def _lineage(module: Module, cls: ast.ClassDef) -> list[ast.ClassDef]:
    """Return the class, then its bases in this file."""
    found = [cls]
    for subclass in found:
        bound = (
            b for base in subclass.bases for b in module.bindings().get(spelling(base), [])[-1:]
        )
        found += [base for base in bound if isinstance(base, ast.ClassDef) and base not in found]
        if len(found) - 1 > MAX_BASES:
            raise too_many_bases(module.path, cls.name)
    return found


def _is_a_test_case(cls: ast.ClassDef) -> bool:
    return any(re.search("Test|Case$", spelling(base)) for base in cls.bases)
