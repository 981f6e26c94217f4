"""What `redact` leaves out of an error, and what it keeps."""

import random
import uuid
from string import ascii_letters, ascii_lowercase, ascii_uppercase, digits

import pytest

from bot.model.names import key_of
from bot.model.redaction import may_hold_secrets, redact, redact_command, redact_failure, redact_id
from tests.redaction.invented import COMMIT, RANDOM, WORDS, invented

BY_PLACE = [
    "conf = ('ci', 'VALUE')",
    'a = 1, b = "it\'s VALUE", c = None',
    "conf       = {'a': 1,\n 'b': ['x',\n       'VALUE']}",
    "conf = Settings(shop='VALUE', port=80)",
    "conf = <Client shop=VALUE>",
    "conf = VALUE",
    "conf = <Account ci VALUE>, other = Account(VALUE)",
    "where 1 = <function call at 0x7f3a9c2b1d50>(['deploy', 'VALUE'])",
    "where 1 = <function call at 0x7f3a9c2b1d50>('deploy VALUE', shell=True)",
    ">   assert os.environ['SHOP'] == 'x'\nE   assert 'VALUE' == 'x'",
    "conf = b'VALUE'",
    "conf = {'a': '" + "x" * 120 + "...', 'b': 1, 'c': '" + "y" * 100 + "', 'd': 'VALUE'}",
    "conf = {'a': '" + "x" * 120 + "...: 1, 'c': '" + "y" * 100 + "', 'd': 'VALUE'}",
    "t.py:3: in test_a\n    assert ok\nE   assert False\n        shop       = 'VALUE'",
    "  File \"t.py\", line 3, in test_a\n    check()\n    shop = 'VALUE'\nAssertionError",
    "\u2502 \u2502 shop = 'VALUE' \u2502 \u2502",
    "Max retries exceeded with url: /maps?zoom=3&shop=VALUE (Caused by X)",
    'Get "https://a.test/?shop=VALUE": EOF',
    "https://a.test/x?a=1&amp;shop=VALUE",
    "https://a.test/x#shop=VALUE&expires=3",
    "Command '['deploy', 'VALUE']' returned non-zero exit status 1.",
    "Command '('deploy', '-pVALUE')' timed out after 1 seconds",
    "Command '[PosixPath('/bin/deploy'), 3, '--shop=VALUE']' died with <Signals.SIGKILL: 9>.",
    "Command '['deploy', '--shop', 'VALUE…",
    "Command 'SHOP=VALUE deploy --shop 'a VALUE'' returned non-zero exit status 1.",
    "where 1 = CompletedProcess(args=['deploy', 'VALUE'], returncode=1).returncode",
    "where 1 = CompletedProcess(args='deploy VALUE', returncode=1).returncode",
    "<Popen: returncode: 1 args: ['deploy', 'VALUE']>",
    "Error: Command failed: deploy --shop VALUE\nrefused",
    "Command failed with exit code 1: deploy VALUE",
    "  spawnargs: [\n    'VALUE',\n    '--shop'\n  ]",
    "Cmd('git') failed due to: exit code(128)\n  cmdline: git push VALUE",
    "E   assert 'VALUE' == 'x'\nE    +  where 'VALUE' = Config.password",
    "E   assert 'VALUE' == 'x'\nE    +  where 'VALUE' = getenv('SHOP_PASSWORD')",
    ">   assert os.environ['API_TOKEN'] == 'x'\nE   assert 'VALUE' == 'x'\nE     + VALUE",
    "  File \"t.py\", line 3, in test_a\n    self.assertEqual(conf.password, 'x')\n"
    "AssertionError: 'VALUE' != 'x'",
    'Expected: "x"\nReceived: "VALUE"\n\n  > 3 |   expect(config.apiKey).toBe("x");',
    "creds = ('ci', 'VALUE')\n\nE   OSError: VALUE was refused",
    "OSError: postgres://ci:VALUE@db/x refused VALUE",
    "OSError: bad Settings(client_secret_prod='VALUE')",
    "ran ['deploy', '--password', 'VALUE']",
]

KEPT = [
    "assert 'apple pie' == 'pear tart'",
    "assert {'user': 'alice', 'role': 'admin'} == {}",
    ">   assert token.kind == 'keyword'\nE   assert 'identifier' == 'keyword'",
    "retries = 3, ratio = 0.25, ok = True, conn = None",
    "self = <tests.test_a.TestA testMethod=test_b>",
    "self = <shop.Cart object at 0x7f3a9c2b1d50>",
    "job = <Thread(Thread-12, started 2026-09-01 01:10:00+00:00)>, f = <function a.<locals>.b>",
    "data = array([1., 2., ..., 3.], dtype=float32)",
    "tmp_path = PosixPath('/tmp/pytest-of-ci/pytest-0/test_a0')",
    f"commit = '{COMMIT}', seed = '18446744073709551615'",
    "    def test_a():\n        a_very_long_name = 'written in the source'\n>       check()",
    "  File \"t.py\", line 3, in test_a\n    shop = open('the source')\nOSError",
    "assert 1.7179718017578125e-05 < 0.1234567890123456f, id 104478415088386373.chunk",
    "url: /items?page=2&all=true",
    f"Command '['git', 'checkout', '{COMMIT}', '--', 'src/a.py']' returned non-zero exit status 1",
    "Command '['/usr/bin/python3', '-m', 'shop.cli', '--port=80', '/tmp/a.txt']' timed out",
    f"expected {COMMIT} but HEAD is {COMMIT[:12]}",
    f"image sha256:{invented(64, '0123456789abcdef')}",
    f"-Dtests.seed={invented(16, '0123456789ABCDEF')}:{invented(16, '0123456789ABCDEF', 1)}",
    f"cc {invented(64, '0123456789abcdef')} # shrinks to x = 0",
    f"@reproduce_failure('6.1.0', b'{invented(90)}/{invented(30, seed=1)}=')",
    "TestHttp2ClientV2 test_conv2d_fp16_nhwc cp311-cp311-manylinux_2_17_x86_64 sha256WithRSA",
    "at org.apache.hadoop.hdds.scm.XceiverClientGrpc.lambda$send$0(XceiverClientGrpc.java:3)",
    "libmxnet.so(_ZN5mxnet2op12FCComputeGPUEv+0x3f) /tmp/tmpx8f2kq1z 2026-09-01T01:10:00.123456Z",
    "    at .../node_modules/jest-circus/build/utils.js:298:28",
]


