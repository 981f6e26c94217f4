"""List the errors that several tests share, since one fix may end them all."""

from collections import defaultdict
from collections.abc import Iterable

from sqlmodel import Session

from bot.model.standing import SeenError
from bot.store.digest import incidents_of
from bot.store.tables.tests import Test
from handlers.pages.evidence import Json

MOST_SHOWN = 5


def shared_causes(session: Session, repository_id: int, tests: Iterable[Test]) -> list[Json]:
    """Return the errors that strike any test and those that these tests share, worst first."""
    sharing: dict[tuple[str, str], list[tuple[Test, SeenError]]] = defaultdict(list)
    for test in tests:
        for error in test.record.episode.errors if test.record.episode else ():
            if error.place is not None:
                sharing[error.signature, error.place].append((test, error))
    causes: list[Json] = [
        {"error": row.message, "failures": sum(row.runs.values()), "tests": [], "issue": number}
        for row, number in incidents_of(session, repository_id)
        if row.kind == "shared-cause" and not row.over
    ]
    for alike in sharing.values():
        alike.sort(key=lambda pair: -pair[1].runs)
        if len(alike) > 1 and all(cause["error"] != alike[0][1].line for cause in causes):
            causes.append(
                {
                    "error": alike[0][1].line,
                    "failures": sum(error.runs for _, error in alike),
                    "tests": [{"id": test.id, "name": test.name} for test, _ in alike],
                    "issue": None,
                }
            )
    return sorted(causes, key=lambda cause: -cause["failures"])[:MOST_SHOWN]
