import json
import logging

import pytest
from sqlalchemy.exc import OperationalError

from bot import logs
from bot.settings import Settings
from tests.processes import private_key


def line(message, as_json=False, error=None):
    trace = error and (type(error), error, None)
    record = logging.LogRecord("bot", logging.INFO, "", 0, "%s", (message,), trace)
    return logs.LogFormatter(as_json).format(record)


@pytest.mark.parametrize(
    "text",
    [
        "ghs_" + "SECRET" * 6,
        "github_pat_" + "SECRET" * 6,
        "Authorization: Bearer SECRETSECRETSECRET",
        "eyJhbGciOiJSUzI1.eyJpc3MiOiIx.SECRET",
        "postgresql://user:SEC@RET@host/db",
        "https://host/artifact.zip?se=1&sig=SECRET%3D&sp=r",
        "https://host/log?X-Amz-Signature=SECRET",
        "GET /setup?code=SECRET&token=SECRET",
    ],
)
@pytest.mark.parametrize("as_json", [False, True])
def test_what_looks_like_a_secret_is_hidden_in_messages_and_tracebacks(text, as_json):
    logged = line(text, as_json, ValueError(text))
    assert logs.HIDDEN in logged
    assert "SEC" not in logged
    assert "RET" not in logged


def test_a_private_key_is_hidden():
    first, *_, last = (key := private_key()).splitlines()
    assert logs.scrub(f"bad key {key}") == f"bad key {first}[hidden]{last}\n"
    assert logs.scrub(key[:200]) == f"{first}[hidden]"


@pytest.mark.parametrize(
    ("text", "logged"),
    [
        ("sent flakybot_" + "0a" * 24, "sent [hidden]"),
        ("to hooks.slack.com/services/T0/B0/abc", "to hooks.slack.com/services/[hidden]"),
        ("id AKIA" + "A1" * 8, "id [hidden]"),
        ("ghs_1234_abcdefgh.ijklmnop sent", "[hidden] sent"),
        ("Basic YWxhZGRpbjpvcGVuc2VzYW1l", "Basic [hidden]"),
        ("password=$a,b(c) host=db", "password=[hidden] host=db"),
        ("postgresql://me:it's@db/x", "postgresql://[hidden]@db/x"),
    ],
)
def test_a_log_hides_all_that_a_report_does_and_what_is_in_doubt(text, logged):
    assert logs.scrub(text) == logged


def test_the_settings_secrets_are_hidden(monkeypatch):
    monkeypatch.setattr(logs, "_secrets", set())
    hook = "https://chat.example/T0/abc"
    logs.hide_secrets(Settings(webhook_secret="correct horse", slack_webhooks={"*": hook}))
    assert logs.scrub(f"correct horse at {hook}") == "[hidden] at [hidden]"


def test_outside_text_cannot_forge_a_line_or_drive_the_terminal():
    assert line("a\n2026 INFO b\x1b[2J\r").endswith("a\n    2026 INFO b?[2J?")


def test_fields_last_as_long_as_their_block():
    with logs.about(delivery="d1", repository=0), logs.about(job="ingest"):
        assert line("hello").endswith("INFO    hello delivery=d1 job=ingest")
        assert json.loads(line("hello", as_json=True))["delivery"] == "d1"
    assert line("hello").endswith("hello")


def test_a_database_error_is_told_without_its_statement():
    error = OperationalError("INSERT ...", ["private"], ValueError("disk\nfull"))
    assert logs.cause(error) == "ValueError: disk full"
