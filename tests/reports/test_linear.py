"""Every pattern that reads a report is linear, and so is each reader as a whole.

Pumping repeats a part of a text that the pattern matches, and then spoils the match. A quick look
picks the suspects, and can only cost time if it errs. A suspect then gets 25 times the text and
5 s of CPU time: a linear pattern needs a tenth of that at most, and a quadratic one needs minutes.
"""

import gzip
import random
import re
import sys
import tarfile
import time
from contextlib import suppress
from functools import cache, partial
from io import BytesIO
from itertools import islice

import pytest

from bot.ci import sandbox
from bot.ci.sandbox import Stopped, run_limited
from bot.reports.bundles import read_bundle
from bot.reports.limits import MAX_LINE, NotAReport
from bot.reports.logs.scanning import CONSOLES
from bot.reports.logs.shell_and_ci import Machinery
from bot.reports.logs.stamps import plain_blocks
from tests.markers.large_sources import repeated
from tests.reports.reading import SAMPLES, read
from tests.steps import steps_in

PATHS = sorted(SAMPLES.iterdir())
TOKEN = re.compile(r"[A-Za-z]+|\d+| +|.", re.DOTALL)
SYNTAX = re.compile(r"\(\?(?:P<\w+>|<?[:=!>])|\\[A-Za-z]|\[\^?\]?[^\]]*\]|\{[\d,]*\}|[()^$*+?\\]")
QUICK_SIZE, QUICK_SECONDS = 16_000, 0.005
FULL_SIZE, FULL_SECONDS = 400_000, 5


@pytest.fixture(autouse=True)
def full_seconds(monkeypatch):
    monkeypatch.setattr(sandbox, "MAX_SECONDS", FULL_SECONDS)


def searches():
    """Each rule, and each call of a pattern that bot.reports makes while the samples are read."""
    rules = [rule for listener in (Machinery, *CONSOLES) for rule in listener.RULES]
    found = {(rule.pattern, "search" if rule.cue else "match"): True for rule in rules}

    def note(frame, event, function):
        if event == "c_call" and isinstance(getattr(function, "__self__", None), re.Pattern):
            caller = frame.f_back if frame.f_globals["__name__"] == "re" else frame
            module, name = caller.f_globals["__name__"], function.__name__
            if module.startswith("bot.reports.") and not module.endswith(".finding"):  # all rules
                name = name if name in ("match", "fullmatch", "search") else "findall"
                found.setdefault((function.__self__, name), False)

    sys.setprofile(note)
    try:
        for path in PATHS:
            read(path.read_bytes())
    finally:
        sys.setprofile(None)
    return [(getattr(pattern, name), is_rule) for (pattern, name), is_rule in found.items()]


@cache
def sample_lines():
    blocks = plain_blocks(path.read_text() + "\n" for path in PATHS)  # without stamps or colours
    lines = (line[:300] for block in blocks for line in block.split("\n"))
    return list({re.sub(r"\d+", "0", line): line for line in lines}.values())


def examples_for(search):
    """Two lines of the samples that it matches, and the pattern's own words for want of any."""
    source = search.__self__.pattern
    if isinstance(source, bytes):
        return [SYNTAX.sub("", source.decode())[:100]]
    matched = list(islice(filter(search, sample_lines()), 40))
    return [*matched[:1], *matched[1:][-1:]] or SYNTAX.sub("", source).split("|")[:4]


def pumps(example, fillers):
    """Yield a start of the example, and something to repeat after it."""
    tokens = TOKEN.findall(example)
    for at in sorted({*range(len(tokens))[:14], *range(len(tokens))[-14:]}):
        ahead = ["".join(tokens[at : at + width]) for width in (1, 2, 3, 6)]
        for pump in dict.fromkeys([*ahead, *fillers]):
            yield "".join(tokens[:at]), pump
    yield "", example


