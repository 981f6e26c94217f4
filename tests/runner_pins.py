"""Pins the light runner's dependencies at the versions installed here, with their wheels' hashes.

python -m tests.runner_pins INDEX_URL    # the address of a "simple" package index
"""

import re
import sys
from importlib.metadata import version

import requests

from bot.shipped import shipped

# By package: the languages whose tests need it.
NEEDED = {
    "pydantic pydantic-core annotated-types typing-extensions typing-inspection": "all",
    "ruamel-yaml regex webencodings markupsafe": "all",
    "tree-sitter": "go gtest ctest javascript java rust",
    "tree-sitter-go": "go",
    "tree-sitter-cpp": "gtest ctest",
    "tree-sitter-typescript": "javascript",
    "tree-sitter-java tree-sitter-kotlin": "java",
    "tree-sitter-rust": "rust",
}
FOR_OUR_PYTHONS = re.compile(r"-(?:py3-none|cp3\d+-abi3|cp3(?:1[1-9])-cp3\d+)-")


def pin(index, name):
    page = requests.get(f"{index.rstrip('/')}/{name}/", headers={"Accept": "text/html"}, timeout=60)
    wheels = re.findall(r"([\w.+-]+\.whl)#sha256=(\w{64})", page.text)
    hashes = {
        digest
        for file, digest in wheels
        if file.split("-")[1] == version(name) and FOR_OUR_PYTHONS.search(file)
    }
    assert hashes, f"the index has no wheel of {name} {version(name)}"
    return " \\\n".join(
        [f"{name}=={version(name)}", *(f"  --hash=sha256:{h}" for h in sorted(hashes))]
    )


if __name__ == "__main__":
    parts = ["# What the light runner installs, by language. Written by tests/runner_pins.py."]
    for names, languages in NEEDED.items():
        parts += [f"# for {languages}", *(pin(sys.argv[1], name) for name in names.split())]
    shipped("runner/requirements.txt").write_text("\n".join(parts) + "\n")
