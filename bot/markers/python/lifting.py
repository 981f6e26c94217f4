"""Remove skips from a Python test, with the imports and overrides that were added for them."""

import ast
from collections.abc import Sequence

from bot.markers.python import imports
from bot.markers.python.checking import edited
from bot.markers.python.marks import Mark
from bot.markers.python.module import Function, Module, last_line
from bot.markers.python.parameters import unmark_row
from bot.markers.python.place import SourcePlace
from bot.markers.reasons import ADDED
from bot.markers.text import Splice
from bot.markers.values import by_hand


def lift(place: SourcePlace, marks: Sequence[Mark]) -> bytes:
    module = place.module
    if place.cls and _is_our_override(module, place.function, marks):
        first, last = module.first_line(place.function), last_line(place.function)
        splices = [module.text.delete_lines(first - (not module.text.line(first - 1)), last)]
        if place.cls.node.body == [place.function]:
            splices = [_pass(module, first, place.function)]
    else:
        splices = [splice for mark in marks for splice in _without(module, place.function, mark)]
    used_by_people = {
        node.id
        for mark in marks
        if not mark.skip.ours
        for node in ast.walk(mark.node)
        if isinstance(node, ast.Name)
    }
    if used_by_people and place.project.importers(module):
        used_by_people.clear()  # those files may rely on this one's imports
    lifted = edited(module, splices)
    while unused := imports.unused(lifted, used_by_people):
        lifted = edited(lifted, [unused])
    return lifted.text.saved([])


def _is_our_override(module: Module, function: Function, marks: Sequence[Mark]) -> bool:
    """Return whether the method is an override that the bot added and nobody has extended."""
    nodes = [mark.node for mark in marks]
    body = [ast.unparse(node) for node in function.body if node not in nodes]
    decorators = {module.dotted(node) for node in function.decorator_list if node not in nodes}
    return (
        f"# {ADDED}" in module.source(function)
        and decorators <= {"functools.wraps"}
        and len(body) == 1
        and body[0].replace("await ", "").startswith(f"return super().{function.name}(")
    )


def _without(module: Module, function: Function, mark: Mark) -> list[Splice]:
    node = mark.node
    if mark.parameter:
        return unmark_row(module, mark.parameter, node, mark.skip.ours)
    if isinstance(node, ast.expr):
        return [module.text.delete_lines(*module.decorator_lines(node))]
    if not module.stands_alone(node):
        raise by_hand(module.path, f"the skip shares line {node.lineno} with other code")
    if function.body == [node]:
        return [_pass(module, node.lineno, node)]
    return [module.text.delete_lines(node.lineno, last_line(node))]


def _pass(module: Module, first: int, node: ast.stmt) -> Splice:
    new = module.text.indent(node.lineno) + "pass"
    return Splice(module.text.start_of(first), module.end(node), new.encode())
