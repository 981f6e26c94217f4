"""Hold the clock still for the length of a test."""

import ast
from collections.abc import Iterator

from bot.markers.python.module import last_line
from bot.runner.changes import value_of
from bot.runner.fixing.functions import Definition, split_place
from bot.runner.fixing.rules.case import Candidate, Case
from bot.runner.fixing.rules.editor import Editor, module_name

MOMENT = (2024, 5, 15, 12)  # noon on a Wednesday, far from the end of anything
DOES = "The clock now stands still while the test runs."
_READS = {
    "time.time": "time",
    "datetime.datetime.now": "datetime",
    "datetime.datetime.utcnow": "datetime",
    "datetime.datetime.today": "datetime",
    "datetime.date.today": "date",
}

Read = tuple[str, str, str]  # the file, the name by which it knows the clock, and the method


def hold_still(case: Case) -> Iterator[Candidate]:
    changes, test = case.weakness.trigger.changes, case.test
    if not test or not value_of("clock", changes) or value_of("zone", changes) not in ("", "UTC"):
        return
    if reason := _why_not(case, test):
        case.reasons.append(reason)
        return
    if any(b"from freezegun import" in case.functions.files.read(path) for path in _tests(case)):
        editor = case.editor(test.module.path)
        moment = editor.string("{}-{:02}-{:02} {:02}:00".format(*MOMENT))
        editor.decorate(test, f"@{editor.spell('freezegun.freeze_time')}({moment})")
        yield case.candidate(DOES, editor)
    seen = case.checkout.lab(case.base).run(case.control).seen
    places = dict.fromkeys(place for place, _ in seen.get("clock", ()))
    reads = [read for place in places for read in _reads_at(case, place)]
    if reads:
        editor = case.editor(test.module.path)
        editor.insert_first(test, _freezing(case, editor, test, reads))
        yield case.candidate(DOES, editor)


def _why_not(case: Case, test: Definition) -> str:
    """Say where the product is at fault, if a clock that stands still could hide that."""
    where = case.weakness.where
    if value_of("cross", case.weakness.trigger.changes):
        if len(where) > 1 and not any(map(case.is_in_tests, where)):
            return (
                f"The product's code reads the clock twice, at {where[0]} and {where[1]}. A still "
                "clock would hide that from the test, but not from its users."
            )
        return ""
    outside = [p for p in (*case.failed_in[-1:], *where) if not test.has_line(*split_place(p))]
    return "".join(
        f"The date is handled at {place}, outside the test. A still clock would hide a fault there."
        for place in outside[:1]
    )


def _tests(case: Case) -> list[str]:
    return list(filter(case.checkout.is_test_code, case.functions.files.paths))


def _reads_at(case: Case, place: str) -> Iterator[tuple[str, Read]]:
    path, line = split_place(place)
    if not (module := case.functions.module(path)):
        return
    for call in (node for node in ast.walk(module.tree) if isinstance(node, ast.Call)):
        if call.lineno <= line <= last_line(call) and (kind := _READS.get(module.dotted(call))):
            name = ast.unparse(call.func)
            holder, _, method = (f"{name}." if kind == "time" else name).rpartition(".")
            yield kind, (path, holder, method)


def _freezing(
    case: Case, editor: Editor, test: Definition, reads: list[tuple[str, Read]]
) -> list[str]:
    """Return the lines that put a still clock in the place of each one that was read."""
    lines: list[str] = []
    patches: dict[str, str] = {}
    for kind in dict.fromkeys(kind for kind, _ in reads):
        own = [read for other, read in reads if other == kind]
        still = "lambda: now" if kind == "time" else f"Still{kind.title()}"
        if kind == "time":
            lines += [f"now = {editor.spell('time.time')}()"]
        else:
            lines += _still_class(editor, still, kind, sorted({method for *_, method in own}))
        for path, holder, _ in own:
            if "." in holder:  # through its module, for all who use it that way
                target = editor.string("time.time" if kind == "time" else f"datetime.{kind}")
            elif path == test.module.path:
                target = "f" + editor.string(f"{{__name__}}.{holder}")
            else:
                target = editor.string(f"{module_name(case.functions, path)}.{holder}")
            patches[target] = still
    near = test.node.body[-1]
    for target, still in patches.items():
        if editor.takes_fixtures(test):
            start = f"{editor.fixture(test, 'monkeypatch')}.setattr"
            lines += editor.call(near, start, target, still)
        else:
            start = f"patcher = {editor.spell('unittest.mock.patch', 'unittest.mock')}"
            lines += editor.call(near, start, target, still)
            lines += ["patcher.start()", "self.addCleanup(patcher.stop)"]
    return lines


def _still_class(editor: Editor, name: str, kind: str, methods: list[str]) -> list[str]:
    moment = ", ".join(map(str, MOMENT[: 3 if kind == "date" else 4]))
    lines = [f"class {name}({editor.spell(f'datetime.{kind}')}):"]
    for method in methods:
        parameters, zone = (", tz=None", ", tzinfo=tz") if method == "now" else ("", "")
        lines += ["    @classmethod", f"    def {method}(cls{parameters}):"]
        lines += [f"        return cls({moment}{zone})", ""]
    return lines
