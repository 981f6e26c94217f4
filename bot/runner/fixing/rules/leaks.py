"""Put back the state that a polluter, or the test's own earlier run, leaves behind."""

import ast
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from bot.markers.python.module import Function, keyword, spelling
from bot.runner.fixing.assertions import words_in
from bot.runner.fixing.functions import Definition, called
from bot.runner.fixing.rules.case import Candidate, Case
from bot.runner.fixing.rules.editor import Editor, module_name
from bot.runner.fixing.rules.state import Restoration, State, reset, restoration

MOST_STATES = 4
MOST_SHARED = 3


def put_back(case: Case) -> Iterator[Candidate]:
    """Yield patches that reach ever further: the polluter, its file, and then all that follows."""
    if not case.test or not case.polluters:
        return
    polluter, leaked = case.polluters[-1], _leaked(case)
    for name in case.weakness.state:
        if name.endswith("(a default argument)") and (state := _described(case, name)).file:
            case.reasons += [f"The fault is in {state.file}: a call changes {name}."] * (
                not case.checkout.is_test_code(state.file)
            )
    roots = list(dict.fromkeys(root for state in leaked for root in state.roots()))
    choices = [leaked, roots] if leaked else [[state] for state in _shared(case, polluter)]
    choices = [states for states in choices if 0 < len(states) <= MOST_STATES]
    yield from _with_monkeypatch(case, leaked)
    for states in choices if len(case.polluters) == 1 else ():
        yield from _around_the_polluter(case, polluter, states)
    yield from _narrower_fixtures(case, polluter)
    for states in choices:
        yield from _around_each_test(case, polluter, states)
    yield from _clean_start(case, case.test, leaked)
    for states in choices if polluter.module.path != case.test.module.path else ():
        yield from _autouse(case, polluter.module.path, states, scope="module")
    for states in choices if case.weakness.trigger.earlier else ():
        folder = posixpath.commonpath(
            [posixpath.dirname(function.module.path) for function in (polluter, case.test)]
        )
        if not any(case.checkout.is_test_code(state.file) for state in states):
            yield from _autouse(case, posixpath.join(folder, "conftest.py"), states)


def _leaked(case: Case) -> list[State]:
    return [_described(case, name) for name in case.weakness.state]


def _described(case: Case, name: str) -> State:
    if name.startswith("file "):
        path = name.removeprefix("file ")
        is_old = (case.checkout.setup.folder / path).is_file()
        return State(
            path, "file" if is_old else "new file" if PurePosixPath(path).suffix else "new folder"
        )
    state = State(name, *case.state_kinds.get(name, ()))
    mock, is_mock, _ = name.partition("._mock_")
    return replace(state, name=mock, kind="mock", first_value="") if is_mock else state


def _shared(case: Case, polluter: Definition) -> Iterator[State]:
    """Yield the variables of the test's module or class that the polluter uses too.

    This is for state that a diagnosis could not name, such as the cells of an array.
    """
    assert case.test
    module, owner = case.test.module, next(iter(case.test.classes[-1:]), None)
    name, used = module_name(case.functions, module.path), words_in(polluter.node)
    found = [
        State(f"{name}.{prefix}{variable}", "copy", name, module.path)
        for cls, prefix in [(None, ""), *[(owner, owner and f"{owner.name}.")] * bool(owner)]
        for variable, (*_, last) in module.bindings(cls).items()
        if variable in used & words_in(case.test.node) and isinstance(last, ast.Assign)
        if not isinstance(last.value, ast.Constant)
    ]
    yield from found[:MOST_SHARED] if polluter.module.path == module.path else ()


