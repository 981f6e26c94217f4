"""Send authenticated requests to GitHub's API, both our own and those of PyGithub's objects."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, BinaryIO, TypeVar
from urllib.parse import urlsplit

from github.Auth import Auth
from github.Requester import Requester

from bot.errors import RetryLater
from bot.github import downloads
from bot.github.budget import USUAL_LIMIT, Need
from bot.github.errors import GitHubError, NotFound, Unauthorized, graphql_refusal
from bot.github.paging import PAGE, Page, pages, read_all
from bot.github.transport import TIMEOUT, USER_AGENT, Moved, Reply, Transport, without_none
from bot.github.values import Json

T = TypeVar("T")
BeforeWrite = Callable[[str], None]


class Credentials:
    """An identity that never changes, and what is left of its rate limit."""

    def __init__(self, auth: Auth | None = None) -> None:
        self._auth = auth
        self.rate_remaining: int | None = None
        self.rate_limit = USUAL_LIMIT

    def auth(self) -> Auth | None:
        return self._auth

    def note_limit(self, headers: Mapping[str, str]) -> None:
        """Record how many calls are left. Not for a refused request, whose count may be stale."""
        remaining = headers.get("x-ratelimit-remaining", "")
        self.rate_remaining = int(remaining) if remaining.isdecimal() else None
        if (limit := headers.get("x-ratelimit-limit", "")).isdecimal():
            self.rate_limit = int(limit)

    def has_calls_for(self, need: Need) -> bool:
        reserve = need * min(1, self.rate_limit / USUAL_LIMIT)
        return self.rate_remaining is None or self.rate_remaining > reserve

    def discard(self, auth: Auth | None) -> bool:
        """Forget what GitHub refused. True if `auth()` can offer something new."""
        return False


class Api(Requester):
    """A PyGithub requester that threads may share, repeats no write and raises our errors."""

    def __init__(
        self,
        wire: Transport,
        credentials: Credentials | None = None,
        before_write: BeforeWrite | None = None,
    ) -> None:
        super().__init__(None, wire.url, TIMEOUT, USER_AGENT, PAGE, True, None, None, lazy=True)
        self.wire = wire
        self.credentials = credentials or Credentials()
        self.before_write = before_write

    def requestJsonAndCheck(
        self,
        verb: str,
        url: str,
        parameters: dict[str, Any] | None = None,
        headers: dict[str, str] | None = None,
        input: Any = None,
        follow_302_redirect: bool = False,
    ) -> tuple[dict[str, Any], Any]:
        """Send a request for one of PyGithub's objects, with our own headers in place of its."""
        reply = self.send(verb, url, parameters, input)
        return dict(reply.headers), reply.data

    def get(self, path: str, **query: Any) -> Any:
        return self.send("GET", path, query).data

    def write(self, what: str, verb: str, path: str, body: Json | None = None) -> Any:
        """Send a write, once. After RetryLater it may or may not have happened."""
        self.announce(what)
        return self.send(verb, path, body=None if body is None else without_none(body)).data

    def announce(self, what: str) -> None:
        """Call `before_write`, which may delay or prevent a write. Call this before each one."""
        if self.before_write:
            self.before_write(what)

    def pages(self, path: str, key: str = "", **query: Any) -> Iterator[Page]:
        """Iterate over a listing's pages. `key` names the list in a reply that wraps it."""
        return pages(partial(self.send, "GET"), path, key, query)

    def listing(
        self, path: str, key: str = "", limit: int | None = None, **query: Any
    ) -> list[Json]:
        """Return every item of a listing, or the first `limit`."""
        return read_all(self.pages(path, key, **query), limit, key)

    def poll(self, path: str, **query: Any) -> list[Json]:
        """Return a listing in the fewest calls. What it misses, the next poll must find."""
        return read_all(pages(partial(self.send, "GET"), path, "", query, ask_twice=False))

    def graphql_query(self, query: str, variables: Json) -> tuple[dict[str, Any], dict[str, Any]]:
        """Send a GraphQL query. Unlike PyGithub's, tell transient errors from permanent ones."""
        reply = self.send("POST", self.graphql_url, body={"query": query, "variables": variables})
        if errors := reply.data.get("errors"):
            raise graphql_refusal(errors, reply.headers, self.wire.time_of(reply.headers))
        return dict(reply.headers), reply.data

    def download(self, path: str, limit: int) -> BinaryIO:
        url = self.address(path)
        return self._signed_in(
            lambda auth: downloads.fetch(self.wire, auth, url, limit, self.credentials.note_limit)
        )

    def send(
        self, verb: str, path: str, query: Mapping[str, Any] | None = None, body: Any = None
    ) -> Reply:
        url = self.address(path)
        for _ in range(4):
            try:
                return self._send(verb, url, query, body)
            except Moved as moved:
                self.check_redirect(url, moved.location)
                url = moved.location
        raise GitHubError(f"{verb} {path}: too many redirects")

    def address(self, path: str) -> str:
        """Return the path to request. Raise NotFound if a segment is empty, `.` or `..`.

        Names in a path come from logs and comments, so they cannot be trusted.
        """
        if {"", ".", ".."} & set(urlsplit(path).path.split("/")[1:]):
            raise NotFound(f"nothing on GitHub has the address {path!r}")
        return path

    def check_redirect(self, url: str, location: str) -> None:
        if not downloads.same_origin(location, self.wire.url):
            elsewhere = "://".join(urlsplit(location)[:2])
            raise GitHubError(f"{self.wire.url} redirects to {elsewhere}: check the API's address")

    def _send(self, verb: str, url: str, query: Mapping[str, Any] | None, body: Any) -> Reply:
        reply = self._signed_in(lambda auth: self.wire.send(auth, verb, url, query, body))
        if url != self.graphql_url:  # which has a limit of its own
            self.credentials.note_limit(reply.headers)
        return reply

    def _signed_in(self, request: Callable[[Auth | None], T]) -> T:
        auth = self.credentials.auth()
        try:
            return request(auth)
        except Unauthorized:
            if not self.credentials.discard(auth):
                raise
        auth = self.credentials.auth()
        try:
            return request(auth)  # safe for a write too: a 401 did nothing
        except Unauthorized as error:
            # GitHub has just made this token, so it has yet to reach all of its servers.
            raise RetryLater(str(error)) from None
