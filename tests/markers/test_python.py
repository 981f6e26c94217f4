import codecs
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.errors import BadInput
from bot.markers.editing import disable
from bot.markers.values import Reason, Target
from tests.markers.sources import REASON, URL, Memory

PLAIN = "def test_a():\n    pass\n"


def test_the_diff_is_the_marker_and_its_import():
    project = Memory({"test_a.py": f'"""Doc."""\nimport os\n\nimport requests\n\n\n{PLAIN}'})

    project.disable("test_a")

    assert project.text("test_a.py") == (
        '"""Doc."""\nimport os\n\nimport pytest  # added by flakybot\nimport requests\n\n\n'
        f'@pytest.mark.skip(reason="{REASON}")\n{PLAIN}'
    )


@pytest.mark.parametrize(
    ("head", "framework", "marker"),
    [
        ("import pytest as pt", "", "@pt.mark.skip("),
        ("from unittest import skip", "nose", "@skip("),
        ("import unittest", "", "@unittest.skip("),
        ("pytest = 1", "pytest", "@flakybot_pytest.mark.skip("),
    ],
)
def test_names_are_spelled_as_the_file_has_them(head, framework, marker):
    project = Memory({"test_a.py": f"{head}\n{PLAIN}"})
    project.disable("test_a", framework=framework)
    assert marker in project.text("test_a.py")


@pytest.mark.parametrize(
    "test",
    [
        "sub/tests/test_op.py::TestA::test_b",
        "tests/test_op.py::TestA::test_b[a::b.c]",
        r"tests\test_op.py::TestA::test_b",
        "/home/ci/work/sub/tests/test_op.py::TestA::test_b",
        "tests.test_op.TestA::test_b[1]",
        "test_op.TestA.test_b",
        "test_op.py:TestA.test_b",
        "test_b (test_op.TestA)",
        "test_b (test_op.TestA.test_b)",
        "TestA::test_b",
        "test_b",
    ],
)
def test_every_spelling_of_an_id(test):
    project = Memory({"sub/tests/test_op.py": "class TestA:\n    def test_b(self): pass\n"})
    assert project.disable(test).test == "sub/tests/test_op.py::TestA::test_b"


SOURCE = """\
{head}import os
# About the class.
class TestBase:
    def test_own(self):
        'é'
        assert os  # a remark

class TestHeir(TestBase):
    size = 1

@__import__("pytest").mark.slow
def test_marked(): pass

from pytest import mark
@mark.parametrize("a, b", [
    ("é", 1),  # first
    ("x", 2)
])
def test_rows(a, b):
    pass

class TestLast(TestBase):
    size = 2
"""
TARGETS = [
    ("TestBase::test_own", []),
    ("TestHeir::test_own", []),
    ("TestLast::test_own", []),
    ("test_marked", []),
    ("test_rows", ["test_rows[x-2]"]),
]


@settings(max_examples=40)
@given(
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    indent=st.sampled_from(["    ", "\t", "  "]),
    saved_as=st.sampled_from(["utf-8", "utf-8-sig", "latin-1", "utf-16"]),
    ends_in_newline=st.booleans(),
    added=st.permutations(TARGETS),
    lifted=st.permutations(TARGETS),
    platform=st.sampled_from([None, "windows"]),
    framework=st.sampled_from(["pytest", "unittest"]),
    xfail=st.booleans(),
)
def test_markers_lift_in_any_order_byte_for_byte(
    newline, indent, saved_as, ends_in_newline, added, lifted, platform, framework, xfail
):
    text = SOURCE.format(head="# coding: latin-1\n" if saved_as == "latin-1" else "")
    text = (text if ends_in_newline else text.rstrip()).replace("    ", indent)
    original = text.replace("\n", newline).encode(saved_as)
    project = Memory({"test_a.py": original})

    for test, cases in added:
        project.disable(test, xfail, cases=cases, platform=platform, framework=framework)
    marked = project.files["test_a.py"].decode(saved_as)
    for test, _ in lifted:
        project.enable(test)

    assert not {"\r", "\n"} & set(marked.replace(newline, ""))
    assert project.files["test_a.py"] == original


def test_markers_lift_after_a_formatter_has_rewrapped_them():
    def formatted(data):
        command = ["ruff", "format", "--isolated", "--line-length=50", "-"]
        return subprocess.run(command, input=data, capture_output=True, check=True).stdout

    original = formatted(SOURCE.format(head="").encode())
    project = Memory({"test_a.py": original})
    for test, cases in TARGETS:
        project.disable(test, cases=cases, platform="linux")
    project.files["test_a.py"] = formatted(project.files["test_a.py"])
    for test, _ in TARGETS:
        project.enable(test)

    # The formatter spread the one marked row over lines, and that stays.
    spread = b'(\n            "x",\n            2,\n        )'
    assert project.files["test_a.py"].replace(spread, b'("x", 2)') == original


