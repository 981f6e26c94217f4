"""`flakybot upload` masks the secrets of its own environment before it sends a file."""

import gzip
import io
import json
import tarfile
import zipfile
from base64 import b64encode
from urllib.parse import quote
from xml.sax.saxutils import escape

import pytest

from bot.ci.upload import client, masking
from bot.ci.upload.masking import Masker
from bot.reports.bundles import read_bundle
from tests.redaction.invented import COMMIT, RANDOM, WORDS
from tests.reports.reading import suite

XML = suite(f'<testcase name="test_a"><failure message="refused {WORDS}"/></testcase>')


def zipped(data):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("reports/", "")
        archive.writestr("reports/junit.xml", data)
    return packed.getvalue()


def tarred(data):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        entry = tarfile.TarInfo("junit.xml")
        entry.size = len(data)
        archive.addfile(entry, io.BytesIO(data))
    return packed.getvalue()


def pack(folder, data):
    (folder / "report").write_bytes(data)
    return client.pack([folder / "report"], Masker({"SHOP_PASSWORD": WORDS}))


@pytest.mark.parametrize(
    "data",
    [
        XML.encode(),
        XML.encode("utf-16"),
        gzip.compress(XML.encode()),
        zipped(XML),
        tarred(XML.encode()),
        zipped(tarred(XML.encode())),
        zipped(zipped(zipped(XML))),
    ],
    ids=["plain", "utf-16", "gzip", "zip", "tar", "tar in zip", "three zips"],
)
def test_a_secret_is_masked_however_the_file_is_packed(tmp_path, data):
    [(name, sent)], problems = pack(tmp_path, data)

    [(_, report)] = read_bundle(io.BytesIO(sent), name).reports
    assert ([result.message for result in report.results], problems) == (["refused ***"], [])


def test_a_secret_at_the_end_of_a_piece_is_masked(tmp_path, monkeypatch):
    monkeypatch.setattr(masking, "_PIECE", XML.index(WORDS) + 5)

    [(_, sent)], _ = pack(tmp_path, XML.encode())

    assert gzip.decompress(sent).decode() == XML.replace(WORDS, "***")


def test_what_cannot_be_unpacked_is_not_sent(tmp_path):
    [(_, sent)], [problem] = pack(tmp_path, zipped(XML)[:-30])

    assert sent == b"" and "is not sent whole, as it cannot be masked" in problem


@pytest.mark.parametrize(
    "write",
    [
        str,
        escape,
        lambda secret: escape(repr(secret)[1:-1], {'"': "&quot;"}),
        lambda secret: json.dumps(secret)[1:-1],
        lambda secret: quote(secret, safe=""),
        lambda secret: b64encode(secret.encode()).decode().rstrip("="),
    ],
)
def test_a_secret_is_masked_however_it_is_escaped(write):
    secret = 'é <a> & "b" \\ c'

    assert Masker({"DB_PASS": secret}).mask_text(f"no {write(secret)}!") == "no ***!"


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("SHOP", RANDOM, RANDOM),
        ("SHOP_TOKEN", COMMIT, COMMIT),
        ("DB_PASSWORD", "walrus", "walrus"),
        ("DATABASE_URL", f"postgres://ci:{WORDS}@db/shop", WORDS),
        ("ACCOUNT", json.dumps({"password": WORDS}), WORDS),
        ("DEPLOY_KEY", f"first line\n{WORDS}\n", WORDS),
    ],
)
def test_what_counts_as_a_secret(name, value, secret):
    assert Masker({name: value}).mask_text(f"no {secret}.") == "no ***."


def test_names_commits_seeds_paths_and_times_stay():
    environ = {"GITHUB_SHA": COMMIT, "TEST_SEED": RANDOM, "TOKEN_FILE": "/run/shop/token"}
    environ |= {"POSTGRES_PASSWORD": "postgres", "DB_USER": "orders", "DB_PASSWORD": "orders"}
    environ |= {"SECRET_KEY": "test_secret", "PIN": "123456", "TOXENV": "py311-django"}
    text = (
        f"{COMMIT} {RANDOM} /run/shop/token postgres orders py311-django "
        't.py::test_secret <testcase name="test_secret" time="0.123456"/> test_secret_rotates'
    )

    assert Masker(environ).mask_text(text) == text
