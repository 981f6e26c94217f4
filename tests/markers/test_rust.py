import pytest

from bot.markers.survey import skips_in
from bot.markers.values import WIDER_THAN_ASKED, Presence, Reason
from tests.markers.sources import REASON, URL, Memory
from tests.markers.test_python_runners import ELSEWHERE, HERE
from tests.toolchains import need, outcomes, reformat

TEST = "#[test]\nfn adds() {}\n"
WORKSPACE = {
    "Cargo.toml": '[workspace]\nmembers = ["crates/*"]\nresolver = "2"\n',
    "crates/a/Cargo.toml": """
        [package]
        name = "my-shop"
        version = "0.1.0"
        edition = "2021"
        [[test]]
        name = "slow"
        path = "checks/long.rs"
    """,
    "crates/a/src/lib.rs": 'mod cart;\n#[path = "odd.rs"]\nmod r#type;\n' + TEST,
    "crates/a/src/cart.rs": "#[cfg(test)]\nmod tests {\n    mod deep;\n"
    "    #[test]\n    fn adds() {}\n}\n",
    "crates/a/src/cart/tests/deep.rs": TEST,
    "crates/a/src/odd.rs": TEST,
    "crates/a/src/bin/till.rs": "fn main() {}\n" + TEST,
    "crates/a/tests/api/main.rs": "mod pay;\n",
    "crates/a/tests/api/pay/mod.rs": TEST,
    "crates/a/checks/long.rs": TEST,
}
PLACES = {
    "my_shop::adds": "src/lib.rs",
    "my_shop::cart::tests::adds": "src/cart.rs",
    "my_shop::cart::tests::deep::adds": "src/cart/tests/deep.rs",
    "my_shop::r#type::adds": "src/odd.rs",
    "till::adds": "src/bin/till.rs",
    "api::pay::adds": "tests/api/pay/mod.rs",
    "slow::adds": "checks/long.rs",
}
OTHER_SPELLINGS = {
    "my-shop::api::pay::adds": "tests/api/pay/mod.rs",
    "my-shop::bin/till::adds": "src/bin/till.rs",
    "crates.a.my_shop::adds": "src/lib.rs",
    "deep::adds": "src/cart/tests/deep.rs",
}


@pytest.mark.parametrize(("test", "path"), (PLACES | OTHER_SPELLINGS).items())
def test_spellings(test, path):
    assert list(Memory(WORKSPACE).disable(test).files) == [f"crates/a/{path}"]


def crate(source):
    return Memory({"Cargo.toml": '[package]\nname = "a"', "src/lib.rs": source})


def test_async_tests_and_cases():
    project = crate("""
        #[tokio::test(flavor = "multi_thread")]
        /// Its comment.
        async fn waits() {}
        #[rstest]
        #[case(1)]
        #[case::big(2)]
        fn rows(#[case] n: u8) {}
        #[test_case(1)] fn named(n: u8) {}
    """)
    ignore = f'#[ignore = "{REASON}"]'
    assert project.disable("a::waits").notes == project.disable("a::rows::case_2_big").notes == ()
    assert project.disable("a::named::_1_expects").notes == (WIDER_THAN_ASKED,)
    for marked in ("\nasync fn waits", "\n#[case::big(2)]", " fn named"):
        assert ignore + marked in project.text("src/lib.rs")
    assert project.inspect("a::rows::case_1").skip is None


@pytest.mark.parametrize(
    ("source", "test", "reason"),
    [
        ("fn adds() {}", "adds", Reason.NOT_A_TEST),
        (TEST, "pays", Reason.NOT_FOUND),
        (TEST, "src/lib.rs - one[line 1]", Reason.UNSUPPORTED_LAYOUT),
        ("cases! { adds }", "adds", Reason.GENERATED),
        ("mod { (", "adds", Reason.DOES_NOT_PARSE),
        (f"#[ignore]\n{TEST}", "adds", Reason.ALREADY_DISABLED),
        (f"#[cfg(unix)]\n{TEST}#[cfg(windows)]\n{TEST}", "adds", Reason.AMBIGUOUS),
    ],
)
def test_refusals(source, test, reason):
    assert crate(source).refusal(f"a::{test}", framework="cargo").reason is reason


def test_peoples_skips_and_deleted_tests():
    project = crate(f"""
        mod tests {{
            #[test] #[ignore = "{URL}"] fn a() {{}}
            #[test]
            #[cfg_attr(miri, ignore)] // flaky there
            fn b() {{}}
        }}
    """)
    skips = skips_in("src/lib.rs", project.files["src/lib.rs"])
    assert [(s.test, s.issue_number, s.flaky, s.conditional) for s in skips] == [
        ("tests::a", 7, False, False),
        ("tests::b", None, True, True),
    ]
    for skip in skips:
        project.enable(skip.test, framework="cargo", file="src/lib.rs")
    assert "ignore" not in project.text("src/lib.rs")
    assert project.inspect("a::tests::c", framework="cargo").presence is Presence.ABSENT
    assert project.inspect("z::tests::c", framework="cargo").presence is Presence.UNKNOWN


@pytest.mark.slow
@pytest.mark.parametrize("style", ["", 'use_small_heuristics = "Max"\nmax_width = 120'])
def test_cargo_skips_exactly_what_was_named_and_rustfmt_agrees(tmp_path, style):
    need("cargo", "rustfmt")
    project = Memory(WORKSPACE | {"rustfmt.toml": style})
    project.save(tmp_path)
    before = outcomes("cargo", tmp_path)
    marks = {"my_shop::cart::tests::adds": HERE, "api::pay::adds": None, "till::adds": ELSEWHERE}
    for test, platform in marks.items():
        project.disable(test, framework="cargo", platform=platform)
    project.save(tmp_path)
    assert outcomes("cargo", tmp_path) == before | dict.fromkeys(list(marks)[:2], "skipped")
    assert not reformat(tmp_path, [path for path in project.paths() if path.endswith(".rs")])