def pumped(search, start, pump, size):
    text = start + pump * (size // max(len(pump), 1)) + "\x01"
    return text.encode() if isinstance(search.__self__.pattern, bytes) else text


def matches(search, text):
    return bool(search(text))  # a match cannot be pickled


def slow_input_for(search, examples, fillers):
    for example in examples:
        for start, pump in pumps(example, fillers):
            text, began = pumped(search, start, pump, QUICK_SIZE), time.thread_time()
            search(text)
            if (quick := time.thread_time() - began) > QUICK_SECONDS:
                began = time.thread_time()
                search(text[: len(text) // 4] + text[-1:])
                if quick < 7 * (time.thread_time() - began):
                    continue  # slow, but in proportion
                try:
                    run_limited(matches, search, pumped(search, start, pump, FULL_SIZE))
                except Stopped:
                    return f"{search.__self__.pattern}: {start!r} + {pump!r} * n"
    return None


@pytest.mark.slow
def test_no_pattern_is_slow_on_a_pumped_sample():
    found = searches()
    slow = [
        slow_input_for(search, examples_for(search), " " if is_rule else " \n")
        for search, is_rule in found  # a rule sees one line
    ]
    assert len(found) > 300
    assert list(filter(None, slow)) == []


@pytest.mark.slow
def test_pumping_finds_a_quadratic_pattern(monkeypatch):
    monkeypatch.setattr(sandbox, "MAX_SECONDS", 0.5)
    assert slow_input_for(re.compile(r"ok *,? *$").match, ["ok "], " ")


def read_all(texts):
    for text in texts:
        with suppress(NotAReport):
            read(text)


def pumped_in_place(path, rng):
    """The sample with one part of one line, or a few whole lines, repeated."""
    lines = path.read_text().splitlines(keepends=True)
    at = rng.randrange(len(lines))
    if rng.random() < 0.3:
        lines[at:at] = lines[at : at + rng.randint(1, 4)] * (3 * MAX_LINE // len(lines[at]) // 20)
    else:
        start, pump = rng.choice(list(pumps(lines[at].rstrip("\n")[:300], " ")))
        lines[at] = start + pump * (MAX_LINE // 2 // max(len(pump), 1)) + lines[at][len(start) :]
    return "".join(lines)


@pytest.mark.slow
@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.name)
def test_a_pumped_sample_is_read_within_the_limit(path):
    rng = random.Random(path.name)
    run_limited(read_all, [pumped_in_place(path, rng) for _ in range(8)])


def test_a_result_that_spaces_follow():
    log = f"t.py::test_a PASSED{' ' * 15_000}!\n" * 200
    assert run_limited(read, log + "t.py::test_b FAILED\n").results[-1].test == "t.py::test_b"


MANY = {
    "pytest": "= test session starts =\n{t.py::test_§ PASSED\n}= short test summary info =\n"
    "{FAILED t.py::test_§ - x\n}=== 1 failed in 1s ===\n",
    "go": "=== RUN   TestA\n{=== RUN   TestA/c§\n}panic: x\nFAIL\tm\t1s\n",
    "vitest": " RUN  v1.2.3\n{stdout | a.test.ts > g > t§\n} ✓ a.test.ts (3 tests)\n"
    "{     ✓ t§ (retry x1)\n}      Tests  1 passed (1)\n",
}


@pytest.mark.parametrize("runner", MANY)
def test_four_times_the_tests_take_four_times_the_steps(runner):
    def steps(count):
        log = re.sub(r"\{([^}]*)\}", lambda part: repeated(part[1], count), MANY[runner])
        return steps_in(partial(read, log))

    steps(1)  # imports and compiles
    assert steps(400) < 4.5 * steps(100)


def test_a_tar_with_a_long_extended_header():
    header = tarfile.TarInfo("x")
    header.type, header.size = tarfile.XHDTYPE, 1 << 20
    packed = gzip.compress(header.tobuf(tarfile.USTAR_FORMAT) + b"1" * header.size + bytes(2048))
    assert run_limited(read_bundle, BytesIO(packed), "x.tgz").reports == []
