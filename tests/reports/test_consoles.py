"""The consoles of JavaScript, Rust, Gradle, Ruby, .NET and Bazel, and the XML of the same runs.

Apart from Bazel's, each sample is what the real runner printed.
"""

import shlex

import pytest

from bot.model.names import key_of, same_test
from bot.model.results import RETRIED, Seed
from bot.reports.limits import NotAReport
from bot.reports.merging import merge
from bot.reports.reproduce import reproduce
from bot.triage.signatures import signature
from tests.reports.reading import SAMPLES, failures, outcomes, read, sample

F, P = "failed", "passed"
IN = " \u203a "


def command(result):
    return shlex.split(reproduce(result.test, result.framework, result.file, result.seeds))


@pytest.mark.parametrize(
    ("name", "test", "attempts", "message"),
    [
        ("vitest.log", "src/cart.test.mjs::cart > when saved > rounds (2)", [F, F], "AssertionE"),
        ("vitest.log", "src/cart.test.mjs::cart > same error 1", [F], "TypeError: no price"),
        ("vitest.log", "src/cart.test.mjs::db", [F], "no database"),
        ("vitest.log", "src/broken.test.mjs", [F], "Cannot find module"),
        ("vitest.log", "src/cart.test.mjs::restores", [F, F, P], RETRIED),
        ("vitest_verbose.log", "src/green.test.mjs::list > loads late", [F, P], RETRIED),
        ("playwright.log", f"e2e/pay.spec.js::pay{IN}prints (a4)[chromium]", [F, F], "expect("),
        ("playwright.log", f"e2e/pay.spec.js::pay{IN}confirms @smoke[firefox]", [F, P], "banner"),
        ("playwright_github.log", "e2e/pay.spec.js::hangs @slow[firefox]", [F, F], "Test timeout"),
        ("mocha.log", "prices in euros rounds (up)", [F], "AssertionError [ERR_ASSERTION]"),
        ("mocha.log", 'prices stored "before each" hook for "reads"', [F], "no database"),
        ("mocha.xml", "test/prices.js::taxes throws", [F], "TypeError: Cannot read"),
        ("node_spec.log", "parent > child", [F], "AssertionError: no child"),
        ("node_spec.log", "rejects", [F], "TypeError: it's empty"),
        ("node_tap.log", "basket > when full > merges #2", [F], "AssertionError: Expected"),
        ("node_tap.log", "db", [F], "no database"),
        ("node.xml", "rejects", [F], "TypeError: it's empty"),
        ("cargo.log", "my_shop::cart::expires", [F], "cart outlived its deadline"),
        ("cargo.log", "my_shop::src/lib.rs - one[line 1]", [F], "assertion `left == right`"),
        ("cargo.log", "api::recurses", [F], "The test has overflowed its stack"),
        ("cargo_quiet.log", "cart::refuses", [F], "test did not panic as expected"),
        ("cargo_uncaptured.log", "my_shop::cart::parses", [F], 'Error: "no digit"'),
        ("nextest.log", "my-shop::cart::expires", [F, P], "cart outlived its deadline"),
        ("nextest.log", "my-shop::api::hangs", [F, F], "The test timed out"),
        ("nextest.xml", "my-shop::cart::expires", [F, P], "cart outlived its deadline"),
        ("gradle.log", "CartTest$WhenEmpty::isFree()", [F], "org.opentest4j.AssertionFailedError"),
        ("gradle.xml", "shop.CartTest::[2] Toy[isLower]", [F], "org.opentest4j.AssertionFailed"),
        ("rspec.log", "spec.cart_spec::Cart with a coupon applies it", [F], "expected: 85"),
        ("minitest.log", "Shop::PriceTest::test_raises", [F], "ArgumentError: no price"),
        ("dotnet.log", "Shop.Tests.CartTests::Sums", [F], "System.InvalidOperationException"),
        ("gotestsum_pkgname.log", "./cart::TestExpire/late", [F, P], "still present"),
        ("gotestsum_testname.log", "./cart::TestTotal", [F, F], "total = 11, want 12"),
        ("gotestsum_verbose.log", "example.com/shop/cart::TestExpire", [F, P], "still present"),
        ("pytest_retry.log", "test_a.py::TestA::test_flaky", [F, P], "assert 1 > 1"),
        ("pytest_retry_dots.log", "test_a.py::test_flaky", [F, P], "assert 1 > 1"),
        ("pytest_sugar.log", "test_a.py::TestA::test_flaky", [F], "assert 1 > 1"),
    ],
)
def test_the_attempts_and_the_error_of_a_test(name, test, attempts, message):
    results = [result for result in sample(name).results if result.test == test]

    assert [result.outcome for result in results] == attempts
    assert results[0].message.startswith(message)


