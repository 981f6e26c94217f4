"""Imports point down the table in docs/architecture.md."""

import ast
import re
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

TOP = Path(__file__).parents[1]
TABLE = re.findall(
    r"^\| (`(?:bot|handlers)/.*?) \|", (TOP / "docs/architecture.md").read_text(), re.M
)
LAYERS = [
    path.removesuffix(".py").strip("/").replace("/", ".")
    for row in TABLE
    for path in re.findall(r"`(.*?)`", row)
]


def imports_of(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def layer_of(module):
    [layer] = [one for one in LAYERS if f"{module}.".startswith(f"{one}.")]
    return LAYERS.index(layer)


@pytest.mark.parametrize("package", ["bot", "handlers"])
def test_no_module_imports_from_above(package):
    for file in set((TOP / package).rglob("*.py")) - {TOP / "bot/__init__.py"}:
        own = layer_of(".".join(file.relative_to(TOP).with_suffix("").parts))
        ours = [name for name in imports_of(file) if name.startswith(("bot.", "handlers."))]
        assert [name for name in ours if layer_of(name) < own] == [], file


def import_graph(group):
    """Which group imports which. `group` gives a module's group."""
    files = {
        ".".join(file.relative_to(TOP).with_suffix("").parts).removesuffix(".__init__"): file
        for package in ("bot", "handlers")
        for file in (TOP / package).rglob("*.py")
    }
    graph = defaultdict(set)
    for module, file in files.items():
        for name in imports_of(file):
            imported = name if name in files else name.rpartition(".")[0]
            if imported in files and group(imported) != group(module):
                graph[group(module)].add(group(imported))
    return graph


def feature_of(module):
    return ".".join(module.split(".")[:3]) if module.startswith("bot.jobs.") else module


@pytest.mark.parametrize("group", [str, feature_of], ids=["modules", "features"])
def test_there_is_no_import_circle(group):
    order = list(TopologicalSorter(import_graph(group)).static_order())

    assert order.index("bot.jobs.catalog") < order.index("bot.jobs.dispatch")
