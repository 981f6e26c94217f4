"""The badge for a README."""

from aiohttp import web

from bot.lifecycle.machine import SKIPPED
from bot.model.standing import State
from bot.store.pages import count_states
from handlers.pages import rendering
from handlers.pages.visits import Visit


def badge(visit: Visit) -> web.Response:
    repository = visit.repository()
    with visit.bot.db.read() as session:
        states = count_states(session, [repository.id])[repository.id]
    response = rendering.image(
        "badge",
        has_results=repository.last_result_at is not None,
        counts={
            "broken": states[State.BROKEN],
            "flaky": states[State.FLAKY] + states[State.DISABLING],
            "skipped": sum(states[state] for state in SKIPPED),
        },
    )
    if not visit.visitor.token:
        response.headers["Cache-Control"] = "max-age=300"
    return response