@pytest.mark.parametrize(
    ("name", "failed", "passed"),
    [
        ("vitest.log", 6, 4),
        ("vitest_verbose.log", 6, 4),
        ("playwright.log", 2, 8),
        ("playwright_github.log", 2, 8),
        ("mocha.log", 5, 3),
        ("node_spec.log", 6, 3),
        ("node_tap.log", 6, 3),
        ("cargo_quiet.log", 4, 1),
        ("cargo_uncaptured.log", 4, 1),
        ("nextest.log", 5, 3),
        ("gradle.log", 5, 4),
        ("gradle_full.log", 5, 4),
        ("rspec.log", 3, 1),
        ("minitest.log", 3, 1),
        ("dotnet.log", 1, 1),
        ("gotestsum_pkgname.log", 2, 4),
        ("gotestsum_testname.log", 2, 4),
        ("pytest_sugar.log", 2, 1),
    ],
)
@pytest.mark.parametrize("in_actions", [False, True])
def test_every_test_is_counted_once(name, failed, passed, in_actions):
    text = (SAMPLES / name).read_text()
    step = (
        f"##[group]Run test\n##[endgroup]\n{text}\n##[error]Process completed with exit code 1.\n"
    )
    report = read(step if in_actions else text)

    results = report.results
    ends = [
        r
        for n, r in enumerate(results)
        if r.outcome == P or r.test not in {o.test for o in results[n + 1 :]}
    ]
    assert (report.ending, report.trouble) == ("finished", "")
    assert [one.outcome for one in ends].count(F) == failed
    assert [one.outcome for one in ends].count(P) + report.unnamed_passes == passed


TWINS = [
    ("vitest_verbose.log", "vitest.xml"),
    ("playwright.log", "playwright.xml"),
    ("mocha.log", "mocha.xml"),
    ("node_spec.log", "node.xml"),
    ("node_tap.log", "node.xml"),
    ("nextest.log", "nextest.xml"),
    ("gradle_full.log", "gradle.xml"),
    ("rspec.log", "rspec.xml"),
    ("dotnet.log", "dotnet.trx"),
    ("gotestsum_pkgname.log", "gotestsum.xml"),
]
SAY_NOTHING = ("Failed", "RSpec::Expectations::MultipleExpectationsNotMetError")


@pytest.mark.parametrize(("log", "xml"), TWINS)
def test_console_and_xml_agree_on_keys_and_signatures(log, xml):
    printed, written = failures(sample(log)).values(), failures(sample(xml)).values()

    assert written
    for one in written:
        key = key_of(one.test)
        twins = [r for r in printed if same_test(key_of(r.test), key) or key.endswith("." + r.test)]
        assert twins, key
        if one.message not in SAY_NOTHING:
            assert signature(one.message) in {signature(twin.message) for twin in twins}


