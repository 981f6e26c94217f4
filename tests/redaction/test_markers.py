"""A test whose name holds a masked value is still found, and no marker spells the value out."""

import pytest

from bot.markers.values import CannotMark
from bot.model.redaction import redact_id
from tests.markers.sources import Memory
from tests.markers.test_javascript import PATH, script
from tests.redaction.invented import RANDOM


def test_a_title_that_is_written_in_the_source_is_skipped():
    project = script(f'it("decodes {RANDOM}", () => {{}})\nit("decodes nothing", () => {{}})\n')

    project.disable(redact_id(f"{PATH}::decodes {RANDOM}"), framework="jest")

    assert f'it.skip("decodes {RANDOM}"' in project.text(PATH)
    assert project.text(PATH).count("it.skip") == 1


@pytest.mark.parametrize("framework", ["jest", "vitest"])
def test_a_title_that_was_filled_in_with_a_secret_is_not_skipped(framework):
    project = script('it.each(keys)("logs in with %s", () => {})\n')

    with pytest.raises(CannotMark, match="spell out the secret"):
        project.disable(redact_id(f"{PATH}::logs in with {RANDOM}"), framework=framework)


def test_a_generated_python_test_is_skipped_at_its_function():
    source = (
        "import unittest\nfrom parameterized import parameterized\n\n\n"
        "class TestA(unittest.TestCase):\n"
        "    @parameterized.expand(KEYS)\n    def test_login(self, key):\n        pass\n"
    )
    project = Memory({"test_a.py": source})

    project.disable(redact_id(f"test_a.py::TestA::test_login_1_{RANDOM}"), framework="pytest")

    assert "skip" in project.text("test_a.py") and "***" not in project.text("test_a.py")
