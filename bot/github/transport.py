"""Sends one request to GitHub, with PyGithub's retries and redirects switched off."""

import json
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, cast
from urllib.parse import urljoin, urlsplit

import requests
from github.Auth import Auth
from github.Requester import HTTPSRequestsConnectionClass, Requester, RequestsResponse

from bot.errors import BadInput, RetryLater
from bot.github.errors import refusal

API_VERSION = "2022-11-28"
USER_AGENT = "flakybot"
TIMEOUT = 30
REDIRECTS = (301, 302, 303, 307, 308)


class Moved(Exception):
    def __init__(self, location: str) -> None:
        super().__init__("redirected")
        self.location = location


@dataclass(frozen=True, slots=True)
class Reply:
    headers: Mapping[str, str]
    data: Any

    @property
    def has_next_page(self) -> bool:
        return 'rel="next"' in self.headers.get("link", "")


class _KeptSession(requests.Session):
    """Looks through the environment for proxies and certificates once for each host."""

    def __init__(self) -> None:
        super().__init__()
        self.auth = Requester.noopAuth  # or requests would look in ~/.netrc
        self._by_host: dict[tuple[object, ...], Any] = {}

    def merge_environment_settings(self, url: Any, proxies: Any, stream: Any, *more: Any) -> Any:
        key = (*urlsplit(url)[:2], bool(stream))
        if key not in self._by_host:
            self._by_host[key] = super().merge_environment_settings(url, proxies, stream, *more)
        return self._by_host[key]

    def get_redirect_target(self, resp: requests.Response) -> None:
        """We follow redirects ourselves, so none is prepared."""


class _Connection(HTTPSRequestsConnectionClass):
    """Hands redirects up. PyGithub would follow a transferred issue into another repository."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        host = parts.hostname or ""
        port = parts.port or (443 if parts.scheme == "https" else 80)
        super().__init__(f"[{host}]" if ":" in host else host, port, timeout=TIMEOUT)
        self.protocol = parts.scheme
        self.session = _KeptSession()

    def getresponse(self) -> RequestsResponse:
        response = super().getresponse()
        if response.status in REDIRECTS:
            raise Moved(response.headers.get("location", ""))
        response.response.encoding = "utf-8"
        return response


class Transport:
    """The way to one API address. Threads may share it."""

    def __init__(self, url: str, clock: Callable[[], float] = time.time) -> None:
        if urlsplit(url).scheme not in ("http", "https") or not urlsplit(url).hostname:
            raise BadInput(f"GitHub's address must start with https:// or http://, not {url!r}")
        self.url = url.rstrip("/")
        self.clock = clock
        self._local = threading.local()  # PyGithub keeps the request in the connection

    @property
    def _connection(self) -> _Connection:
        if not hasattr(self._local, "connection"):
            self._local.connection = _Connection(self.url)
        return cast(_Connection, self._local.connection)

    @property
    def session(self) -> requests.Session:
        """This thread's open connections, for what PyGithub cannot stream."""
        return self._connection.session

    def send(
        self,
        auth: Auth | None,
        verb: str,
        url: str,
        query: Mapping[str, Any] | None = None,
        body: Any = None,
        accept: str = "application/vnd.github+json",
    ) -> Reply:
        """Of a full `url` only the path and query count: credentials go to one host."""
        request = f"{verb} {urlsplit(url).path}"
        requester = Requester(auth, self.url, TIMEOUT, USER_AGENT, 100, True, None, None)
        sent = {"Accept": accept, "X-GitHub-Api-Version": API_VERSION}
        try:
            status, headers, text = requester.requestJson(
                verb, url, without_none(query or {}), sent, body, self._connection
            )
        except Moved as moved:
            raise Moved(urljoin(self.url, moved.location)) from None
        except requests.RequestException as error:
            raise unreachable(request, self.url, error) from None
        if status >= 400:
            raise self.refusal(request, status, headers, text)
        try:
            return Reply(headers, json.loads(text) if text or status == 200 else None)
        except ValueError:
            raise RetryLater(f"{request}: the reply from {self.url} is not JSON") from None

    def refusal(
        self, request: str, status: int, headers: Mapping[str, str], text: str
    ) -> Exception:
        try:
            body = json.loads(text)
        except ValueError:
            body = None
        return refusal(request, status, headers, body, self.time_of(headers))

    def time_of(self, headers: Mapping[str, str]) -> float:
        """GitHub's own time, since its reset times are on its clock."""
        try:
            return parsedate_to_datetime(headers["date"]).timestamp()
        except (KeyError, ValueError):
            return self.clock()


def unreachable(request: str, url: str, error: Exception) -> RetryLater:
    # The error's own text may hold a signed address.
    return RetryLater(f"{request}: no answer from {urlsplit(url).netloc} ({type(error).__name__})")


def without_none(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
