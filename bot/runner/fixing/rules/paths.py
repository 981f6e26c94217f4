"""Move a file that tests share into a temporary folder of each one's own."""

import ast
import posixpath
from collections.abc import Iterator

from bot.runner.fixing.functions import Definition, called
from bot.runner.fixing.rules.case import Candidate, Case
from bot.runner.fixing.rules.editor import Editor


def temporary(case: Case) -> Iterator[Candidate]:
    is_leak = bool(case.weakness.trigger.earlier) or "times" in str(case.weakness.trigger.changes)
    names = [name for name in case.weakness.state if name.startswith("file ") or not is_leak]
    paths = [name.removeprefix("file ") for name in names if not name.startswith("port ")]
    if not case.test or not paths:
        return
    listed = " and ".join(paths[:3])
    for function in {test.name: test for test in (*case.polluters[-1:], case.test)}.values():
        editor = case.editor(function.module.path)
        if _replace_literals(editor, function, paths):
            yield case.candidate(
                f"{function.node.name} now keeps {listed} in a temporary folder.", editor
            )
        if not any(map(posixpath.isabs, paths)):
            editor = case.editor(function.module.path)
            if editor.takes_fixtures(function):
                patcher, folder = (
                    editor.fixture(function, name) for name in ("monkeypatch", "tmp_path")
                )
                lines = [f"{patcher}.chdir({folder})"]
            else:
                change, here = editor.spell("os.chdir"), editor.spell("os.getcwd")
                lines = [
                    *_new_folder(editor),
                    f"self.addCleanup({change}, {here}())",
                    f"{change}(folder)",
                ]
            editor.insert_first(function, lines)
            does = f"{function.node.name} now runs in a temporary folder, where it keeps {listed}."
            yield case.candidate(does, editor)


def _replace_literals(editor: Editor, function: Definition, paths: list[str]) -> bool:
    """Point each mention of the paths, or of a folder that holds them, at the temporary folder."""
    module, found = function.module, False
    is_pytest = editor.takes_fixtures(function)
    for node in function.nodes:
        is_read = isinstance(node, ast.expr) and not isinstance(getattr(node, "ctx", 0), ast.Store)
        if not is_read or not isinstance(node, ast.expr) or _is_in_a_path(function, node):
            continue
        value = module.assigned(node)
        is_path = isinstance(value, ast.Call) and called(value) == "Path" and len(value.args) == 1
        match value.args[0] if is_path and isinstance(value, ast.Call) else value:
            case ast.Constant(value=str(text)) if _names_one_of(text, paths):
                name = editor.string(posixpath.basename(posixpath.normpath(text)))
            case _:
                continue
        if is_pytest:
            code = f"{editor.fixture(function, 'tmp_path')} / {name}"
            is_operand = isinstance(function.parents[node], ast.Attribute)
            code = f"str({code})" if not is_path else f"({code})" if is_operand else code
        else:
            code = f"{editor.spell('pathlib.Path' if is_path else 'os.path.join')}(folder, {name})"
        editor.replace(node, code)
        found = True
    if found and not is_pytest:
        editor.insert_first(function, _new_folder(editor))
    return found


def _is_in_a_path(function: Definition, node: ast.expr) -> bool:
    """Return whether this is only a part of a path, or the one argument of `Path`."""
    parent = function.parents[node]
    is_later_part = isinstance(parent, ast.BinOp) and node is parent.right
    if isinstance(parent, ast.Call) and called(parent) in ("Path", "join"):
        return parent.args[:1] != [node] or (called(parent) == "Path" and len(parent.args) == 1)
    return is_later_part


def _names_one_of(text: str, paths: list[str]) -> bool:
    name = posixpath.normpath(text)
    is_shared_folder = name in (".", "/", "/tmp", "/var/tmp")
    return not is_shared_folder and any(f"{path}/".startswith(f"{name}/") for path in paths)


def _new_folder(editor: Editor) -> list[str]:
    make, remove = editor.spell("tempfile.mkdtemp"), editor.spell("shutil.rmtree")
    return [f"folder = {make}()", f"self.addCleanup({remove}, folder)"]
