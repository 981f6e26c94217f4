"""Handle a page or JSON request: identify the visitor, run the view in a thread, map errors."""

import asyncio
import logging
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar
from urllib.parse import urlencode, urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler
from sqlalchemy.exc import SQLAlchemyError

from bot.errors import BadInput, RetryLater
from bot.github.errors import GitHubError, Unauthorized
from bot.jobs.context import Bot
from bot.logs import cause
from bot.store.sign_ins import Visitor, end_sign_in, signed_in
from bot.store.tables.repositories import Repository
from bot.store.tokens import PREFIX as UPLOAD_TOKEN
from handlers.pages import rendering
from handlers.pages.access import Access, MustWait

SESSION_COOKIE = "flakybot-session"
THREADS = 4
MOST_WAITING = 100

log = logging.getLogger(__name__)


class NoSuchPage(Exception):
    """The page does not exist, or the visitor may not know that it does."""


@dataclass
class Visit:
    is_static: ClassVar[bool] = False  # the page is being written to a file

    bot: Bot
    access: Access
    request: web.Request
    visitor: Visitor = field(default_factory=Visitor)

    @property
    def wants_json(self) -> bool:
        return f"{self.request.path}/".startswith("/api/")

    @property
    def site(self) -> str:
        """Return this server's address, for links that are used elsewhere."""
        here = f"{self.request.scheme}://{self.request.host}"
        return (self.bot.settings.public_url or here).rstrip("/")

    @property
    def root(self) -> str:
        """Return the path under which a proxy serves us, if any."""
        return urlsplit(self.bot.settings.public_url or "").path.rstrip("/")

    @property
    def can_sign_in(self) -> bool:
        return bool(self.bot.settings.client_id and self.bot.settings.client_secret)

    @property
    def sign_in_url(self) -> str:
        is_page = self.request.path.startswith("/r/")
        back = "?" + urlencode({"next": self.request.raw_path}) if is_page else ""
        return f"{self.root}/auth/sign-in{back}"

    def repository(self) -> Repository:
        name = "{owner}/{repo}".format_map(self.request.match_info)
        if found := self.access.named(name, self.visitor):
            return found
        raise NoSuchPage

    def github_url(self, repository: Repository) -> str:
        return f"{self.bot.settings.web_url}/{repository.full_name}"

    def path_of(self, repository: Repository) -> str:
        return f"{self.root}/r/{repository.full_name}"

    def with_query(self, **changes: str | int | None) -> str:
        """Return a link to this page with changed query parameters, starting at page one."""
        query = {**self.request.query, "page": None, **changes}
        return "?" + urlencode({name: value for name, value in query.items() if value})

    def page(self, template: str, status: int = 200, /, **values: Any) -> web.Response:
        return rendering.page(template, status, visit=self, now=self.bot.now(), **values)

    def refusal(self, status: int, reason: str) -> web.Response:
        if self.wants_json:
            response = rendering.document({"error": reason}, status)
        else:
            response = self.page("refusal", status, status=status, reason=reason)
        hints = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "15"}}
        response.headers.update(hints.get(status, {}))
        return response

    def redirect(self, location: str) -> web.Response:
        return web.Response(status=303, headers={**rendering.HEADERS, "Location": location})

    def cookie(self, name: str) -> str:
        return self.request.cookies.get(self._cookie_name(name), "")

    def set_cookie(self, response: web.Response, name: str, value: str, seconds: float) -> None:
        response.set_cookie(
            self._cookie_name(name),
            value,
            max_age=int(seconds),
            httponly=True,
            samesite="Lax",
            secure=self.site.startswith("https:"),
        )

    def _cookie_name(self, name: str) -> str:
        # Browsers let no other subdomain set a cookie with this prefix.
        return f"__Host-{name}" if self.site.startswith("https:") else name


View = Callable[[Visit], web.Response]


class _Lane:
    """A thread pool for pages, so that a crawler cannot hold up a webhook or an upload."""

    def __init__(self, name: str) -> None:
        self.threads = ThreadPoolExecutor(THREADS, name)
        self._waiting = 0

    async def serve(self, view: View, visit: Visit) -> web.Response:
        if self._waiting >= MOST_WAITING:
            return visit.refusal(503, "too many pages are being asked for")
        self._waiting += 1
        try:
            return await asyncio.wrap_future(self.threads.submit(_answer, view, visit))
        finally:
            self._waiting -= 1


class Visits:
    def __init__(self, bot: Bot) -> None:
        self._bot, self._access = bot, Access(bot)
        # A page that must wait for GitHub starts again in another lane, so that it holds up none
        # that need not. Anyone can make up tokens, and each is such a wait.
        self._prompt, self._scripts = _Lane("pages"), _Lane("pages-tokens")
        self._members, self._strangers = _Lane("pages-members"), _Lane("pages-strangers")

    def handler(self, view: View) -> Handler:
        async def handle(request: web.Request) -> web.Response:
            visit = Visit(self._bot, self._access, request)
            if _bearer(request):
                return await self._scripts.serve(view, visit)
            first = replace(visit, access=self._access.without_waiting())
            try:
                return await self._prompt.serve(view, first)
            except MustWait:
                lane = self._members if first.visitor.login else self._strangers
                return await lane.serve(view, visit)

        return handle

    async def close(self, _: web.Application) -> None:
        for lane in (self._prompt, self._scripts, self._members, self._strangers):
            lane.threads.shutdown(wait=False)


def _answer(view: View, visit: Visit) -> web.Response:
    try:
        visit.visitor = _identify(visit)
        return view(visit)
    except NoSuchPage:
        return visit.refusal(404, "not found")
    except Unauthorized:
        if visit.visitor.login:  # they took back the App's authorization
            return _signed_out(view, visit)
        return visit.refusal(401, "GitHub does not accept this token")
    except BadInput as error:
        return visit.refusal(400, str(error))
    except (GitHubError, RetryLater):
        return visit.refusal(503, "GitHub does not answer, so access cannot be checked")
    except SQLAlchemyError as error:
        log.error("A page could not be read: %s", cause(error))
        return visit.refusal(503, "the database does not answer")


def _signed_out(view: View, visit: Visit) -> web.Response:
    with visit.bot.db.write() as session:
        end_sign_in(session, visit.cookie(SESSION_COOKIE))
    return _answer(view, visit)


def _identify(visit: Visit) -> Visitor:
    if token := _bearer(visit.request):
        if token.startswith(UPLOAD_TOKEN):
            raise BadInput("that is an upload token; send a GitHub token to read")
        if not re.fullmatch(r"[\w.-]{1,2000}", token, re.ASCII):
            raise BadInput("that is not a GitHub token")
        return Visitor(token=token)
    if not (secret := visit.cookie(SESSION_COOKIE)):
        return Visitor()
    with visit.bot.db.read() as session:
        return signed_in(session, secret, visit.bot.now()) or Visitor()


def _bearer(request: web.Request) -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() in ("bearer", "token") else ""
