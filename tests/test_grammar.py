"""Comments -> commands, and docs/commands.md against the code."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot import grammar
from bot.config.repository import Config
from bot.grammar import USAGE, Command, Mistake, Verb, read_comment
from bot.jobs.commands import answer, label, rerun
from bot.jobs.trials import progress, suspects
from bot.templates.words import quoted
from handlers.events import STARTS_WITH_A_MENTION

PAGE = (Path(__file__).parents[1] / "docs/commands.md").read_text()
quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)


def read(line):
    [command] = read_comment(f"@flakybot {line}")
    return replace(command, line="")


@pytest.mark.parametrize(
    "line",
    [
        "rerun test_a 1000x",
        "RERUN   test_a  X1000",
        "re-run `test_a` 1,000 times.",
        "please rerun 1k test_a",
        "`rerun test_a 1000x`",
        "`rerun` test\\_a x 1000, please!",
        "rerun: 'test_a' 1000 \xd7",
        "rerun\xa0test_a\t1_000",
        "can you rerun test_a 1000x?",
        "hey, could you please run the test test_a for 1000 times?",
        "rerun test_a 1000x, thanks! \N{PERSON WITH FOLDED HANDS}",
        "rerun test_a 1000 more times",
    ],
)
def test_a_rerun_is_read_however_it_is_typed(line):
    assert read(line) == Command(line="", verb=Verb.RERUN, test="test_a", runs=1000)


@pytest.mark.parametrize(
    ("line", "verb", "fields"),
    [
        ("rerun", "rerun", {}),
        ("can you fix this test?", "fix", {}),
        ("fix test_a on gpu", "fix", {"test": "test_a", "names": ("gpu",)}),
        ("rerun a.py::T::b[x on 2] 5x", "rerun", {"test": "a.py::T::b[x on 2]", "runs": 5}),
        ('rerun "turns on 5 lamps"', "rerun", {"test": "turns on 5 lamps"}),
        (
            "rerun with seed = 7 on python 3 9x",
            "rerun",
            {"seed": "7", "names": ("python 3",), "runs": 9},
        ),
        ("rerun MXNET_TEST_SEED=7", "rerun", {"seed": "MXNET_TEST_SEED=7"}),
        ("rerun seed=`--randomly-seed=7`", "rerun", {"seed": "--randomly-seed=7"}),
        ("rerun test_seed 2x", "rerun", {"test": "test_seed", "runs": 2}),
        ("rerun test_a[seed=3]", "rerun", {"test": "test_a[seed=3]"}),
        ("rerun on test (linux, 3.12)", "rerun", {"names": ("test (linux, 3.12)",)}),
        ("rerun this 50x", "rerun", {"runs": 50}),
        ("rerun it again, thx", "rerun", {}),
        ("rerun this test on linux", "rerun", {"names": ("linux",)}),
        ("rerun `waits  5 times`", "rerun", {"test": "waits  5 times"}),
        ("ignore this test, thanks :+1:", "ignore", {}),
        ("ignore `that`", "ignore", {"test": "that"}),
        ("retry all, but not docs", "retry", {"names": ("all", "but not docs")}),
        ("rerun `thanks again`", "rerun", {"test": "thanks again"}),
        ("skip", "disable", {}),
        ("quarantine this flaky test for now", "disable", {}),
        ("skip it, thanks", "disable", {}),
        ("disable on Windows", "disable", {"platform": "windows"}),
        ("skip test_a only on macos-latest", "disable", {"test": "test_a", "platform": "macos"}),
        ("unskip this", "enable", {}),
        ("retry failed jobs", "retry", {}),
        ("please re-run the failing checks", "retry", {}),
        ("retest this please", "retry", {}),
        ("this was fixed in #12", "fixed-by", {"pull": 12}),
        ("what's the status of test_a?", "status", {"test": "test_a"}),
        ("Status?", "status", {}),
        ("help me out here", "help", {}),
        ("", "help", {}),
        ("re-enable TestA/sub", "enable", {"test": "TestA/sub"}),
        ("fixed by #12", "fixed-by", {"pull": 12}),
        ("fixed-by 12", "fixed-by", {"pull": 12}),
        ("fixed-by `19D6ABC`", "fixed-by", {"commit": "19d6abc"}),
        ("fixed-by 1234567", "fixed-by", {"commit": "1234567"}),
        (
            "fixed-by https://github.test/a/b/pull/3/files",
            "fixed-by",
            {"pull": 3, "repository": "a/b"},
        ),
        ("run  CI [unix-cpu, unix-gpu]", "retry", {"names": ("unix-cpu", "unix-gpu")}),
        ("run ci [all]", "retry", {}),
        ("retry test (a, b), `c, d`", "retry", {"names": ("test (a, b)", "c, d")}),
        ("label ADD [Flaky, good first issue]", "label", {"names": ("Flaky", "good first issue")}),
        ("label remove CI", "label", {"names": ("CI",), "remove": True}),
    ],
)
def test_arguments(line, verb, fields):
    assert read(line) == Command(line="", verb=Verb(verb), **fields)


@pytest.mark.parametrize(
    ("line", "fault", "verb"),
    [
        ("frobnicate test_a", "unknown", None),
        ("rerum test_a 100x seed=1 on linux", "unknown", "rerun"),
        ("disabled test_a", "unknown", "disable"),
        ("can you close this for me?", "unknown", "ignore"),
        ("could you make it go away somehow?", "unknown", None),
        ("please don't skip this", "unknown", "enable"),
        ("disable if it fails again", "usage", "disable"),
        ("disable this if it fails again", "usage", "disable"),
        ("skip test_a unless it passes", "usage", "disable"),
        ("disable on python 3.9", "usage", "disable"),
        ("enable test_a on windows", "usage", "enable"),
        ("I think we should skip this", "unknown", "disable"),
        ("maybe disable", "unknown", "disable"),
        ("ignore that, I meant another issue", "usage", "ignore"),
        ("ignore that", "usage", "ignore"),
        ("ignore it", "usage", "ignore"),
        ("ignore for now", "usage", "ignore"),
        ("ignore ` `", "usage", "ignore"),
        ("disable test_a \N{EM DASH} windows only", "usage", "disable"),
        ("disable test_a. Or rather not.", "usage", "disable"),
        ("disable test_a \N{THINKING FACE}", "usage", "disable"),
        ("disable test_a test_b", "usage", "disable"),
        ("disable test_a on linux-arm64", "usage", "disable"),
        ("disable test_a on linux and windows", "usage", "disable"),
        ("disable test_a[2]", "case", "disable"),
        ("skip this?", "question", "disable"),
        ("fixed by #12?", "question", "fixed-by"),
        ("fixed by #12/#13", "usage", "fixed-by"),
        ("rerun test_a 5x because it hangs", "usage", "rerun"),
        ("diagnose test_a 5x", "usage", "diagnose"),
        ("rerun test_a 0x", "count", "rerun"),
        ("rerun test_a -5x", "count", "rerun"),
        ("rerun test_a 5x 6x", "twice", "rerun"),
        ("rerun test_a seed=$(id)", "seed", "rerun"),
        ("rerun test_a seed=", "seed", "rerun"),
        ("rerun test_a on", "usage", "rerun"),
        ("fixed-by main", "usage", "fixed-by"),
        ("fixed-by #abcdef1", "usage", "fixed-by"),
        ("label Flaky", "usage", "label"),
        ("label add []", "usage", "label"),
        ("rerun " + "a" * 2000, "too-long", None),
    ],
)
def test_mistakes(line, fault, verb):
    mistake = read(line)
    assert (mistake.fault, mistake.verb) == (fault, verb)


@pytest.mark.parametrize(
    "body",
    [
        "You could ask @flakybot rerun test_a",
        "@flakybot is wrong about this",
        "@flakybot thanks!",
        "@flakybot \N{PARTY POPPER}",
        "@flakybot disabled this test last week",
        "@flakybot reruns tests when asked",
        "@flakybot's issue",
        "@flakybot-dev help",
        "@flakybot/team help",
        "> @flakybot help",
        "> They said\n@flakybot help",
        "- > @flakybot help",
        "`@flakybot help`",
        "Type `this:\n@flakybot help`",
        "```\n@flakybot help\n```",
        "````\n```\n@flakybot help",
        "~~~\n@flakybot help\n~~~",
        "Like so:\n\n    @flakybot help",
        "<!--\n@flakybot help\n-->",
        "Hidden <!--\n@flakybot help\n-->",
        "<pre>\n\n@flakybot help\n</pre>",
    ],
)
def test_what_is_no_command(body):
    assert read_comment(body) == []


def test_each_line_is_a_command_once_under_either_name():
    body = "\ufeff@FlakyBot, status\r\nand\r\n@shop-ci[bot]: help\r\n\r\n1. @shop-ci retry"
    body += "\r\n@flakybot status"
    assert [command.verb for command in read_comment(body, "shop-ci")] == [
        "status",
        "help",
        "retry",
    ]
    assert len(read_comment(body)) == 1


def test_too_many_commands_are_one_mistake():
    body = "\n".join(f"@flakybot status test_{n}" for n in range(grammar.MOST_COMMANDS + 1))
    assert read_comment(body) == [Mistake(line="", fault="too-many")]


WORDS = '@flakybot on seed= 1000x x 1 ` ``` > - [ ] ( , " # add <!-- -->'
PIECES = [*Verb, *WORDS.split(), "\n"]
soup = st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=14)
bodies = st.builds(str.join, st.sampled_from(["", " ", " "]), soup).map("@flakybot ".__add__)


@quick
@given(bodies)
def test_any_text_is_read_and_quoting_it_disarms_it(body):
    if read_comment(body):
        assert STARTS_WITH_A_MENTION.search(body)
    lines = re.split(r"\r\n?|\n", body)
    assert read_comment("\n".join(f"> {line}" for line in lines)) == []
    assert read_comment("\n".join(f"    {line}" for line in lines)) == []
    assert read_comment("\n".join(["`" * 60, *lines])) == []


@quick
@given(
    test=st.from_regex(r"(\w{1,5}\.py::)?test_\w{1,9}(\[[\w =,-]{1,9}\])?", fullmatch=True),
    runs=st.integers(1, 10**7),
    seed=st.integers(0, 2**32),
    count=st.sampled_from(["{}x", "x{}", "{:,}X", "{} times", "{}"]),
    quote=st.sampled_from(["", "`", '"']),
    gap=st.sampled_from([" ", "  ", "\t"]),
    order=st.permutations(range(3)),
)
def test_a_rerun_reads_back_as_it_was_written(test, runs, seed, count, quote, gap, order):
    words = [f"{quote}{test}{quote}", count.format(runs), f"seed={seed}"]
    command = read(gap.join(["Rerun", *(words[n] for n in order), "on", "linux"]))
    assert command == Command(
        line="", verb=Verb.RERUN, test=test, runs=runs, seed=str(seed), names=("linux",)
    )


@quick
@given(
    command=st.sampled_from(["disable", "enable", "ignore", "track", "bisect", "rerun"]),
    test=st.sampled_from(["test_a", "this test", "`adds up`"]),
    gap=st.sampled_from([" ", ", ", ". ", "? ", " - ", "; ", ": ", " (", " // "]),
    remark=st.lists(st.sampled_from(["not", "windows", "only", "if", "I", "later"]), min_size=1),
)
def test_no_remark_is_passed_over(command, test, gap, remark):
    mistake = read(f"{command} {test}{gap}{' '.join(remark)}")

    assert isinstance(mistake, Mistake) and mistake.verb == command


@pytest.mark.parametrize(
    "test", ["test_a[x y]", "a.test.js::cart > adds 5 times", 'says "no" on 2']
)
def test_a_command_that_the_bot_suggests_reads_back(test):
    assert read(f"track {quoted(test)}").test == read(f"rerun {quoted(test)} 9x").test == test


def test_the_page_lists_every_command_and_its_examples_are_commands():
    assert all(f"| `{usage.replace('|', chr(92) + '|')}` |" in PAGE for usage in USAGE.values())
    examples = re.findall(r"^@flakybot .*", PAGE, re.MULTILINE)
    assert examples and all(isinstance(*read_comment(line), Command) for line in examples)


def test_the_page_states_the_limits_and_settings_that_hold():
    limits = PAGE.partition("## Limits")[2]
    stated = [int(n.replace(",", "")) for n in re.findall(r"\| ([\d,]+) \|$", limits, re.MULTILINE)]
    assert stated == [
        grammar.MOST_COMMANDS,
        grammar.LONGEST_LINE,
        label.MOST_LABELS,
        rerun.MOST_AT_ONCE,
        answer.FOR_A_WRITER,
        answer.FOR_A_STRANGER,
        answer.FOR_ALL_STRANGERS,
    ]
    assert f"{progress.GRACE.seconds // 3600} hours" in PAGE
    assert f"{suspects.SHARE:.0%}" in PAGE
    for section, key, default in re.findall(r"`(rerun|probes)\.(\w+)`(?: \(([\d,]+)\))?", PAGE):
        value = getattr(getattr(Config(), section), key)
        assert default in ("", f"{value:,}" if default else "")
