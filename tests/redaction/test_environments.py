"""A printed environment or header map loses its values, whatever their names."""

import subprocess
import sys
import textwrap

import pytest

from bot.model.redaction.environments import without_environments
from tests.reports.reading import read

VALUE = "q8Zr2LmN4vXc7Tb1"

MAPS = [
    "where get = environ({'PAY': 'VALUE'}).get",
    "assert 'X' in environ({'A': 'b', 'SHELL': '/bin/b...VALUE', 'Z': 'z'})",
    "assert 'X' in environ({'A': 'b', 'SHE...AY': 'VALUE', 'Z': 'z'})",
    "assert 'X' in environ({'A': 'b..., 'PAY': 'VALUE'})",
    "assert 'X' in environ({'A': 'b...AY': 'VALUE'})",
    "assert 'X' in environ({'ACCEPT_E...VALUE', 'Z': 'VALUE'})",
    "FAILED t.py::test_a - assert 'X' in environ({'PAY': 'VALUE...",
    "environ({'A': \"it's VALUE\", 'B': '{\"k\": \"VALUE\"}', 'C': 'a, b: VALUE', 'D': ''})",
    "environ({b'PAY': b'VALUE'})",
    "assert 'X' in {'ACCEPT_EULA': 'Y', 'AGENT': '/opt', 'PAY': 'VALUE', ...}",
    "copy = {'PAY': 'VALUE', 'PATH': '/bin', 'lower': 'VALUE'}",
    "E   {'HOME': '/root',\nE    'PAY': 'a long one '\nE           'VALUE',\nE    'Z': 'VALUE'}",
    "assert {'ACCEPT_EULA...VALUE', ...} == {}",
    "assert {'A_SHOP': 'a...VALUE', ...} == {}",
    "kwargs = {'cwd': None, 'env': {'pay': 'VALUE'}}",
    "Headers({'host': 'a.test', 'x-shop': 'VALUE'})",
    "headers={'Shop': 'VALUE'}",
    "<CIMultiDictProxy('Shop': 'VALUE', 'Date': 'today')>",
    "[(b'shop', b'VALUE'), (b'content-type', b'text/plain')]",
    '{"headers":{"shop":"VALUE","age":3,"other":["VALUE"]}}',
    "{\n  SHELL: '/bin/sh',\n  PAY: 'VALUE',\n  npm_config_x: 'VALUE'\n}",
    '    - Object {\n    -   "CI": "true",\n    +   "PAY": "VALUE",\n      }',
    'expected {"HOME"=>"/root", "PAY"=>"VALUE"} to include',
    'expected {"HOME" => "/root", "PAY" => "VALUE"} to include',
    "but was: <{PATH=/bin, PAY=a VALUE, JAVA_HOME=/opt}>",
    "env_test.go:9: [HOME=/root PAY=VALUE]",
    '[]string{"HOME=/root", "PAY=VALUE"}',
    "map[HOME:/root PAY:VALUE]",
    "map[Content-Type:[text/plain] Shop:[VALUE]]",
    'http.Header{"Shop":[]string{"VALUE"}}',
    "HOME=/root\nPAY=VALUE\nEMPTY=\nZ=VALUE==",
    "GET / HTTP/1.1\nShop: VALUE\nUser-Agent: curl\n\nbody",
]


@pytest.mark.parametrize("text", MAPS)
def test_no_value_is_left(text):
    cleaned = without_environments(text.replace("VALUE", VALUE))

    assert VALUE not in cleaned
    assert without_environments(cleaned) == cleaned


def test_names_seeds_and_the_rest_of_the_line_stay():
    before = "where environ({'PAY': 'x', 'PYTHONHASHSEED': '42', 'WALLET_SEED': 'a b'}).get is None"
    after = (
        "where environ({'PAY': '***', 'PYTHONHASHSEED': '42', 'WALLET_SEED': '***'}).get is None"
    )

    assert without_environments(before) == after


@pytest.mark.parametrize(
    "text",
    [
        "assert {'a': 1, 'b': 'two'} == {'a': 2}",
        "assert {'USD': '1', 'EUR': '2', 'GBP': '3'} == {}",
        "Expected: 3\nReceived: 2",
        "ValueError: PATH is not set\nKeyError: 'HOME'",
        "MXNET_TEST_SEED=7 python -m pytest tests",
        "def test_a(headers: dict, env: str):\n    assert env['MODE'] == 'a'",
        "ERROR: no user\nWARNING: late\nINFO: done",
    ],
)
def test_other_text_is_left_alone(text):
    assert without_environments(text) == text


@pytest.mark.parametrize("flags", [[], ["-vv", "-l"]])
def test_what_pytest_really_prints(tmp_path, flags):
    source = """
        import os
        def test_get(): assert os.environ.get("MODE")
        def test_in(): assert "MODE" in os.environ
        def test_index(): os.environ["MODE"]
        def test_equal(): assert dict(os.environ) == {}
        def test_copy():
            mine = os.environ.copy()
            assert "MODE" in mine
    """
    (tmp_path / "test_env.py").write_text(textwrap.dedent(source))
    env = {f"{letter}_SHOP": f"{VALUE}{letter}" for letter in "ABCDEFGHXYZ"}
    env = {**env, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "LAST": VALUE}
    command = [sys.executable, "-m", "pytest", "--junitxml=report.xml", *flags]
    log = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True).stdout

    for printed in (log, (tmp_path / "report.xml").read_bytes()):
        results = read(printed).results
        assert VALUE.encode() in printed
        assert len(results) == 5
        kept = "\n".join(one.message + "\n" + one.excerpt for one in results)
        assert [line for line in kept.split("\n") if VALUE[:5] in line or VALUE[-5:] in line] == []
