"""Match a case id such as `test_a[2-cpu]` to its `parametrize` rows, and mark or unmark them."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod

from bot.markers.python.module import Function, Module, keyword
from bot.markers.text import Splice
from bot.model.names import without_case

_ROW_LIMIT = 10_000
_UNKNOWN = object()
_DISPLAYS = ast.List | ast.Tuple | ast.Dict | ast.Set | ast.ListComp | ast.DictComp


@dataclass(frozen=True, eq=False)
class Row:
    id: str | None  # None where only running the code would tell
    values: tuple[object, ...]
    node: ast.expr


@dataclass(frozen=True)
class ParameterTable:
    names: list[str]
    rows: list[Row]
    spread: bool  # each row is a sequence of values
    inline: bool  # the rows stand in the decorator, so no other test has them
    direct: bool  # the test receives the values themselves


@dataclass(frozen=True)
class Cases:
    tables: list[ParameterTable]
    picks: list[tuple[Row, ...]]  # for each case, its row of each table

    def whole_rows(self) -> tuple[ParameterTable, list[Row]] | None:
        """Return a table and its rows that make exactly these cases, or None."""
        for index, table in enumerate(self.tables):
            rows = list(dict.fromkeys(pick[index] for pick in self.picks))
            others = prod(len(other.rows) for other in self.tables if other is not table)
            if table.inline and len(rows) * others == len(self.picks):
                return table, rows
        return None

    def condition(self, arguments: set[str]) -> str | None:
        """Return an expression for the test's body that holds in these cases only."""
        names = [name for table in self.tables for name in table.names]
        if not arguments.issuperset(names) or not all(table.direct for table in self.tables):
            return None
        for index, table in enumerate(self.tables):
            known = [row.values for row in table.rows]
            unknown = any(_UNKNOWN in values for values in known)
            if unknown or any(known.count(pick[index].values) > 1 for pick in self.picks):
                return None
        picked = [tuple(value for row in pick for value in row.values) for pick in self.picks]
        left = names[0] if len(names) == 1 else f"({', '.join(names)})"
        right = [values[0] if len(names) == 1 else values for values in picked]
        simple = len(right) == 1 and not isinstance(right[0], bool | None)
        return f"{left} == {right[0]!a}" if simple else f"{left} in {right!a}"


def match_cases(module: Module, function: Function, cases: Sequence[str]) -> Cases | None:
    tables = []
    for decorator in reversed(function.decorator_list):
        if isinstance(decorator, ast.Call) and module.dotted(decorator).endswith("parametrize"):
            if (table := _table(module, decorator)) is None:
                return None
            tables.append(table)
    picks = []
    for case in dict.fromkeys(cases):
        matches = _matches(case[len(without_case(case)) + 1 : -1], tables)
        pick = next(matches, None) if case.endswith("]") else None
        if pick is None or next(matches, None):
            return None
        picks.append(pick)
    return Cases(tables, list(dict.fromkeys(picks)))


def _matches(case: str, tables: Sequence[ParameterTable]) -> Iterator[tuple[Row, ...]]:
    for row in tables[0].rows if tables else ():
        if len(tables) == 1 and case == row.id:
            yield (row,)
        elif row.id is not None and case.startswith(row.id + "-"):
            yield from ((row, *rest) for rest in _matches(case[len(row.id) + 1 :], tables[1:]))


def _table(module: Module, call: ast.Call) -> ParameterTable | None:
    given: dict[str | None, ast.expr] = dict(
        zip(("argnames", "argvalues", "indirect", "ids"), call.args, strict=False)
    )
    given |= {keyword.arg: keyword.value for keyword in call.keywords}
    if None in given or "argnames" not in given or "argvalues" not in given:
        return None
    written, nodes = _literal(given["argnames"]), _elements(module, given["argvalues"])
    ids = _literal(given["ids"]) if "ids" in given else None
    if nodes is None or not isinstance(ids, list | tuple | None):
        return None
    if isinstance(written, str) and not written.rstrip().endswith(","):
        names = [name.strip() for name in written.split(",")]
    elif isinstance(written, list | tuple):
        names = list(written)
    else:
        return None
    spread = len(names) > 1 or not isinstance(written, str)
    rows = [
        _row(module, node, index, names, spread, ids[index] if ids and index < len(ids) else None)
        for index, node in enumerate(nodes)
    ]
    inline = isinstance(given["argvalues"], ast.List | ast.Tuple)
    return ParameterTable(names, rows, spread, inline, "indirect" not in given)


def _elements(module: Module, node: ast.expr) -> list[ast.expr] | None:
    match module.assigned(node):
        case ast.List(elts=rows) | ast.Tuple(elts=rows):
            return None if any(isinstance(row, ast.Starred) for row in rows) else rows
        case ast.Call(func=ast.Name(id="range"), args=arguments):
            bounds = [
                b for b in map(_literal, arguments) if isinstance(b, int) and abs(b) < _ROW_LIMIT
            ]
            if 0 < len(bounds) == len(arguments) <= 3 and bounds[2:] != [0]:
                return [ast.Constant(number) for number in range(*bounds)]
    return None