def test_an_added_import_stays_once_a_person_uses_it():
    project = Memory({"test_a.py": codecs.BOM_UTF8 + PLAIN.encode()})
    project.disable("test_a")
    project.files["test_a.py"] += b"def test_b():\n    pytest.fail()\n"
    project.enable("test_a")
    assert "import pytest" in project.text("test_a.py")


def test_an_override_stays_once_a_person_has_added_to_it():
    project = Memory({"test_a.py": "class A:\n  def test_a(self): pass\nclass B(A):\n  x = 1\n"})
    project.disable("B::test_a")
    project.files["test_a.py"] = project.files["test_a.py"].replace(b"return", b"warm(); return")
    project.enable("B::test_a")
    assert "warm()" in project.text("test_a.py")
    assert "skip" not in project.text("test_a.py")


def test_a_marker_can_be_widened_but_not_repeated():
    project = Memory({"test_a.py": PLAIN})
    project.disable("test_a", platform="windows")
    assert project.refusal("test_a", platform="windows").reason is Reason.ALREADY_DISABLED
    project.disable("test_a")
    assert project.refusal("test_a").reason is Reason.ALREADY_DISABLED
    project.enable("test_a")
    assert project.text("test_a.py") == PLAIN


def test_cases_that_only_running_would_tell_widen_the_skip_and_say_so():
    rows = "import pytest\n@pytest.mark.parametrize('n', sizes())\ndef test_a(n): pass\n"
    edit = Memory({"test_a.py": rows}).disable("test_a", cases=["test_a[1]"])
    assert (edit.cases, edit.scope, len(edit.notes)) == ((), "test_a.py::test_a", 1)


def test_syntax_newer_than_the_interpreter():
    source = 'type N = int\ndef test_a[T](x: T):\n    print(f"é{x["k"]}", f"{\n1}")\n'
    project = Memory({"test_a.py": source + "def test_b(): pass\n"})
    project.disable("test_b")
    assert f'{source}@pytest.mark.skip(reason="{REASON}")\n' in project.text("test_a.py")


