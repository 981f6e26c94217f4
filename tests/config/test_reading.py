import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.config.reading import local_config, read_config
from bot.config.repository import Config
from bot.errors import BadInput
from bot.lifecycle.evidence import matches

TEXT = "labels: [Flaky, défaut]\nissues:\n  per_day: 4\n"


def nested_aliases(shape):
    levels = (f"a{n + 1}: &a{n + 1} " + shape % (f"*a{n}," * 9) for n in range(15))
    return "\n".join(["a0: &a0 {k: v}", *levels])


def test_aliases_words_for_true_and_dates_read_as_meant():
    config = read_config(b"dry_run: yes\nlabels: &l [no, 2026-01-02]\nbroken_labels: *l")

    assert config.dry_run and config.labels == config.broken_labels == ("no", "2026-01-02")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_it_reads_however_it_was_saved(encoding, ending):
    config = read_config(TEXT.replace("\n", ending).encode(encoding))

    assert (config.labels, config.issues.per_day) == (("Flaky", "défaut"), 4)


@pytest.mark.parametrize("text", ["", "# nothing yet\n", "issues:\n  # per_day: 4\n"])
def test_nothing_set_means_the_defaults(text):
    assert read_config(text.encode()) == Config()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dryrun: true", "dryrun: unknown key (did you mean dry_run?)"),
        ("issues: {perday: 1}", "issues.perday: unknown key (did you mean per_day?)"),
        ("issues: {per_day: 0}", "issues.per_day: should be greater than or equal to 1"),
        ("issues: 3", "issues: should hold `key: value` lines"),
        ("labels: Flaky", "labels: should be a list, as in [a, b]"),
        ("green_runs: many", "green_runs: should be auto or a whole number from 1"),
        ("green_runs: true", "green_runs: should be auto or a whole number from 1"),
        ("dry_run: true\ndry_run: false", 'line 2: "dry_run" is set twice'),
        ("a: 1\n\tb: 2", "line 2: not valid YAML"),
        ("- labels", "the file must hold `key: value` lines"),
        ("ignore: [*slow]", "line 1: not valid YAML: found undefined alias 'slow'; put a pattern"),
        ("a: &a [*a]", "the file is nested more than 50 deep"),
        (nested_aliases("[%s]"), "the file holds over 200,000 values"),
        (nested_aliases("{<<: [%s]}"), "the file holds over 200,000 values"),
        (f"a: &a {'x' * 30_000}\nb: [{'*a,' * 200}]", "the file holds over 4,000,000 characters"),
        ("a: 1\n---\nb: 2", "line 2: not valid YAML"),
        ("a: \x07", "the file holds the control character U+0007"),
        ("dry_run: !!bool maybe", "not valid YAML: a value cannot be read"),
        ('a: "\\UFFFFFFFF"', "not valid YAML: a value cannot be read"),
        ("max_disabled: " + "9" * 5000, "not valid YAML: a value cannot be read"),
        ("max_disabled: 0x" + "f" * 5000, "max_disabled: should be less than or equal to"),
        ("max_disabled: 1" + ":59" * 9000, "max_disabled: "),
        ("fixed: {days: 9999999}", "fixed.days: should be less than or equal to 100000"),
        ("areas: {1: [a]}", "areas: a key should be text"),
        ("labels: [!!binary /w==]", "labels: should be plain text"),
        ('areas: {a: ["\\0"]}', "areas.a: holds the character U+0000"),
        ('"\\ud800": 1', "holds the character U+D800"),
        ("rerun: {passed: 'a{999999999}'}", "rerun.passed: has too many counted repeats"),
        ("rerun: {passed: '(?au)a'}", "rerun.passed: is not a regular expression"),
        ("a: " + "[" * 5000, "the file is nested more than 50 deep"),
        ("#" * 70_000, "the file is larger than 64 kB"),
        ("a: !!python/object/apply:os.getcwd []", "line 1: not valid YAML"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(BadInput) as error:
        read_config(text.encode())

    assert str(error.value).startswith(message)


def test_another_encoding_is_named():
    with pytest.raises(BadInput, match="save it as UTF-8"):
        read_config(TEXT.encode("latin-1"))


@given(st.lists(st.sampled_from([*Config.model_fields, *":-[]{}\n &*!?0", ": ", "2026-13-45"])))
def test_any_text_is_a_config_or_a_one_line_error(parts):
    try:
        config = read_config("".join(parts).encode())
    except BadInput as error:
        assert "\n" not in str(error)
    else:
        assert Config.model_validate(config.model_dump(mode="json", exclude_unset=True)) == config


def test_a_checkout_s_config_is_found_from_any_folder_in_it(tmp_path):
    for folder in (".git", ".github", "src/deep", "vendored/.git"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / ".github/flakybot.yml").write_text("dry_run: true")

    assert local_config(tmp_path / "src/deep").dry_run
    assert not local_config(tmp_path / "vendored").dry_run


@pytest.mark.parametrize(
    "test", ["tests/db/test_a.py::TestA::test_b", "tests.db.test_a.TestA::test_b"]
)
@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("tests/*", True),
        ("tests/db/test_a.py", True),
        ("*/test_*.py::TestA::*", True),
        ("tests/web/*", False),
        ("tests/db/test.py", False),
    ],
)
def test_a_path_pattern_names_a_test_however_the_report_spells_it(test, pattern, expected):
    assert matches(test, [pattern]) == expected
