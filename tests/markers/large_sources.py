"""Source files of any width or depth in each language. Each function returns (files, target)."""

from bot.markers.values import Target


def repeated(template, count):
    return "".join(template.replace("§", str(n)) for n in range(count))


def python(body, test="test_last"):
    return {"test_a.py": f"import pytest\n\n{body}"}, Target(f"test_a.py::{test}", "pytest")


def script(body, title="last", framework="jest"):
    return {"a.test.js": body}, Target(f"a.test.js::{title}", framework)


def go(body, test="TestLast"):
    files = {"go.mod": "module m\n", "a_test.go": f'package m\n\nimport "testing"\n\n{body}'}
    return files, Target(f"m::{test}", "go")


def java(body, owner="ATest"):
    source = f"import org.junit.jupiter.api.*;\n\nclass ATest {{\n{body}}}\n"
    return {"src/test/java/ATest.java": source}, Target(f"{owner}::last", "maven")


def kotlin(body):
    source = f"import org.junit.jupiter.api.*\n\nclass ATest {{\n{body}}}\n"
    return {"src/test/kotlin/ATest.kt": source}, Target("ATest::last", "gradle")


def rust(body):
    files = {"Cargo.toml": '[package]\nname = "m"\n', "src/lib.rs": body}
    return files, Target("m::last", "cargo")


def gtest(body):
    return {"a_test.cc": body}, Target("Suite::Last", "gtest", "a_test.cc")


def ctest(body):
    return {"CMakeLists.txt": body}, Target("last", "ctest")


def ruby(body):
    return {"a_spec.rb": body}, Target("a_spec::last", "rspec", "a_spec.rb")


# By language: its files, a test, a skipped test, the last test, and a block's two ends.
LANGUAGES = {
    "python": (
        python,
        "def test_§():\n    assert f(§)\n\n",
        "@pytest.mark.skip(reason='flaky')\ndef test_§():\n    assert f(§)\n\n",
        "def test_last():\n    pass\n",
        ("x = (", ")"),
    ),
    "javascript": (
        script,
        "it('case §', () => {\n  f(§);\n});\n",
        "it.skip('case §', () => {\n  f(§);\n});\n",
        "it('last', () => {\n  f();\n});\n",
        ("describe('', () => {\n", "});\n"),
    ),
    "go": (
        go,
        "func TestCase§(t *testing.T) {\n\tf(§)\n}\n\n",
        'func TestCase§(t *testing.T) {\n\tt.Skip("flaky")\n}\n\n',
        "func TestLast(t *testing.T) {\n\tf()\n}\n",
        ("var _ = func() {\n", "}\n"),
    ),
    "java": (
        java,
        "  @Test\n  void case§() {\n    f(§);\n  }\n\n",
        '  @Disabled("flaky")\n  @Test\n  void case§() {\n    f(§);\n  }\n\n',
        "  @Test\n  void last() {\n    f();\n  }\n",
        ("@Nested class Inner§ {\n", "}\n"),
    ),
    "kotlin": (
        kotlin,
        "  @Test\n  fun case§() {\n    f(§)\n  }\n\n",
        '  @Disabled("flaky")\n  @Test\n  fun case§() {\n    f(§)\n  }\n\n',
        "  @Test\n  fun last() {\n    f()\n  }\n",
        ("inner class Inner§ {\n", "}\n"),
    ),
    "rust": (
        rust,
        "#[test]\nfn case_§() {\n    f(§);\n}\n\n",
        '#[test]\n#[ignore = "flaky"]\nfn case_§() {\n    f(§);\n}\n\n',
        "#[test]\nfn last() {\n    f();\n}\n",
        ("mod inner {\n", "}\n"),
    ),
    "gtest": (
        gtest,
        "TEST(Suite, Case§) {\n  f(§);\n}\n\n",
        "TEST(Suite, DISABLED_Case§) {\n  f(§);\n}\n\n",
        "TEST(Suite, Last) {\n  f();\n}\n",
        ("namespace inner {\n", "}\n"),
    ),
    "ctest": (
        ctest,
        "add_test(NAME case§ COMMAND run §)\n",
        "add_test(NAME case§ COMMAND run)\nset_tests_properties(case§ PROPERTIES DISABLED TRUE)\n",
        "add_test(NAME last COMMAND run)\n",
        ("if(A)\n", "endif()\n"),
    ),
    "ruby": (
        ruby,
        "it 'case §' do\n  f(§)\nend\n",
        "xit 'case §' do\n  f(§)\nend\n",
        "it 'last' do\n  f\nend\n",
        ("describe 'a' do\n", "end\n"),
    ),
}
