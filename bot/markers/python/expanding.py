"""Recognise decorators that expand one Python test into several: parameterized, ddt and others."""

import ast
import re

from bot.markers.python.module import Function, Module

_EXPANDS = re.compile(r"parameterized|\bddt\.(?!ddt$)|\.expand$|_internal\..*parametrize$")
_NAMES_FREELY = re.compile(r"named_parameters|parametrize|name_func")


def expands(module: Module, node: Function | ast.ClassDef) -> bool:
    return any(_EXPANDS.search(module.dotted(decorator)) for decorator in node.decorator_list)


def origin(module: Module, owner: ast.ClassDef | None, name: str) -> str:
    """Return the definition behind a generated name: `test_format` for `test_format_1_usd`.

    Any other name is returned unchanged.
    """
    bound = module.bindings(owner)
    if name in bound:
        return name
    for stem in sorted(filter(name.startswith, bound), key=len, reverse=True):
        node = bound[stem][-1]
        if isinstance(node, Function | ast.ClassDef) and expands(module, node):
            is_numbered = re.fullmatch(r"_?\d+(?:_.*)?", name.removeprefix(stem))
            if is_numbered or any(
                _NAMES_FREELY.search(ast.unparse(d)) for d in node.decorator_list
            ):
                return stem
    return name
