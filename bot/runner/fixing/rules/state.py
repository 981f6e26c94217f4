"""Write the code that saves a piece of leaked state before a test, and restores it afterwards."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from bot.runner.fixing.rules.editor import Editor

_CONTAINERS = {"dict": "update", "set": "update", "list": "extend", "deque": "extend"}
_CWD, _RANDOM, _CACHE = "working directory (cwd)", "the state of random", " (its cache)"


@dataclass(frozen=True)
class State:
    """Something that a test changes, as bot/runner/plugin/state.py names it."""

    name: str
    kind: str = ""  # also `mock`, `file`, `new file`, `new folder`, or `copy` for all that it holds
    module: str = ""  # with which the name begins
    file: str = ""  # of that module, if it is the project's
    first_value: str = ""  # as source, or `empty`; unknown for any other

    @property
    def is_file(self) -> bool:
        return self.kind.endswith(("file", "folder"))

    @property
    def word(self) -> str:
        """Return a word for it, for use in names."""
        special = {_CWD: "cwd", _RANDOM: "random_state"}
        name = "environ" if self.name.startswith("os.environ") else self.name.removesuffix(_CACHE)
        name = PurePosixPath(name).stem if self.is_file else name
        last = re.findall(r"[A-Za-z]\w*", re.sub(r"\[.*?\]", "", name))[-1:] or ["state"]
        return special.get(self.name) or last[0].lower()

    def roots(self) -> Iterator["State"]:
        """Yield the module's variable, and the class's attribute, through which it is reached."""
        parts = re.match(r"\.(\w+)(?:\.(\w+))?", self.name.removeprefix(self.module))
        if parts and self.file:
            is_class = parts[1].lstrip("_")[:1].isupper() and not parts[1].isupper()
            name = parts[0] if is_class and parts[2] else f".{parts[1]}"
            yield replace(self, name=self.module + name, kind="copy")


@dataclass(frozen=True)
class Restoration:
    save: list[str]  # these two are the halves of a fixture
    restore: list[str]
    cleanups: list[list[str]]  # the arguments of `addCleanup` calls that do the same


def restoration(editor: Editor, state: State, saved: str) -> Restoration | None:
    """Return the code for this file, with `saved` as its variable; None if it cannot be written."""
    name, kind = state.name, state.kind
    if name in (_CWD, _RANDOM):
        names = (
            ("os.getcwd", "os.chdir") if name == _CWD else ("random.getstate", "random.setstate")
        )
        get, put = map(editor.spell, names)
        return Restoration([f"{saved} = {get}()"], [f"{put}({saved})"], [[put, f"{get}()"]])
    if state.is_file:
        return _for_file(editor, state, saved)
    if name.startswith("os.environ["):
        state = State("os.environ", kind := "dict", "os")
    if not (node := _expression(editor, state)):
        return None
    code = _requoted(editor, ast.unparse(node))
    if method := "cache_clear" * name.endswith(_CACHE) or "reset_mock" * (kind == "mock"):
        return Restoration([], [f"{code}.{method}()"], [[f"{code}.{method}"]])
    if fill := _CONTAINERS.get(kind):
        copied = f"{'list' if kind == 'deque' else kind}({code})"
        return Restoration(
            [f"{saved} = {copied}"],
            [f"{code}.clear()", f"{code}.{fill}({saved})"],
            [[f"{code}.{fill}", copied], [f"{code}.clear"]],  # the last is called first
        )
    holder, key = _holder_and_key(editor, node)
    if kind.startswith("new"):
        remove = f"{holder}.pop" if isinstance(node, ast.Name | ast.Subscript) else ""
        calls = [[remove, key, "None"]]
        if name.startswith("sys.modules[") and "." in key:
            package, _, module = map(editor.string, key[1:-1].rpartition("."))
            calls.append([f"vars({holder}[{package}]).pop", module, "None"])
        if remove:
            return Restoration([], [f"{call}({', '.join(words)})" for call, *words in calls], calls)
        lines = [f"if {key} in vars({holder}):", f"    del {code}"]
        return Restoration([], lines, [["delattr", holder, key]])
    value = f"{editor.spell('copy.deepcopy')}({code})" if kind == "copy" else code
    is_attribute = isinstance(node, ast.Attribute)
    return Restoration(
        [*[f"global {code}"] * isinstance(node, ast.Name), f"{saved} = {value}"],
        [f"{code} = {saved}"],
        [
            ["setattr", holder, key, value]
            if is_attribute
            else [f"{holder}.__setitem__", key, value]
        ],
    )


def reset(editor: Editor, state: State) -> list[str]:
    """Return the lines that give the state its first value; none if that is not known."""
    if state.kind.startswith("new"):
        if state.name.startswith("os.environ["):
            key = editor.string(state.name[len('os.environ["') : -2])
            return [f"{editor.spell('os.environ')}.pop({key}, None)"]
        code = restoration(editor, state, "")
        return code.restore if code else []
    if not (state.first_value or state.name.endswith(_CACHE)) or not (
        node := _expression(editor, state)
    ):
        return []
    name = _requoted(editor, ast.unparse(node))
    if state.first_value in ("", "empty"):
        return [f"{name}.{'clear' if state.first_value else 'cache_clear'}()"]
    return [*[f"global {name}"] * isinstance(node, ast.Name), f"{name} = {state.first_value}"]


def _expression(editor: Editor, state: State) -> ast.expr | None:
    """Return how the file can name the state, importing its module if need be."""
    rest = state.name.removesuffix(_CACHE).removeprefix(state.module)
    if not state.module or not re.fullmatch(r"""(?:\.\w+|\[(?:-?\d+|'[^']*'|"[^"]*")\])+""", rest):
        return None
    if state.file == editor.module.path:
        return ast.parse(rest[1:], mode="eval").body
    dotted, items = re.findall(r"([^[]*)(.*)", state.module + rest)[0]
    is_rebound = not items and state.kind.endswith(("attribute", "copy"))
    holder, dot, last = dotted.rpartition(".") if is_rebound else (dotted, "", "")
    code: str = editor.spell(holder, state.module) + dot + last + items
    return ast.parse(code, mode="eval").body


def _holder_and_key(editor: Editor, node: ast.expr) -> tuple[str, str]:
    match node:
        case ast.Attribute(holder, name):
            key = editor.string(name)
        case ast.Subscript(holder, index):
            key = ast.unparse(index)
        case _:
            return "globals()", editor.string(ast.unparse(node))
    return _requoted(editor, ast.unparse(holder)), _requoted(editor, key)


def _requoted(editor: Editor, code: str) -> str:
    return code.replace("'", editor.style.quote)


def _for_file(editor: Editor, state: State, saved: str) -> Restoration:
    name = editor.string(state.name)
    if state.kind == "new folder":
        remove = editor.spell("shutil.rmtree")
        return Restoration(
            [], [f"{remove}({name}, ignore_errors=True)"], [[remove, name, "ignore_errors=True"]]
        )
    path = f"{editor.spell('pathlib.Path')}({name})"
    if state.kind == "new file":
        return Restoration(
            [], [f"{path}.unlink(missing_ok=True)"], [[f"{path}.unlink", "missing_ok=True"]]
        )
    read, write = f"{path}.read_bytes()", f"{path}.write_bytes"
    return Restoration([f"{saved} = {read}"], [f"{write}({saved})"], [[write, read]])