def _with_monkeypatch(case: Case, leaked: Sequence[State]) -> Iterator[Candidate]:
    """Have the polluter make its own assignments through `monkeypatch`, which undoes them."""
    polluter = case.polluters[-1]
    editor, changed = case.editor(polluter.module.path), False
    names = " ".join(state.name for state in leaked).replace("'", '"')
    for statement in polluter.statements if editor.takes_fixtures(polluter) else ():
        call = _as_monkeypatch(editor, statement, names)
        if call and polluter.module.stands_alone(statement):
            method, *arguments = call
            start = f"{editor.fixture(polluter, 'monkeypatch')}.{method}"
            comment = polluter.module.text.rest_of_line(polluter.module.end(statement))
            lines = editor.call(statement, start, *arguments)
            editor.replace_statement(statement, [*lines[:-1], f"{lines[-1]}  {comment}".rstrip()])
            changed = True
    if changed:
        does = f"{polluter.node.name} now changes {_listed(leaked)} through monkeypatch"
        yield case.candidate(f"{does}, which undoes it.", editor)


def _as_monkeypatch(editor: Editor, statement: ast.stmt, leaked: str) -> list[str]:
    """Return the method and arguments that do what the statement does, if that is what leaks."""
    module = editor.module
    source = module.source

    def is_leaked_variable(holder: ast.expr, key: ast.expr) -> bool:
        name = ast.unparse(module.assigned(key)).replace("'", '"')
        return module.dotted(holder) == "os.environ" and f"os.environ[{name}]" in leaked

    match statement:
        case ast.Assign([ast.Subscript(holder, key)], value) if is_leaked_variable(holder, key):
            return ["setenv", source(key), source(value)]
        case ast.Delete([ast.Subscript(holder, key)]) if is_leaked_variable(holder, key):
            return ["delenv", source(key)]
        case ast.Expr(ast.Call(args=[path]) as call) if module.dotted(call) == "os.chdir":
            return ["chdir", source(path)] * ("(cwd)" in leaked)
        case ast.Assign([ast.Attribute(holder, name)], value) if f".{name} " in f"{leaked} ":
            return ["setattr", source(holder), editor.string(name), _operand(editor, value)]
        case ast.Assign([ast.Subscript(holder, key)], value) if not isinstance(key, ast.Slice):
            is_leaked = f".{spelling(holder).rpartition('.')[2]} " in f"{leaked} "
            return ["setitem", source(holder), source(key), _operand(editor, value)] * is_leaked
    return []


def _operand(editor: Editor, value: ast.expr) -> str:
    code = editor.module.source(value)
    return f"({code})" if isinstance(value, ast.Tuple) and not code.startswith("(") else code


def _around_the_polluter(
    case: Case, polluter: Definition, states: Sequence[State]
) -> Iterator[Candidate]:
    editor = case.editor(polluter.module.path)
    if not (code := _restoration(editor, states)):
        return
    if editor.takes_fixtures(polluter):
        if _fixture_name(states) not in editor.module.bindings():  # as after an earlier rule
            place = (*polluter.classes, polluter.node)[0]
            editor.add_function(_fixture(editor, states, code), place)
        editor.fixture(polluter, _fixture_name(states))
    else:
        editor.insert_first(polluter, _cleanups(editor, polluter.node.body[-1], code))
    yield case.candidate(f"{polluter.node.name} now puts back {_listed(states)}.", editor)


def _around_each_test(
    case: Case, polluter: Definition, states: Sequence[State]
) -> Iterator[Candidate]:
    editor = case.editor(polluter.module.path)
    if not editor.takes_fixtures(polluter) and (code := _restoration(editor, states)):
        cls = polluter.classes[-1]
        lines = _cleanups(editor, polluter.node.body[-1], code)
        if set_up := case.functions.named(polluter.name.rpartition("::")[0] + "::setUp"):
            editor.insert_first(set_up, lines)
        else:
            first = next(node for node in cls.body if isinstance(node, Function))
            body = [f"    {line}" for line in ["super().setUp()", *lines]]
            editor.add_function(["def setUp(self):", *body], first)
        yield case.candidate(f"Each test of {cls.name} now puts back {_listed(states)}.", editor)
    yield from _autouse(case, polluter.module.path, states)


