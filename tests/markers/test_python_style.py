"""A marker passes the checks that the file passed before, and comes out without a trace."""

import subprocess
import sys

import pytest

from bot.markers.editing import disable, enable
from bot.markers.tree import WorkingTree
from bot.markers.values import Target

TEST = "def test_a():\n    assert True\n"
RUFF = '[tool.ruff]\nline-length = {}\nlint.select = ["E", "I"]\nformat.quote-style = "{}"\n'
SOURCES = [
    TEST,
    f'"""Words."""\n\n\n{TEST}',
    f"# A licence.\n\n\n{TEST}",
    f"LIMIT = 1\n\n\n{TEST}",
    f"import os\n\n\n{TEST}",
    f"import shop\n\n\n{TEST}",
    f"from __future__ import annotations\n\nfrom shop import cart\n\n\n{TEST}",
    f"import os\nfrom pathlib import Path\n\nfrom . import helpers\n\n\n{TEST}",
    f"import numpy\nimport requests\nfrom attr import define\n\nimport shop\n\n\n{TEST}",
    "import pytest\n\n\n@pytest.mark.parametrize(N, [1, 2])\ndef test_a(n):\n    assert n\n",
    "class TestA:\n    def test_a(self):\n        assert True\n\n\nclass TestB(TestA):\n    pass\n",
]


def complaints(folder):
    done = [
        subprocess.run([sys.executable, "-m", "ruff", *command], cwd=folder, capture_output=True)
        for command in (["check", "--output-format=concise"], ["format", "--diff"])
    ]
    return [one.stdout.decode() for one in done if one.returncode]


def save(folder, files):
    for path, content in files.items():
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_bytes(content)


@pytest.mark.parametrize(("length", "quotes"), [(79, "double"), (88, "single"), (120, "double")])
@pytest.mark.parametrize(
    ("platform", "xfail"), [(None, False), ("windows", False), ("linux", True)]
)
def test_ruff_is_content_and_lifting_restores_the_bytes(tmp_path, length, quotes, platform, xfail):
    url = "https://github.com/acme-laboratories/shop-client/issues/1234"
    name = {"double": '"n"', "single": "'n'"}[quotes]
    sources = {
        f"tests/test_{n}.py": s.replace("N,", name + ",").encode() for n, s in enumerate(SOURCES)
    }
    config = RUFF.format(length, quotes).encode()
    save(tmp_path, sources | {"pyproject.toml": config, "shop/__init__.py": b""})
    assert complaints(tmp_path) == []
    targets = []
    for path, source in sources.items():
        test = f"{path}::{'TestA::' * (b'TestA' in source)}test_a"
        cases = [f"{test}[2]"] if b"parametrize" in source else []
        targets.append(Target(test, "pytest", cases=cases, platform=platform))

    for target in targets:
        save(tmp_path, disable(WorkingTree(tmp_path), target, url, xfail=xfail).files)

    assert complaints(tmp_path) == []
    lifted = [enable(WorkingTree(tmp_path), target).files for target in targets]
    assert lifted == [{path: source} for path, source in sources.items()]
