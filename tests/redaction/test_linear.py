"""Redaction is linear: a pumped error takes a small part of the time that reading may have."""

import random

import pytest

from bot.ci import sandbox
from bot.model.redaction import redact, redact_id
from tests.redaction.test_environments import MAPS
from tests.redaction.test_text import BY_PLACE, KEPT
from tests.reports.test_linear import FULL_SECONDS, pumps

SIZE = 100_000  # at which a quadratic pattern needs several times the limit


def redact_all(texts):
    for text in texts:
        redact(text), redact_id(text)


@pytest.mark.slow
def test_a_pumped_error_is_redacted_within_the_limit(monkeypatch):
    monkeypatch.setattr(sandbox, "MAX_SECONDS", FULL_SECONDS)
    rng = random.Random(0)
    chosen = [("[HOME=/root PAY=a", "]"), ("{PATH=/bin, PAY=a", "}"), ("", "-"), ("a = ", "\\'")]
    chosen += [rng.choice(list(pumps(text, " \n"))) for text in (*BY_PLACE, *KEPT, *MAPS)]

    for start, pump in chosen:
        text = start + pump * (SIZE // max(len(pump), 1)) + "\x01"
        sandbox.run_limited(redact_all, [text])
