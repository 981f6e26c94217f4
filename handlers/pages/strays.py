"""Answer unknown URLs and wrong methods with a redirect or an error, and serve the API's index."""

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from handlers.pages import rendering
from handlers.pages.visits import NoSuchPage, Visit, Visits

_ENDPOINTS = {
    "repositories": "/repos",
    "repository": "/repos/{owner}/{repo}",
    "tests": "/repos/{owner}/{repo}/tests",
    "test": "/repos/{owner}/{repo}/tests/{id}",
    "failures": "/repos/{owner}/{repo}/tests/{id}/failures",
    "timeline": "/repos/{owner}/{repo}/tests/{id}/timeline",
    "trials": "/repos/{owner}/{repo}/tests/{id}/trials",
}


def api(visit: Visit) -> web.Response:
    return rendering.document({name: f"{visit.site}/api/v1{to}" for name, to in _ENDPOINTS.items()})


def middleware(visits: Visits) -> Middleware:
    unknown, wrong_method = visits.handler(_unknown), visits.handler(_wrong_method)

    @web.middleware
    async def answer(request: web.Request, handler: Handler) -> web.StreamResponse:
        error = request.match_info.http_exception
        if error is None:
            return await handler(request)
        return await (unknown if error.status == 404 else wrong_method)(request)

    return answer


def _unknown(visit: Visit) -> web.Response:
    url = visit.request.rel_url
    path = url.raw_path.rstrip("/")
    if path != url.raw_path and path.startswith(("/r", "/api/", "/setup")):
        query = f"?{url.raw_query_string}" if url.raw_query_string else ""
        return visit.redirect(f"{visit.root}{path}{query}")
    if path in ("/setup", "/setup/callback") and visit.bot.settings.registered:
        return visit.page("registered", 404)
    if visit.root and path == f"{visit.root}/auth/sign-in":
        there = f"{visit.site}/auth/sign-in"
        return visit.page("address", 404, problem="path", there=there)
    raise NoSuchPage


def _wrong_method(visit: Visit) -> web.Response:
    error = visit.request.match_info.http_exception
    allowed = error.headers["Allow"] if error else ""
    response = visit.refusal(405, f"this address takes only {allowed}")
    response.headers["Allow"] = allowed
    return response
