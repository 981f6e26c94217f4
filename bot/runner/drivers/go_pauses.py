"""Write a `go build -overlay` that lets a Go package pause where its goroutines meet.

The checkout stays as it is, and so does every line's number.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tree_sitter import Node

from bot.markers.go.syntax import parse
from bot.markers.syntax import code_of, walk
from bot.markers.text import Text
from bot.markers.values import CannotMark
from bot.runner.drivers.reloading import INSIDE

_MEETS = re.compile(
    r"<-|^(?:go|select)\b|\bclose\(|\btime\.(?:Sleep|Now|Since|After|New|Tick)|\batomic\.|[cC]ancel\("
    r"|\.(?:R?(?:L|Unl)ock|Wait|Done|Signal|Broadcast|Load|Store|CompareAndSwap|Go|Do"
    r"|Close|Stop|Read|Write|Accept|Dial\w*|Listen\w*|Serve\w*)\("
)
_HOLDERS = ("block", "expression_case", "type_case", "communication_case", "default_case")


def write_overlay(package: Path, top: Path, scratch: Path) -> Path:
    """Copy the package's files to `scratch` with calls to pause, and return the overlay's path."""
    replaced, packages = {}, set()
    for file in sorted(package.resolve().glob("*.go")):
        with suppress(CannotMark, ValueError):  # it stays as it is
            text = Text(file.name, file.read_bytes())
            root, place = parse(text), file.relative_to(top.resolve()).as_posix()
            data = text.data
            for start in sorted(set(_places_to_pause(root)), reverse=True):
                site = json.dumps(f"{place}:{text.line_at(start)},any,", ensure_ascii=False)
                data = data[:start] + f"flakybotPause({site}); ".encode() + data[start:]
            clause = next(node for node in root.named_children if node.type == "package_clause")
            if data != text.data and not re.search(rb"(?m)^//go:build ignore\b", data):
                replaced[file] = data
                packages.add(code_of(clause).split()[-1])
    helper = (INSIDE / "pauses.go.txt").read_text()
    for name in packages:
        ending = "_test.go" if name.endswith("_test") else ".go"
        file = package.resolve() / f"flakybot_pauses{ending}"
        replaced[file] = helper.replace("package PACKAGE", f"package {name}").encode()
    for file, data in replaced.items():
        (scratch / file.name).write_bytes(data)
    paths = {str(file): str(scratch / file.name) for file in replaced}
    (overlay := scratch / "overlay.json").write_text(json.dumps({"Replace": paths}))
    return overlay


def _places_to_pause(root: Node) -> Iterator[int]:
    """Yield the offset of each statement that meets another goroutine, or that follows one.

    The first statement of a closure or of a `select` case counts too: either may run late.
    """
    for holder in (node for node in walk(root) if node.type in _HOLDERS):
        is_closure = holder.parent is not None and holder.parent.type == "func_literal"
        follows = is_closure or holder.type == "communication_case"
        for statement in _statements(holder):
            meets = bool(_MEETS.search(code_of(statement).partition("\n")[0]))
            if meets or follows:
                yield statement.start_byte
            follows = meets


def _statements(holder: Node) -> list[Node]:
    lists = (node for node in holder.named_children if node.type == "statement_list")
    return [node for listed in lists for node in listed.named_children if node.type != "comment"]
