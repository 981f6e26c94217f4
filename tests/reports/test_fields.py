"""Keys, kinds, redaction and commands."""

import json
import subprocess
import sys

import pytest

from bot.model.names import key_of
from bot.model.redaction import redact
from bot.model.results import Seed
from bot.reports.kinds import kind_of
from bot.reports.merging import merge
from bot.reports.reproduce import reproduce
from tests.reports.reading import SAMPLES, failures, outcomes, read, suite

SECRET = "Zq8x" * 9


@pytest.mark.parametrize(
    ("test", "key"),
    [
        ("tests/test_op.py::TestA::test_b[a::b[0]]", "tests.test_op.TestA.test_b"),
        ("tests.test_op.TestA::test_b[v1/2]", "tests.test_op.TestA.test_b"),
        ("Sizes/Pool::Even/1", "Pool.Even"),
        ("My/Pool/0::Even", "Pool.Even"),
        ("demo/calc::TestParse/a/b", "demo.calc.TestParse"),
        ("org.A::name(int)[1]", "org.A.name"),
        ("m.A::test_sub (i=1)", "m.A.test_sub"),
        ("m::test_gen(1, 'a)')", "m.test_gen"),
        ('N.C::Add<Int32>(s: "x)")', "N.C.Add"),
        ("a.test.js::parse(1)", "a.test.js.parse(1)"),
        ("e2e::[sig] mounts [Slow]", "e2e.[sig] mounts [Slow]"),
    ],
)
def test_key(test, key):
    assert key_of(test) == key


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("assert reply == 'timed out'", "assertion"),
        ("AssertionError: Not equal to tolerance rtol=1e-07", "tolerance"),
        ("Failed: Timeout >1.0s", "timeout"),
        ("requests.exceptions.ReadTimeout: slow", "network"),
        ("RuntimeError: CUDA out of memory.", "oom"),
        ("OSError: No space left on device", "infrastructure"),
        ("KeyError: 'timeout'", "error"),
    ],
)
def test_kind(message, kind):
    assert kind_of(message) == kind


@pytest.mark.parametrize(
    "text",
    [
        "https://user:{}@host/a",
        "https://host/a?X-Amz-Signature={}",
        "ghp_{}",
        "Authorization: Bearer {}",
        "AWS_SECRET_ACCESS_KEY={}",
        "{{'password': '{}'}}",
        "-Djavax.net.ssl.keyStorePassword={}",
        "deploy --api-token {}",
        "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_secret_reaches_no_field(text):
    text = text.format(SECRET)
    record = f'<testcase name="t[{text}]"><failure message="{text}">{text}</failure></testcase>'
    assert "Zq8x" not in repr(read(suite(record)))


@pytest.mark.parametrize(
    "text", ["test_token::test_a", "token = next(tokens)", "http://host:80/a", "MXNET_TEST_SEED=1"]
)
def test_harmless_text_is_kept(text):
    assert redact(text) == text


def test_command_from_xml_alone_fails_the_same_test(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/test_op.py").write_text(
        "import os, pytest\nclass TestA:\n"
        "    @pytest.mark.parametrize('x', ['a', \"it's $HOME\"])\n"
        "    def test_b(self, x): assert os.environ['SIM'] != '4 2'\n"
    )
    test = "tests.test_op.TestA::test_b[it's $HOME]"
    command = reproduce(test, "pytest", None, [Seed("SIM", "4 2")])
    done = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert list(failures(read(done.stdout))) == ["tests/test_op.py::TestA::test_b[it's $HOME]"]
    assert "assert '4 2' != '4 2'" in done.stdout


def test_module_seed_runs_the_whole_file():
    command = reproduce("t.py::test_a", "pytest", None, [Seed("MXNET_MODULE_SEED", "1")])
    assert command == "MXNET_MODULE_SEED=1 python -m pytest t.py"


def test_pass_in_another_file_is_a_retry_only_if_it_reran_failures():
    red = read(suite('<testcase name="a"><failure/></testcase><testcase name="b"/>'))
    other = read(suite('<testcase name="a"/><testcase name="b"/>'))
    assert outcomes(merge([red, other]), "a") == ["failed"]
    assert outcomes(merge([red, read(suite('<testcase name="a"/>'))]), "a") == ["failed", "passed"]


def test_parse_merges_its_files(cli):
    done = cli("parse", SAMPLES / "pytest.xml", SAMPLES / "pytest_dots.log", "--json")
    assert len(json.loads(done.stdout)["results"]) == 8
    assert cli("parse", "missing.xml").returncode == 2


def test_parse_imports_no_server():
    code = "import sys, handlers.cli.parse; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pydantic", "aiohttp", "sqlalchemy", "dbos"} & set(modules)


def test_upload_token_is_redacted():
    assert redact("sent flakybot_" + "0a" * 24) == "sent ***"


def test_long_ids_fit_an_index_and_stay_apart():
    records = "".join(f'<testcase name="t[{"😀" * 900}{n}]"/>' for n in range(2))
    ids = {result.test for result in read(suite(records)).results}
    assert len(ids) == 2
    assert all(len(test.encode()) <= 1000 and key_of(test) == "s.t" for test in ids)