@pytest.mark.parametrize(
    ("log", "xml", "added"),
    [
        ("vitest.log", "vitest.xml", set()),
        ("playwright.log", "playwright.xml", set()),
        ("playwright_github.log", "playwright.xml", set()),
        ("mocha.log", "mocha.xml", set()),
        ("mocha.log", "mocha_xunit.xml", set()),
        ("node_tap.log", "node.xml", {"db"}),
        ("nextest.log", "nextest.xml", set()),
        ("gotestsum_testname.log", "gotestsum.xml", set()),
        ("pytest_retry_dots.log", "pytest_retry.xml", set()),
    ],
)
def test_joined_they_keep_the_keys_of_the_xml(log, xml, added):
    def keys(report):
        return {key_of(result.test) for result in report.results}

    assert keys(merge([sample(xml), sample(log)])) == keys(sample(xml)) | added


def test_a_retry_that_only_the_console_shows_joins_the_xml():
    vitest = merge([sample("vitest.xml"), sample("vitest.log")])
    playwright = merge([sample("playwright.xml"), sample("playwright_github.log")])

    assert outcomes(vitest, "::cart > when saved > restores") == [F, F, P]
    assert vitest.warnings == []
    assert outcomes(playwright, "confirms[firefox]") == [F, P]


@pytest.mark.parametrize(
    ("name", "ending", "words"),
    [
        (
            "vitest_verbose.log",
            "waits",
            "-t|cart( >)? waits( |$)|--sequence.shuffle|--sequence.seed=7",
        ),
        ("playwright.log", "@slow[firefox]", r"-g| hangs @slow( @\S+)*$|--project=firefox"),
        ("mocha.log", "(up)", r"mocha|test/prices.js|-g|^prices in euros rounds \(up\)$"),
        ("cargo.log", "recurses", "--test|api|--|--exact|recurses"),
        (
            "gradle.log",
            "[isLower]",
            "./gradlew|--no-build-cache|cleanTest|test|--tests|CartTest.isLower",
        ),
        ("rspec.log", "raises", "spec/cart_spec.rb|-e|Cart with a coupon raises|--seed=5"),
        ("minitest.log", "rounds", "test/price_test.rb|-n|Shop::PriceTest#test_rounds|--seed=3"),
        ("gotestsum_pkgname.log", "TestTotal", "go|test|./cart|-count=1|-run|^TestTotal$"),
    ],
)
def test_the_command_names_the_test_and_its_seed(name, ending, words):
    [failure] = [one for test, one in failures(sample(name)).items() if test.endswith(ending)]

    assert "|".join(command(failure)).partition("|&&")[0].endswith(words)


def test_seeds_go_where_the_runner_takes_them():
    node = read("✖ adds (1.5ms)\n\u2139 Randomized test order seed: 9\n\u2139 duration_ms 3.5")
    cargo = read(
        "running 1 test (shuffle seed: 8)\ntest adds ... FAILED\ntest result: FAILED. 1 failed"
    )

    assert command(node.results[0])[:3] == ["node", "--test", "--test-random-seed=9"]
    assert command(cargo.results[0])[-2:] == ["-Zunstable-options", "--shuffle-seed=8"]
    assert reproduce("//a:b", "bazel", None, [Seed("SIM", "3")]).endswith(" --test_env=SIM=3")


def test_bazel_names_targets_and_the_case_inside():
    report = read(
        f"{'=' * 20} Test output for //a:sum_test (shard 1 of 2):\n"
        "[ RUN      ] Sum.Adds\nsum.cc:4: Failure\ntotal is 11\n[  FAILED  ] Sum.Adds (0 ms)\n"
        f"{'=' * 80}\n"
        "//a:old_test      (cached) PASSED in 0.1s\n"
        "//a:late_test     FLAKY, failed in 2 out of 3 in 1.0s\n"
        "//a:sum_test      FAILED in 1 out of 2 in 0.2s\n"
        "@dep//:hang_test  TIMEOUT in 60.0s\n"
        "//a:next_test     NO STATUS\n\n"
        "Executed 3 out of 5 tests: 2 tests pass, 2 fail locally and 1 was skipped."
    )

    assert outcomes(report, "") == [P, F, F, P, F, F, "skipped"]
    assert failures(report)["//a:sum_test"].message == "Sum.Adds: total is 11"
    assert failures(report)["@dep//:hang_test"].kind == "timeout"
    assert command(failures(report)["@dep//:hang_test"])[:3] == [
        "bazel",
        "test",
        "@dep//:hang_test",
    ]


