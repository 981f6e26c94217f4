"""A small dose of what `python -m tests.benchmarks.chaos` does."""

import pytest

from tests.chaos.outcome import difference
from tests.chaos.telling import tell
from tests.chaos.trouble import CREATES, Dose

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

SMALL = Dose(random_kills=1, aimed=[("POST", path) for path in CREATES], pauses=1, rate=0.03)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return tell(tmp_path_factory.mktemp("clean"))[0]


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_trouble_changes_nothing_in_the_end(request, tmp_path, clean, database):
    postgres = request.getfixturevalue("own_postgres") if database == "postgres" else None

    troubled, counts = tell(tmp_path, postgres=postgres, dose=SMALL, seed=1)

    assert not (differs := difference(clean, troubled)), differs
    assert counts["writes left unrecorded"] == len(CREATES)
    assert counts["workers paused"]
    assert counts.get("database restarts") == (1 if postgres else None)
    assert any(line.startswith("digest ") for line in troubled)
    assert not any(line.startswith("set aside") for line in troubled)
