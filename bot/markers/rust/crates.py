"""Read a Cargo workspace's packages and targets, and follow their `mod` declarations."""

import posixpath
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import tree_sitter_rust
from tree_sitter import Node

from bot.markers.files import Files
from bot.markers.syntax import code_of, parts, tree_of
from bot.markers.text import Text
from bot.markers.values import CannotMark, Reason

_FOLDERS = {"bin": "src/bin", "test": "tests", "bench": "benches", "example": "examples"}
_MAX_DEPTH = 30


@dataclass(frozen=True)
class CrateRoot:
    package: str
    kind: str  # lib, bin, test, bench or example
    name: str
    path: str

    @property
    def prefixes(self) -> list[list[str]]:
        """Return the prefixes that cargo and nextest put before this target's test paths."""
        binary = self.name if self.kind == "test" else f"{self.kind}/{self.name}"
        nextest = [self.package] if self.kind == "lib" else [self.package, binary]
        return [[plain(word) for word in spelling] for spelling in ([self.name], nextest)]


def plain(word: str) -> str:
    return word.replace("-", "_").removeprefix("r#")


def roots_of(files: Files, manifest: str) -> list[CrateRoot]:
    try:
        said: dict[str, Any] = tomllib.loads(files.read(manifest).decode("utf-8-sig", "replace"))
    except tomllib.TOMLDecodeError as error:
        raise CannotMark(Reason.DOES_NOT_PARSE, f"{manifest} does not parse: {error}") from None
    folder, package = posixpath.dirname(manifest), str(said.get("package", {}).get("name", ""))
    found = {"src/lib.rs": ("lib", package), "src/main.rs": ("bin", package)}
    inside = [p.removeprefix(f"{folder}/") for p in files.paths if p.startswith(folder)]
    for kind, home in _FOLDERS.items():
        usual = (re.fullmatch(rf"{home}/([^/]+?)(?:/main)?\.rs", path) for path in inside)
        found |= {match[0]: (kind, match[1]) for match in usual if match}
        found |= {t["path"]: (kind, t.get("name", "")) for t in said.get(kind, []) if "path" in t}
    if library := said.get("lib"):
        found[library.get("path", "src/lib.rs")] = ("lib", library.get("name", package))
    roots = (
        CrateRoot(package, kind, name, posixpath.normpath(posixpath.join(folder, path)))
        for path, (kind, name) in found.items()
    )
    return [root for root in roots if package and root.path in files.paths]


def attributes_of(item: Node) -> list[Node]:
    return _attributes_in(item.parent).get(item.start_byte, []) if item.parent else []


@lru_cache(maxsize=4)
def _attributes_in(block: Node) -> dict[int, list[Node]]:
    """Map the start of each item in a block to its attributes.

    Stepping back from each item would be quadratic in a run of comments.
    """
    found, waiting = {}, []
    for node in block.named_children:
        if node.type == "attribute_item":
            waiting.append(node)
        elif "comment" not in node.type:
            found[node.start_byte], waiting = waiting, []
    return found


def attribute_name(attribute: Node) -> str:
    return re.split(r"[^\w:]", code_of(attribute).lstrip("#[ "))[0]


@dataclass(frozen=True)
class RustModule:
    text: Text
    node: Node  # a whole file, or the braces of `mod name { ... }`
    names: tuple[str, ...]  # its path in the crate
    folder: str  # where the files of its own modules lie

    @cached_property
    def functions(self) -> list[Node]:
        return parts(self.node, "function_item")

    def inline(self, only: str | None = None) -> Iterator["RustModule"]:
        for item in parts(self.node, "mod_item"):
            name, body = plain(code_of(item, "name")), item.child_by_field_name("body")
            if body and only in (None, name):
                folder = posixpath.join(self.folder, _path_of(item) or name)
                yield RustModule(self.text, body, (*self.names, name), folder)

    def children(self, files: Files, only: str | None = None) -> Iterator["RustModule"]:
        if len(self.names) > _MAX_DEPTH:
            return
        yield from self.inline(only)
        items = [
            item for item in parts(self.node, "mod_item") if not item.child_by_field_name("body")
        ]
        declared = [(plain(code_of(item, "name")), _path_of(item)) for item in items]
        # Such as `cfg_unix! { mod pipes; }`.
        for macro in parts(self.node, "macro_invocation", "expression_statement"):
            declared += [(name, None) for name in re.findall(r"\bmod (\w+);", code_of(macro))]
        start = posixpath.dirname(self.text.path) if self.node.parent is None else self.folder
        for name, given in dict.fromkeys(declared):
            usual = [posixpath.join(self.folder, name + end) for end in (".rs", "/mod.rs")]
            paths = [posixpath.join(start, given)] if given else usual
            for path in map(posixpath.normpath, paths if only in (None, name) else ()):
                if path in files.paths:
                    yield module_in(files.text(path), (*self.names, name), owns_folder=bool(given))


def module_in(text: Text, names: tuple[str, ...] = (), owns_folder: bool = True) -> RustModule:
    owns_folder |= text.path.endswith("/mod.rs")
    folder = posixpath.dirname(text.path) if owns_folder else text.path.removesuffix(".rs")
    return RustModule(text, tree_of(text, tree_sitter_rust.language()), names, folder)


def _path_of(item: Node) -> str | None:
    given = (
        re.match(r'#\[path\s*=\s*"(.*)"', code_of(attribute)) for attribute in attributes_of(item)
    )
    return next((found[1] for found in given if found), None)
