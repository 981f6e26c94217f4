import contextlib
import gzip
import io
import random
import tarfile
import zipfile

import pytest

from bot.config.seeds import SeedPattern
from bot.model.results import Seed
from bot.reports import limits, seeds
from bot.reports.bundles import read_bundle
from bot.reports.merging import merge
from bot.reports.reading import NotAReport
from tests.reports.reading import SAMPLES, outcomes, read, sample, suite

GOOD = suite('<testcase classname="c" name="a"/>')


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: f"\ufeff{text}".encode("utf-16-be"),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "  \n"),
        lambda text: text.replace("assert", "\x1b[31massert\0\x1b[0m"),
    ],
)
@pytest.mark.parametrize("name", ["pytest.xml", "pytest_verbose.log"])
def test_however_it_was_saved(name, save):
    text = (SAMPLES / name).read_text().replace("no GPU", "déjà vu")
    assert read(save(text)) == read(text)


@pytest.mark.parametrize(
    "stamp",
    [
        "2026-01-05T10:11:12.1234567Z ",
        "[2026-01-05T10:11:12.123Z] ",
        "10:11:12  ",
        "[10:11:12]W:\t [Step 1/1] ",
        "linux\tRun tests\t2026-01-05T10:11:12.1234567Z ",
    ],
)
def test_stamps(stamp):
    lines = (SAMPLES / "pytest_verbose.log").read_text().splitlines(keepends=True)
    assert read("".join(stamp + line for line in lines)) == sample("pytest_verbose.log")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (" \n", "empty"),
        (bytes(range(256)) * 9, "binary"),
        ("hello", "no test results"),
        ('<?xml version="1.0"?><coverage/>', "root <coverage>"),
        ('<!DOCTYPE a [<!ENTITY b "c">]>' + GOOD, "entities"),
        ("<testsuite>" * 200, "nested"),
    ],
    ids=range(6),
)
def test_refusal_names_its_cause(content, cause):
    with pytest.raises(NotAReport, match=cause):
        read(content)


def test_damage_loses_only_the_broken_record():
    report = read(
        suite(
            '<testcase name="a"><failure>1 < 2</failure></testcase>'
            '<testcase name="b"><system-out>&</system-out><failure/></testcase><testcase name="c"/>'
        )
    )
    assert [(r.test, r.outcome) for r in report.results] == [("s::a", "failed"), ("s::c", "passed")]
    assert "damaged at line 1" in report.warnings[0]


def test_endless_line():
    report = read("t.py::test_a PASSED\nt.py::test_b " + "x " * 500_000 + "Fatal Python error: Bus")
    assert (report.ending, report.died_in) == ("crash", "t.py::test_b")
    assert len(report.results[1].excerpt) <= limits.MAX_EXCERPT


@pytest.mark.parametrize("path", sorted(SAMPLES.iterdir()), ids=lambda path: path.name)
def test_mangled_samples_are_read_or_refused(path):
    rng, whole = random.Random(path.name), sample(path.name)
    others = b"".join(other.read_bytes() for other in sorted(SAMPLES.iterdir()))
    for _ in range(15):
        data = bytearray(path.read_bytes())
        for _ in range(rng.randint(1, 5)):
            at, start = rng.randint(0, len(data)), rng.randrange(len(others))
            new = rng.choice([b"", rng.randbytes(3), others[start : start + 400]])
            data[at : at + rng.choice([0, 1, 50, 5000])] = new
        with contextlib.suppress(NotAReport):
            for report in (alone := read(bytes(data)), merge([whole, alone])):
                failed = [result for result in report.results if result.outcome == "failed"]
                assert all(result.kind for result in failed)
                assert report.died_in in {None, *(result.test for result in failed)}


def test_own_seed_pattern():
    log = "t.py::test_a sim 42\nFAILED\n"
    report = read(log, seed_patterns=[SeedPattern(name="SIM", pattern=r"sim (\d+)")])
    assert report.results[0].seeds == (Seed("SIM", "42"),)


def test_slow_seed_pattern_is_dropped(monkeypatch):
    monkeypatch.setattr(seeds, "PATTERN_SECONDS", 0.01)
    slow = SeedPattern(name="S", pattern=r"^(a|a|aa)+\1$")
    report = read("t.py::test_a PASSED\n" + "a" * 500 + "b", seed_patterns=[slow])
    assert "too slow" in report.warnings[-1]
    assert outcomes(report, "test_a") == ["passed"]


@pytest.mark.parametrize("pattern", ["(", r"\d+", "((a{999}){999})"])
def test_bad_seed_pattern(pattern):
    with pytest.raises(ValueError, match="pattern"):
        SeedPattern(name="S", pattern=pattern)


def zipped(members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def unpack(data):
    return read_bundle(io.BytesIO(data), "artifact")


def test_zip_passes_over_what_is_no_report():
    members = {"a/r.xml": GOOD, "cov.xml": "<coverage></coverage>", "cut.xml": "<testsuite><tes"}
    bundle = unpack(zipped(members))
    assert [name for name, _ in bundle.reports] == ["a/r.xml"]
    assert [problem.partition(":")[0] for problem in bundle.problems] == ["cut.xml"]


def test_tar_gz():
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w:gz") as archive:
        archive.add(SAMPLES / "pytest.xml", "r.xml")
    assert unpack(stream.getvalue()).reports == [("r.xml", sample("pytest.xml"))]


def test_cut_archives_are_problems():
    for data in (zipped({"r.xml": GOOD}), gzip.compress(GOOD.encode())):
        assert all(unpack(data[:size]).problems for size in range(0, len(data), 7))


def test_bombs(monkeypatch):
    monkeypatch.setattr(limits, "FREE_UNPACKED", 1000)
    assert "times its size" in unpack(gzip.compress(b"a" * 5_000_000)).problems[0]
    data = GOOD
    for _ in range(5):
        data = zipped({"inner.zip": data})
    assert "nested" in unpack(data).problems[0]


@pytest.mark.parametrize("form", [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT])
def test_a_tar_keeps_its_long_names(form):
    stream, names = io.BytesIO(), ["größe/" * 30 + "r.xml", "short.xml"]
    with tarfile.open(fileobj=stream, mode="w", format=form, pax_headers={"a": "b"}) as archive:
        for name in names:
            archive.add(SAMPLES / "pytest.xml", name)
    assert [name for name, _ in unpack(stream.getvalue()).reports] == names
