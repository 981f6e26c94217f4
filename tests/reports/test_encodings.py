import io

import pytest

from bot.reports.text import PIECE, decode
from tests.reports.reading import SAMPLES, read, suite

RUSSIAN = "Ошибка: не удалось подключиться к серверу базы данных"
WORDS = [("utf-8-sig", RUSSIAN), ("utf-16", "无法连接到数据库服务器 😀")]


def text_of(data):
    return "".join(decode(io.BytesIO(data)))


@pytest.mark.parametrize(("encoding", "words"), WORDS)
@pytest.mark.parametrize("name", ["pytest.xml", "pytest_verbose.log"])
def test_a_report_reads_as_it_was_written(name, encoding, words):
    text = (SAMPLES / name).read_text().replace("no GPU", words)

    assert words in text
    assert text_of(text.encode(encoding)) == text
    assert read(text.encode(encoding)) == read(text)


@pytest.mark.parametrize(("encoding", "words"), WORDS)
@pytest.mark.parametrize("shift", range(3))
def test_words_that_begin_late_and_lie_across_pieces(encoding, words, shift):
    text = "ok\n" * (PIECE // 2) + "." * shift + f"E   {words}\n" * (PIECE // 20)

    assert set(text_of(text.encode(encoding)).splitlines()) == set(text.splitlines())


def test_bad_bytes_spoil_nothing_else_in_utf8():
    assert text_of(RUSSIAN.encode() + b" \xff\xe9 " + "✓".encode()) == f"{RUSSIAN} \ufffd\ufffd ✓"


@pytest.mark.parametrize("stray", [b"\xff", b"\xe2\x9c", b"\x80\x81\xfe", b"\xe9"])
def test_a_stray_byte_leaves_every_samples_own_text_alone(stray):
    texts = [file.read_text() for file in sorted(SAMPLES.glob("*.log"))]
    unusual = [text for text in texts if not text.isascii()]

    assert len(unusual) > 5
    assert [
        text for text in unusual if not text_of(stray + b"\n" + text.encode()).endswith(text)
    ] == []


def test_a_bad_byte_does_not_decide_the_encoding_of_later_utf8():
    data = b"caf\xe9\n" + b"ok\n" * PIECE + RUSSIAN.encode()

    assert text_of(data).endswith(f"ok\n{RUSSIAN}")


@pytest.mark.parametrize("encoding", ["cp1252", "cp1251", "cp932"])
@pytest.mark.parametrize("name", ["pytest.xml", "pytest_verbose.log"])
def test_a_code_page_loses_no_result(name, encoding):
    text = (SAMPLES / name).read_text().replace("no GPU", "5 ± 2°")

    def outcomes(report):
        return [(result.test, result.outcome) for result in report.results]

    assert outcomes(read(text.encode(encoding))) == outcomes(read(text))


def test_names_that_read_alike_in_a_code_page_are_no_retry():
    xml = suite('<testcase name="да"><failure message="no"/></testcase><testcase name="по"/>')
    report = read(xml.encode("cp1251"))

    assert len({result.test for result in report.results}) == 2
    assert "not valid UTF-8" in report.warnings[0]


def test_ascii_that_looks_like_an_escape_encoding_stays_as_it_is():
    text = "FAILED ~{ab~} +ABC- \x1b(B \x1b$B\n"

    assert text_of(text.encode()) == text


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_with_no_bom_keeps_its_ascii(encoding):
    text = (SAMPLES / "pytest_verbose.log").read_text()

    assert read(text.encode(encoding)) == read(text)


def test_a_utf16_log_that_is_cut_inside_a_character():
    text = (SAMPLES / "pytest_verbose.log").read_text().replace("no GPU", RUSSIAN)

    assert text_of(text.encode("utf-16")[:-1]).startswith(text[:-1])
