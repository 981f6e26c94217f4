"""Two runners that print another's report, with lines of their own around it."""

import pytest

from bot.model.results import RETRIED, Seed
from bot.reports.merging import merge
from bot.reports.reproduce import reproduce
from tests.reports.reading import failures, read

RUN = f"""F
{"=" * 70}
FAIL: test_adds (shop.tests.CartTests.test_adds)
{"-" * 70}
Traceback (most recent call last):
  File "/work/shop/tests.py", line 4, in test_adds
AssertionError: too few

{"-" * 70}
Ran 1 test in 0.001s

FAILED (failures=1)
"""
FOUND = "Found 1 test(s).\n"
DATABASE = "Creating test database for alias 'default'...\n"


@pytest.mark.parametrize(
    ("log", "frameworks"),
    [
        (RUN, ["unittest"]),
        (FOUND + RUN, ["django"]),
        (RUN + FOUND, ["django"]),
        (DATABASE + RUN, ["django"]),
        (FOUND + RUN + FOUND + RUN, ["django", "django"]),
        (FOUND + RUN + RUN, ["django", "unittest"]),
        (DATABASE + RUN + FOUND + RUN, ["django", "unittest"]),
        (RUN + "Found 7 test(s).\n" + RUN, ["unittest", "django"]),
    ],
)
def test_django_s_own_lines_tell_it_from_unittest(log, frameworks):
    assert [result.framework for result in read(log).results] == frameworks


def test_django_s_seed_and_name_hold_when_they_come_late_and_beside_xml():
    late = f"Using shuffle seed: 7 (generated)\n{FOUND}Used shuffle seed: 7 (generated)\n"
    xml = """<testsuite name="s"><testcase classname="shop.tests.CartTests" name="test_adds">
<failure message="too few">Traceback (most recent call last):
AssertionError: too few</failure></testcase></testsuite>"""

    [failure] = failures(merge([read(RUN + late), read(xml)])).values()

    assert (failure.framework, failure.seeds) == ("django", (Seed("--shuffle", "7"),))


CYPRESS = """
  Running:  cart/total.cy.ts                                       (1 of 2)


  Cart
    when full
      (Attempt 1 of 3) adds up
      (Attempt 2 of 3) adds up
      ✓ adds up (1433ms)
    ✓ opens
    (Attempt 1 of 2) pays
    (Attempt 2 of 2) pays
    1) pays


  2 passing (9s)
  1 failing

  1) Cart
       pays:
     AssertionError: no button
      at Context.eval (webpack://shop/./cypress/support/commands.ts:2:7)



  (Results)

  Running:  menu.cy.ts                                             (2 of 2)


  Menu
    ✓(Attempt 1 of 5) opens
    ✓(Attempt 2 of 5) opens
    ✓ opens


  1 passing (1s)

  (Run Finished)
"""


def test_cypress_s_retries_are_failed_attempts_in_the_file_that_ran():
    results = read(CYPRESS).results

    assert [(result.test, result.outcome, result.message) for result in results] == [
        *[("Cart when full adds up", "failed", RETRIED)] * 2,
        ("Cart when full adds up", "passed", ""),
        ("Cart opens", "passed", ""),
        ("Cart pays", "failed", "AssertionError: no button"),
        ("Menu opens", "passed", ""),
    ]
    assert [result.file for result in results] == ["cart/total.cy.ts"] * 5 + ["menu.cy.ts"]
    assert reproduce("Cart pays", results[4].framework, results[4].file, []) == (
        "npx cypress run --config=retries=0 '--spec=**/cart/total.cy.ts'"
    )


def test_cypress_s_xml_is_mocha_s_but_gets_cypress_s_command():
    assert reproduce("cypress/e2e/a.cy.js::pays", "mocha", None, []).startswith("npx cypress run")
