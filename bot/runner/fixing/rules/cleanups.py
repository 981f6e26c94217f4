"""Undo a call whose effect outlasts its test, such as an added handler or a closed event loop."""

import ast
import re
from collections.abc import Iterator

from bot.runner.fixing.functions import Definition, called
from bot.runner.fixing.rules.case import Candidate, Case

MOST_CALLS = 4
# The start of a method's name, and that of the one which undoes it with the same first argument.
_OPPOSITES = {"add": "remove", "register": "unregister", "subscribe": "unsubscribe"}
_NO_LOOP = re.compile(r"Event loop is closed|no current event loop")


def new_event_loop(case: Case) -> Iterator[Candidate]:
    if not case.test or not _NO_LOOP.search(case.weakness.message):
        return
    for is_fixture in (False, True):  # a fixture of the test may be the one that takes the loop
        editor = case.editor(case.test.module.path)
        line = (
            f"{editor.spell('asyncio.set_event_loop')}({editor.spell('asyncio.new_event_loop')}())"
        )
        if is_fixture:
            decorator = f"@{editor.spell('pytest.fixture')}(autouse=True)"
            editor.add_function([decorator, "def new_event_loop():", f"    {line}"])
        else:
            editor.insert_first(case.test, [line])
        who = "Each test of the file" if is_fixture else case.test.node.name
        yield case.candidate(f"{who} now starts with a new event loop.", editor)


def undo_calls(case: Case) -> Iterator[Candidate]:
    for polluter in case.polluters[-1:]:
        for statement, (undo, *arguments) in list(_undoable(polluter))[:MOST_CALLS]:
            editor, call = case.editor(polluter.module.path), f"{undo}({', '.join(arguments)})"
            if editor.takes_fixtures(polluter):
                start = f"{editor.fixture(polluter, 'request')}.addfinalizer"
                lines = editor.call(statement, start, f"lambda: {call}" if arguments else undo)
            else:
                lines = editor.call(statement, "self.addCleanup", undo, *arguments)
            editor.insert_after(statement, lines)
            yield case.candidate(f"{polluter.node.name} now calls {call} when it ends.", editor)


def _undoable(function: Definition) -> Iterator[tuple[ast.stmt, list[str]]]:
    """Yield statements, each with a function and arguments that may undo it and are not used."""
    source, used = function.module.source, set(map(called, function.nodes))
    for statement in filter(function.module.stands_alone, function.statements):
        undoing: list[list[str]] = []
        match statement:
            case ast.Expr(ast.Call(ast.Attribute(holder, "start"))):
                undoing = [[f"{source(holder)}.stop"]]
            case ast.Expr(ast.Call(ast.Attribute(holder, name), [first, *_])):
                undoing = [
                    [f"{source(holder)}.{opposite}{name.removeprefix(verb)}", source(first)]
                    for verb, opposite in _OPPOSITES.items()
                    if name.startswith(verb) and name != "addCleanup"
                ]
            case ast.Assign([ast.Name(name)], call) if re.search("(?i)server|socket", called(call)):
                undoing = [[f"{name}.server_close"], [f"{name}.close"]]
        yield from ((statement, u) for u in undoing if u[0].rpartition(".")[2] not in used)