def test_a_green_gradle_build_counts_its_test_task():
    assert read("> Task :app:test\n\nBUILD SUCCESSFUL in 4s").unnamed_passes == 1
    with pytest.raises(NotAReport):
        read("> Task :app:test NO-SOURCE\n> Task :app:compileTest\n\nBUILD SUCCESSFUL in 4s")


def test_dotnet_pass_under_another_framework_is_no_retry():
    totals = "  - Failed: {}, Passed: {}, Skipped: 0, Total: 1, Duration: 1 s - A.dll (net{}.0)\n"
    report = read(
        f"  Failed A.B.C [1 ms]\nFailed!{totals.format(1, 0, 6)}"
        f"  Passed A.B.C [1 ms]\nPassed!{totals.format(0, 1, 8)}"
    )

    assert outcomes(report, "A.B::C") == [F]


@pytest.mark.parametrize("name", ["vitest.log", "playwright.log", "nextest.log", "node_tap.log"])
def test_a_run_that_is_cut_off_is_not_finished(name):
    lines = (SAMPLES / name).read_text().split("\n")

    assert read("\n".join(lines[: len(lines) // 2])).ending == "truncated"


def test_ticks_of_other_tools_are_no_tests():
    with pytest.raises(NotAReport):
        read("  ✔ Container db Started\n▶ building\n✔ done (12ms)\nFailures:\n  - none")


PREFIXES = [
    "tests-1  | ",
    "packages/web test: ",
    "@shop/web:test:unit: ",
    "@shop/web: ",
    "[0] ",
    "[2026-01-05T10:11:12.123Z] [linux] ",
    "➤ YN0000: [web]: ",
    "#12 3.456 ",
    "     [exec] ",
]


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*.log")), ids=lambda path: path.name)
def test_every_reader_sees_through_a_prefix(path):
    lines = path.read_bytes().decode().replace("\r", "\n").split("\n")
    prefix = PREFIXES[sum(path.name.encode()) % len(PREFIXES)]

    assert (
        read("\n".join(prefix + line for line in lines)).results == read("\n".join(lines)).results
    )


@pytest.mark.parametrize("prefix", PREFIXES)
def test_each_prefix_comes_off(prefix):
    lines = (SAMPLES / "mocha.log").read_text().split("\n")

    assert read("\n".join(prefix + line for line in lines)).results == sample("mocha.log").results


def test_packages_whose_lines_are_mixed_are_read_apart():
    red = "FAIL a.test.js\n  ✕ works\n\n  ● works\n\n    no price\n\nTests: 1 failed, 1 total"
    green = "PASS a.test.js\n  ✓ works\n\n\n\n\n\nTests: 1 passed, 1 total"
    pairs = zip(red.split("\n"), green.split("\n"), strict=True)
    report = read("".join(f"apps/a test: {a}\napps/b test: {b}\ndb-1  | ready\n" for a, b in pairs))

    assert [(one.outcome, one.message) for one in report.results] == [(F, "no price")]
    assert [one.folder for one in report.invocations.values()] == ["apps/a", "apps/b"]


def test_a_container_that_dies_names_its_test():
    report = read(
        "t-1  | === test session starts ===\nt-1  | t.py::test_a\ndb-1  | ready\n"
        "t-1 exited with code 139\ndb-1 exited with code 137"
    )

    assert (report.ending, report.died_in) == ("crash", "t.py::test_a")