@pytest.mark.parametrize("text", BY_PLACE)
def test_a_value_is_left_out_by_its_place(text):
    redacted = redact(text.replace("VALUE", WORDS))

    assert not any(word in redacted for word in WORDS.split("-"))
    assert redact(redacted) == redacted


@pytest.mark.parametrize("text", KEPT)
def test_what_a_maintainer_needs_stays(text):
    assert redact(text) == text


def test_names_and_flags_stay_beside_what_is_left_out():
    before = f"conf = {{'shop': '{WORDS}', 'port': 80}}\n\nCommand '['a', '--shop', '{WORDS}']'"

    assert redact(before) == before.replace(WORDS, "***")


@pytest.mark.parametrize(
    "alphabet",
    [
        ascii_letters + digits,
        ascii_letters + digits + "+/",
        ascii_letters + digits + "-_",
        ascii_lowercase + digits,
        ascii_uppercase + "234567",
        "0123456789abcdef",
    ],
)
def test_nearly_every_random_string_is_found_in_prose(alphabet):
    secrets = [invented(24, alphabet, seed) for seed in range(200)]
    left = [redact(f"refused {secret} today")[8:-6].replace("*", "") for secret in secrets]

    assert sum(len(rest) > 8 for rest in left) <= 2


def test_a_path_loses_only_its_random_part():
    key = uuid.UUID(int=random.Random(0).getrandbits(128))

    assert redact(f"/services/{RANDOM}/send job-{key}") == "/services/***/send job-***"


def test_what_is_left_of_a_shortened_secret_goes_too():
    key = invented(32, "0123456789abcdef")

    assert redact(f"assert '{key[:12]}...{key[-13:]}' == 'x'") == "assert '***' == 'x'"
    assert key[-6:] not in redact(f"assert {{'a': '...{key[-6:]}'}} == 1\n+ {key}")


def test_redacting_twice_changes_nothing_more():
    lines = [*BY_PLACE, *KEPT]
    for seed in range(300):
        text = "\n\n".join(random.Random(seed).sample(lines, 3))
        once = redact(text.replace("VALUE", invented(seed % 30 + 6, seed=seed)))
        assert redact(once) == once, seed


def test_errors_that_differ_in_words_that_were_left_out_are_told_apart():
    def failure(*words):
        return redact_failure(
            f"Command '{['deploy', *words]}' returned non-zero exit status 1.", ""
        )

    start, stop = failure("start", "node1", RANDOM), failure("stop", "node1", RANDOM)

    assert start.message == stop.message and start.left_out != stop.left_out
    assert failure("start", "node2", invented(seed=1)).left_out == start.left_out
    assert failure("--password", WORDS).left_out == ""


@pytest.mark.parametrize(
    "test",
    ["t.py::test_a[ci-{}]", "pkg::TestA/{}", "a.B::c(String)[1] {}", "m.A::test_a (key='{}')"],
)
def test_cases_with_random_parameters_stay_apart_under_one_key(test):
    first, second = (test.format(invented(seed=seed)) for seed in (0, 1))

    assert may_hold_secrets(["t.py::test_plain", first])
    assert RANDOM not in redact_id(first) != redact_id(second)
    assert redact_id(redact_id(first)) == redact_id(first)
    assert key_of(redact_id(first)) == redact_id(key_of(first))


@pytest.mark.parametrize("test", ["a.test.js::logs in with {}", "m.A::test_login_1_{}"])
def test_a_name_that_was_made_from_a_secret_has_one_key(test):
    test = test.format(RANDOM)

    assert RANDOM not in redact_id(test)
    assert key_of(redact_id(test)) == redact_id(key_of(test))


def test_the_quick_check_misses_no_id_that_redaction_changes():
    alphabets = [ascii_letters + digits + "-_/", ascii_lowercase + digits, "0123456789abcdef"]
    for seed in range(3000):
        test = f"t.py::test_a[{invented(seed % 31 + 6, alphabets[seed % 3], seed)}]"
        assert may_hold_secrets([test]) or redact_id(test) == test, test


def test_a_function_s_own_name_is_never_changed():
    assert redact_id(f"t.py::test_{RANDOM}[float32]") == f"t.py::test_{RANDOM}[float32]"


def test_a_command_s_pattern_matches_any_value_in_place_of_a_secret():
    assert redact_command(f"go test -run '^TestA$/^{RANDOM}$'") == "go test -run '^TestA$/^.*$'"


def test_a_command_runs_all_cases_of_a_test_with_a_secret_parameter():
    command = "CI=1 MY_MODE=a MY_ZONE=b flakybot rerun {} --seed 7 --after 't.py::test_b[2]'"

    assert redact_command(command.format(f"'t.py::test_a[{RANDOM}]'")) == command.format(
        "t.py::test_a"
    )