@pytest.mark.parametrize(
    ("source", "test", "reason"),
    [
        (PLAIN, "test_b", Reason.NOT_FOUND),
        ("def test_a(:\n", "test_a", Reason.DOES_NOT_PARSE),
        (b"def test_a(): '\xff'\n", "test_a", Reason.DOES_NOT_PARSE),
        (b"def test_a(): pass\n\0", "test_a", Reason.DOES_NOT_PARSE),
        (PLAIN + "(" * 5000 + ")" * 5000, "test_a", Reason.DOES_NOT_PARSE),
        ("test_a = make()\n", "test_a", Reason.GENERATED),
        ("class T: pass\nsetattr(T, 'test_' + n, f)\n", "T::test_a", Reason.GENERATED),
        (
            "class T:\n @parameterized.expand(R)\n def test_a(s): 1\n",
            "T::test_ab",
            Reason.GENERATED,
        ),
        ("class T:\n @classmethod\n def setUpClass(c): 1\n", "T::setUpClass", Reason.NOT_A_TEST),
        ("def tearDownModule(): 1\n", "tearDownModule", Reason.NOT_A_TEST),
        ("@pytest.fixture\ndef test_db(): 1\n", "test_db", Reason.NOT_A_TEST),
        ("class T:\n def test_a(s): 1\ninstantiate(T)\n", "TCPU::test_a", Reason.GENERATED),
        (f"# Generated by make_tests. Do not edit.\n{PLAIN}", "test_a", Reason.GENERATED),
        ("if X:\n def test_a(): 1\nelse:\n def test_a(): 2\n", "test_a", Reason.AMBIGUOUS),
        ("class T:\n def test_a(s): 1\n", "T", Reason.AMBIGUOUS),
        ("class A:\n def test_a(s): 1\nclass B(A): pass\n", "B::test_a", Reason.UNSUPPORTED_LAYOUT),
        (f"@unittest.skip('old')\n{PLAIN}", "test_a", Reason.ALREADY_DISABLED),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals(source, test, reason):
    assert Memory({"test_a.py": source}).refusal(f"test_a.py::{test}").reason is reason


def test_an_ambiguous_name_lists_what_it_could_mean():
    project = Memory({"a/test_x.py": PLAIN, "b/test_x.py": PLAIN})
    both = ("a/test_x.py::test_a", "b/test_x.py::test_a")
    assert project.refusal("test_a").candidates == both
    assert project.refusal("test_x::test_a").candidates == both
    assert project.disable("test_x::test_a", file="b/test_x.py").test == both[1]


def test_a_bare_name_in_a_mixin_means_the_classes_that_run_it():
    mixin = "class Mixin:\n def test_a(s): 1\nclass TestA(Mixin):\n x = 1\n"
    assert Memory({"test_x.py": mixin}).disable("test_a").test == "test_x.py::TestA::test_a"
    two = Memory({"test_x.py": mixin + "class TestB(TestA): pass\n"})
    assert len(two.refusal("test_a").candidates) == 2


def test_an_id_costs_one_read_and_a_bare_name_has_a_limit():
    project = Memory({f"tests/test_{n}.py": PLAIN for n in range(200)})
    assert project.refusal("test_a").reason is Reason.TOO_MANY_FILES
    assert project.reads == []
    disable(project, Target("tests.test_7::test_a"), URL)
    assert project.reads == ["tests/test_7.py"]


@pytest.mark.parametrize("url", ["7", f'{URL}")\nprint("', f"{URL}\\", "ftp://host/issues/1"])
def test_an_address_that_would_need_escaping_is_refused(url):
    with pytest.raises(BadInput, match="not an issue's address"):
        disable(Memory({"test_a.py": PLAIN}), Target("test_a"), url)


GPU = "@pytest.mark.skipif(not gpu, reason='needs a GPU')\n"


@pytest.mark.parametrize(
    ("marked", "lifted"),
    [
        (f"import unittest\n@unittest.skip(\n  'slow'\n)\n{PLAIN}", PLAIN),
        (f"{GPU}@pytest.mark.skip('Flaky')\n{PLAIN}", GPU + PLAIN),
        (f"@pytest.mark.xfail  # see #12\n{GPU}{PLAIN}", GPU + PLAIN),
        ("def test_a():\n    raise SkipTest('intermittent')\n", PLAIN),
        (
            "@parametrize('n', [param(1, marks=skip('flaky'))])\ndef test_a(n): 1\n",
            "@parametrize('n', [param(1)])\ndef test_a(n): 1\n",
        ),
    ],
)
def test_a_skip_that_a_person_wrote_is_lifted(marked, lifted):
    project = Memory({"test_a.py": marked})
    project.enable("test_a")
    assert project.text("test_a.py") == lifted


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (PLAIN, Reason.NOT_DISABLED),
        (GPU + PLAIN, Reason.NOT_DISABLED),
        (f"@skip('slow')\n{GPU}{PLAIN}", Reason.AMBIGUOUS),
        (f"@skip('flaky')\n@skipIf(a, 'flaky')\n{PLAIN}", Reason.AMBIGUOUS),
        (f"pytestmark = pytest.mark.skip('flaky')\n{PLAIN}", Reason.AMBIGUOUS),
    ],
)
def test_lifting_never_guesses(source, reason):
    assert Memory({"test_a.py": source}).refusal_to_enable("test_a").reason is reason


def test_a_file_that_imports_all_of_another_is_named_and_kept_working():
    gpu = "from test_op import *\n@unittest.skip('slow')\ndef test_gpu(): pass\n"
    project = Memory(
        {"test_op.py": f"import unittest\n@unittest.skip('flaky')\n{PLAIN}", "test_op_gpu.py": gpu}
    )
    project.enable("test_op::test_a")
    assert project.text("test_op.py") == f"import unittest\n{PLAIN}"
    assert "test_op_gpu.py imports this test" in project.disable("test_op::test_a").notes[0]


def test_a_second_name_for_the_test_is_reported():
    edit = Memory({"test_a.py": f"{PLAIN}test_b = test_a\n"}).disable("test_a")
    assert "second name" in edit.notes[0]


@pytest.mark.parametrize(
    "source",
    [
        'import os; TEXT = """\nwords\n"""\n\ndef test_a():\n    pass\n',
        "import pytest\n\n"
        '@pytest.mark.parametrize("n", [1, 2])\n@pytest.mark.parametrize("m", [3, 4])\n'
        'def test_a(n, m):\n    "Adds."; text = """\n    words\n    """\n',
    ],
)
def test_a_line_that_would_land_inside_a_string_is_refused(source):
    project = Memory({"test_x.py": source})

    refusal = project.refusal("test_x.py::test_a", cases=["test_x.py::test_a[3-1]"])

    assert "laid out too unusually" in str(refusal)


def test_a_method_named_without_its_class_is_found_in_its_own_file_first():
    source = "class TestA:\n    def test_a(self):\n        pass\n"
    project = Memory({"test_x.py": source, "test_y.py": source})

    assert project.inspect("test_x.py::test_a").moved_to == "test_x.py::TestA::test_a"
    assert "did you mean test_x.py::TestA::test_a?" in str(project.refusal("test_x.py::test_a"))
