"""Have a test bind port 0, and ask which free port it was given, in place of a fixed one."""

import ast
import re
from collections.abc import Iterator

from bot.runner.fixing.functions import Definition, called
from bot.runner.fixing.rules.case import Candidate, Case

# How a socket, a socketserver, an asyncio server and many others tell their port.
_ASKING = (
    "{}.getsockname()[1]",
    "{}.server_address[1]",
    "{}.sockets[0].getsockname()[1]",
    "{}.port",
)
_PICKING = re.compile(r"(?:^|_)port(?:$|_)|Port$")
DOES = "The test now binds port 0, and asks which free port it was given."


def free(case: Case) -> Iterator[Candidate]:
    if not case.test or not (found := _binding(case, case.test)):
        return
    test, (statement, port) = case.test, found
    code = ast.unparse(port)
    uses = [
        node
        for node in ast.walk(test.node)
        if isinstance(node, ast.Name | ast.Constant) and node is not port
        if ast.unparse(node) == code and not isinstance(getattr(node, "ctx", 0), ast.Store)
    ]
    name = code if isinstance(port, ast.Name) and code.islower() else "port"
    assignments = [
        node
        for node in test.statements
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == code
    ]
    server = _server(statement)
    askings = _ASKING[:1] if called(statement) == "bind" else _ASKING[1:]
    for asking in askings if uses and server else [""] * (not uses):
        editor = case.editor(test.module.path)
        editor.replace(port, "0")
        for node in uses if name != code else ():
            is_in_text = any(isinstance(outer, ast.JoinedStr) for outer in test.around(node))
            editor.rename(node, code, name) if is_in_text else editor.replace(node, name)
        for assignment in assignments:
            editor.replace_statement(assignment, [])
        if asking and isinstance(statement, ast.With | ast.AsyncWith):
            editor.insert_before(statement.body[0], [f"{name} = {asking.format(server)}"])
        elif asking:
            editor.insert_after(statement, [f"{name} = {asking.format(server)}"])
        yield case.candidate(DOES if uses else "The test now binds port 0, for a free one.", editor)


def _binding(case: Case, test: Definition) -> tuple[ast.stmt, ast.expr] | None:
    """Return the test's statement that binds the contested port, and the port in it."""
    numbers = [name.removeprefix("port ") for name in case.weakness.state]
    local = {
        ast.unparse(node.targets[0]): node.value
        for node in test.statements
        if isinstance(node, ast.Assign)
    }

    found: list[tuple[ast.stmt, ast.expr]] = []

    def is_port(node: ast.expr) -> bool:
        value = local.get(ast.unparse(node), test.module.assigned(node))
        return ast.unparse(value) in numbers or bool(_PICKING.search(called(value)))

    for node in ast.walk(test.node):
        if isinstance(node, ast.Name | ast.Constant) and is_port(node):
            around = list(test.around(node))
            statement = next((outer for outer in around if isinstance(outer, ast.stmt)), None)
            if statement and any(isinstance(outer, ast.Call) for outer in around):
                found.append((statement, node))
    return min(found, key=lambda pair: pair[1].lineno, default=None)


def _server(statement: ast.stmt) -> str:
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(server, "bind"))) | ast.Assign([server]):
            return ast.unparse(server)
        case ast.With([*_, last]) | ast.AsyncWith([*_, last]) if last.optional_vars:
            return ast.unparse(last.optional_vars)
    return ""
