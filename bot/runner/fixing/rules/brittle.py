"""Copy into a test the few steps of an earlier test that it needs."""

import ast
import textwrap
from collections.abc import Iterator, Sequence

from bot.markers.python.module import without_docstring
from bot.runner.fixing.assertions import check_of
from bot.runner.fixing.functions import Definition, called
from bot.runner.fixing.rules.case import Candidate, Case
from bot.runner.fixing.rules.editor import Editor

MOST_STEPS = 30  # of the earlier tests
MOST_COPIED = 8  # lines


def own_set_up(case: Case) -> Iterator[Candidate]:
    test, needed = case.test, list(map(case.functions.of_test, case.weakness.state))
    earlier = [
        function for function in needed if function and test and function.module is test.module
    ]
    if not test or len(earlier) < len(needed):
        return
    steps = [step for function in earlier for step in _steps(function)]
    own = {argument.arg for argument in test.node.args.args}
    fixtures = [argument.arg for function in earlier for argument in function.node.args.args]

    def with_steps(chosen: Sequence[str]) -> Editor:
        editor = case.editor(test.module.path)
        names = {
            node.id for node in ast.walk(ast.parse("\n".join(chosen))) if isinstance(node, ast.Name)
        }
        for fixture in fixtures:
            if fixture in names - own:
                editor.fixture(test, fixture)
        editor.insert_first(test, "\n".join(chosen).splitlines())
        return editor

    def passes(chosen: Sequence[str]) -> bool:
        patch = case.candidate("", with_steps(chosen)).patch
        return case.checkout.lab(patch).run(case.forced).outcome == "passed"

    if not 0 < len(steps) <= MOST_STEPS or not passes(steps):
        return
    for index in reversed(range(len(steps))):
        if (fewer := steps[:index] + steps[index + 1 :]) and passes(fewer):
            steps = fewer
    if len("\n".join(steps).splitlines()) <= MOST_COPIED:
        names = " and ".join(function.node.name for function in earlier)
        does = f"{test.node.name} now takes the steps that it needed from {names} itself."
        yield case.candidate(does, with_steps(steps))


def _steps(function: Definition) -> Iterator[str]:
    """Yield the source of each statement. An assertion leaves only the call that it makes."""
    module = function.module
    for statement in without_docstring(function.node.body):
        check = None if hasattr(statement, "body") else check_of(statement)
        if not check:
            indent = module.text.indent(statement.lineno)
            yield textwrap.dedent(indent + module.source(statement)).expandtabs(4)
            continue
        calls = (node for node in ast.walk(check) if isinstance(node, ast.Call))
        acting = (call for call in calls if call is not check or isinstance(statement, ast.Assert))
        if call := next(
            (call for call in acting if called(call) not in ("len", "str", "list")), None
        ):
            yield ast.unparse(call) if "\n" in module.source(call) else module.source(call)