def _row(
    module: Module, node: ast.expr, index: int, names: list[str], spread: bool, given_id: object
) -> Row:
    if isinstance(node, ast.Call) and module.dotted(node) == "pytest.param":
        cells = node.args
        if own_id := keyword(node, "id"):
            given_id = _literal(own_id.value)
    else:
        cells = getattr(node, "elts", []) if spread else [node]
    if len(cells) != len(names):
        return Row(_id_of(given_id) if given_id else None, (_UNKNOWN,), node)
    values = tuple(map(_literal, cells))
    if given_id is not None:
        return Row(_id_of(given_id), values, node)
    parts = [
        f"{name}{index}" if isinstance(cell, _DISPLAYS) else _id_of(value)
        for name, cell, value in zip(names, cells, values, strict=True)
    ]
    return Row(None if None in parts else "-".join(map(str, parts)), values, node)


def _literal(node: ast.expr) -> object:
    try:
        value = ast.literal_eval(node)
        ast.literal_eval(ascii(value))  # 1e999 would be written back as `inf`
    except (ValueError, TypeError, SyntaxError):
        return _UNKNOWN
    return value


def _id_of(value: object) -> str | None:
    if isinstance(value, str):
        return value.encode("unicode_escape").decode()
    if isinstance(value, bytes):
        return value.decode() if value.isascii() and value.decode().isprintable() else None
    return str(value) if isinstance(value, int | float | complex | None) else None


# The form of `marks=` records what stood there before, so that lifting can restore it:
#   marks=OURS              a plain row, which we wrapped in pytest.param
#   marks=[OURS]            a pytest.param with no marks
#   marks=[OURS, theirs]    marks=theirs
#   marks=[theirs, OURS]    marks=[theirs]


def mark_row(
    module: Module, table: ParameterTable, row: Row, param: str, mark: str
) -> list[Splice] | None:
    node = row.node
    start, end = module.start(node), module.end(node)

    def put(at: int, new: str) -> Splice:
        return Splice(at, at, new.encode())

    if isinstance(node, ast.Call) and module.dotted(node) == "pytest.param":
        if (marks := keyword(node, "marks")) is None:
            at = _after_last(module, node, [*node.args, *node.keywords])
            return None if at is None else [put(at, f", marks=[{mark}]")]
        if isinstance(marks.value, ast.List | ast.Tuple):
            at = _after_last(module, marks.value, marks.value.elts)
            return None if at is None else [put(at, f", {mark}")]
        if module.dotted(marks.value).startswith("pytest.mark."):
            return [put(module.start(marks.value), f"[{mark}, "), put(module.end(marks.value), "]")]
        return None
    if not isinstance(node, _DISPLAYS | ast.Constant | ast.UnaryOp):
        return None  # it might be a pytest.param already
    bracketed = table.spread and isinstance(node, ast.Tuple) and len(node.elts) > 1
    if bracketed and (at := _after_last(module, node, getattr(node, "elts", []))):
        return [put(start, param), put(at, f", marks={mark}")]
    return [put(start, f"{param}({'*' if table.spread else ''}"), put(end, f", marks={mark})")]


def _after_last(
    module: Module, holder: ast.expr, items: Sequence[ast.expr | ast.keyword]
) -> int | None:
    """Return the offset after the last item.

    None if there is none, or it has brackets of its own.
    """
    if not items:
        return None
    at = max(map(module.end, items))
    return None if ")" in module.text.between(at, module.end(holder) - 1) else at


def unmark_row(module: Module, call: ast.Call, mark: ast.AST, ours: bool) -> list[Splice]:
    marks = keyword(call, "marks")
    assert marks
    listed: list[ast.expr] = getattr(marks.value, "elts", [])
    if len(listed) > 1:
        index = next(index for index, node in enumerate(listed) if node is mark)
        if ours and index == 0 and len(listed) == 2:
            return _keep_only(module, marks.value, listed[1])
        if index == 0:
            return [Splice(module.start(listed[0]), module.start(listed[1]))]
        return [Splice(module.end(listed[index - 1]), module.end(listed[index]))]
    unwrap = ours and not listed and len(call.keywords) == 1
    if unwrap and len(call.args) == 1:
        value = call.args[0]
        return _keep_only(module, call, value.value if isinstance(value, ast.Starred) else value)
    items: list[ast.expr | ast.keyword] = [*call.args, *call.keywords]
    before = [module.end(item) for item in items if module.end(item) <= module.start(marks)]
    splices = [Splice(max(before, default=module.start(marks)), module.end(marks))]
    return [*splices, Splice(module.start(call), module.end(call.func))] if unwrap else splices


def _keep_only(module: Module, outer: ast.expr, inner: ast.expr) -> list[Splice]:
    return [
        Splice(module.start(outer), module.start(inner)),
        Splice(module.end(inner), module.end(outer)),
    ]
