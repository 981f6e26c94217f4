"""Route the web pages, their JSON API, the badge and sign-in. docs/pages.md describes them."""

from aiohttp import web

from bot.jobs.context import Bot
from handlers.pages import rendering, repositories, sign_in, strays, tests
from handlers.pages.visits import View, Visits

_OWNER = "{owner:[A-Za-z0-9_.-]{1,100}}"
_REPO = _OWNER + "/{repo:[A-Za-z0-9_.-]{1,100}}"
_TEST = _REPO + "/tests/{id:[0-9]{1,15}}"

VIEWS: dict[str, View] = {
    "/": repositories.index,
    "/r": repositories.index,
    f"/r/{_OWNER}": repositories.index,
    f"/r/{_REPO}": repositories.page,
    f"/r/{_REPO}/tests": repositories.page,
    f"/r/{_REPO}/badge.svg": repositories.badge,
    f"/r/{_TEST}": tests.page,
    f"/r/{_TEST}/failures": tests.failures,
    f"/r/{_TEST}/timeline": tests.timeline,
    f"/r/{_TEST}/trials": tests.trials,
    "/api/v1": strays.api,
    "/api/v1/repos": repositories.index,
    f"/api/v1/repos/{_OWNER}": repositories.index,
    f"/api/v1/repos/{_REPO}": repositories.document,
    f"/api/v1/repos/{_REPO}/tests": repositories.listing,
    f"/api/v1/repos/{_TEST}": tests.document,
    f"/api/v1/repos/{_TEST}/failures": tests.failures,
    f"/api/v1/repos/{_TEST}/timeline": tests.timeline,
    f"/api/v1/repos/{_TEST}/trials": tests.trials,
    "/auth/sign-in": sign_in.start,
    "/auth/callback": sign_in.finish,
}


def add_routes(app: web.Application, bot: Bot) -> None:
    visits = Visits(bot)
    for path, view in VIEWS.items():
        app.router.add_get(path, visits.handler(view))
    app.router.add_post("/auth/sign-out", visits.handler(sign_in.end))
    for name, content_type in rendering.ASSETS.items():
        app.router.add_get(f"/static/{name}", rendering.asset(name, content_type))
    app.middlewares.append(strays.middleware(visits))
    app.on_cleanup.append(visits.close)