def _autouse(
    case: Case, path: str, states: Sequence[State], scope: str = ""
) -> Iterator[Candidate]:
    editor = case.editor(path)
    if (code := _restoration(editor, states)) and _fixture_name(
        states
    ) not in editor.module.bindings():
        options = ["autouse=True", *[f"scope={editor.string(scope)}"] * bool(scope)]
        editor.add_function(_fixture(editor, states, code, f"({', '.join(options)})"))
        when = "its last test" if scope else "each test"
        yield case.candidate(
            f"A fixture in {path} puts back {_listed(states)} after {when}.", editor
        )


def _clean_start(case: Case, test: Definition, leaked: Sequence[State]) -> Iterator[Candidate]:
    """Have the test reset the state itself, for when later tests need what is left behind."""
    editor = case.editor(test.module.path)
    parts = [reset(editor, state) for state in leaked]
    if parts and all(parts):
        editor.insert_first(test, [line for lines in parts for line in lines])
        yield case.candidate(f"{test.node.name} now resets {_listed(leaked)} first.", editor)


def _narrower_fixtures(case: Case, polluter: Definition) -> Iterator[Candidate]:
    """Give each test its own value of a fixture that the polluter and the test share."""
    assert case.test
    names = {name.split()[1] for name in case.weakness.state if name.startswith("fixture ")}
    names = {name.replace("[", ".").partition(".")[0] for name in names}
    own, its = ({arg.arg for arg in test.node.args.args} for test in (case.test, polluter))
    folders = PurePosixPath(case.test.module.path).parents
    for path in (case.test.module.path, *(str(folder / "conftest.py") for folder in folders)):
        for function in case.functions.of_file(path).values():
            for call in (
                function.node.decorator_list if function.node.name in (names or own & its) else ()
            ):
                if isinstance(call, ast.Call) and called(call) == "fixture" and _is_wide(call):
                    editor = case.editor(path)
                    rest = [function.module.source(k) for k in call.keywords if k.arg != "scope"]
                    start = function.module.source(call.func)
                    editor.replace(call, f"{start}({', '.join(rest)})" if rest else start)
                    does = f"Each test now gets its own value of the fixture {function.node.name}."
                    yield case.candidate(does, editor)


def _is_wide(fixture: ast.Call) -> bool:
    scope = keyword(fixture, "scope")
    return bool(scope and ast.unparse(scope.value) != "'function'")


def _restoration(editor: Editor, states: Sequence[State]) -> Restoration | None:
    states = list(
        {state.word if state.word == "environ" else state.name: state for state in states}.values()
    )
    names = ["saved"] if len(states) == 1 else [f"saved_{state.word}" for state in states]
    names = [name + str(n + 1) * (names.count(name) > 1) for n, name in enumerate(names)]
    parts = [restoration(editor, state, name) for state, name in zip(states, names, strict=True)]
    written = list(filter(None, parts))
    if len(written) < len(parts):
        return None
    return Restoration(
        [line for part in written for line in part.save],
        [line for part in written for line in part.restore],
        [call for part in written for call in part.cleanups],
    )


def _fixture(
    editor: Editor, states: Sequence[State], code: Restoration, options: str = ""
) -> list[str]:
    return [
        f"@{editor.spell('pytest.fixture')}{options}",
        f"def {_fixture_name(states)}():",
        *(f"    {line}" for line in [*code.save, "yield", *code.restore]),
    ]


def _fixture_name(states: Sequence[State]) -> str:
    return "restore_" + "_and_".join(list(dict.fromkeys(state.word for state in states))[:2])


def _cleanups(editor: Editor, near: ast.stmt, code: Restoration) -> list[str]:
    return [line for call in code.cleanups for line in editor.call(near, "self.addCleanup", *call)]


def _listed(states: Sequence[State]) -> str:
    return " and ".join(
        state.name.replace("working directory (cwd)", "the working directory") for state in states
    )
