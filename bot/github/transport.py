"""Sends one request to GitHub, and neither repeats it nor follows a redirect."""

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
from requests.utils import parse_header_links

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
    status: int = 200

    @property
    def next_page(self) -> str:
        """Return the next page's URL, or "" on the last page."""
        links = parse_header_links(self.headers.get("link", ""))
        return next((link["url"] for link in links if link.get("rel") == "next"), "")


class _KeptSession(requests.Session):
    """Looks through the environment for proxies and certificates once for each host."""

    def __init__(self) -> None:
        super().__init__()
        self.auth = lambda request: request  # or requests would look in ~/.netrc
        self._by_host: dict[tuple[object, ...], Any] = {}

    def merge_environment_settings(self, url: Any, proxies: Any, stream: Any, *more: Any) -> Any:
        key = (*urlsplit(url)[:2], bool(stream))
        if key not in self._by_host:
            self._by_host[key] = super().merge_environment_settings(url, proxies, stream, *more)
        return self._by_host[key]

    def get_redirect_target(self, resp: requests.Response) -> None:
        """Disable requests' handling of redirects, since we follow them ourselves."""


class Transport:
    """The HTTP client for one API address. Threads may share it."""

    def __init__(self, url: str, clock: Callable[[], float] = time.time) -> None:
        self._origin = urlsplit(url)
        if self._origin.scheme not in ("http", "https") or not self._origin.hostname:
            raise BadInput(f"GitHub's address must start with https:// or http://, not {url!r}")
        self.url = url.rstrip("/")
        self.clock = clock
        self._local = threading.local()

    @property
    def session(self) -> requests.Session:
        """Return this thread's session, since threads may not share one."""
        if not hasattr(self._local, "session"):
            self._local.session = _KeptSession()
        return cast(requests.Session, self._local.session)

    def send(
        self,
        auth: Auth | None,
        verb: str,
        url: str,
        query: Mapping[str, Any] | None = None,
        body: Any = None,
        accept: str = "application/vnd.github+json",
    ) -> Reply:
        """Send one request and return its parsed reply. Raise Moved for a redirect.

        Of a full `url` only the path and query count: credentials go to one host.
        """
        parts = urlsplit(url)
        request = f"{verb} {parts.path}"
        on_our_host = parts._replace(scheme=self._origin.scheme, netloc=self._origin.netloc)
        try:
            response = self.session.request(
                verb,
                on_our_host.geturl() if parts.netloc else self.url + url,
                params=without_none(query or {}),
                json=body,
                headers=api_headers(auth) | {"Accept": accept},
                timeout=TIMEOUT,
                allow_redirects=False,
            )
        except requests.RequestException as error:
            raise unreachable(request, self.url, error) from None
        status, headers = response.status_code, dict(response.headers.lower_items())
        text = response.content.decode(errors="replace")
        if status in REDIRECTS:  # a transferred issue's leads into another repository
            raise Moved(urljoin(self.url, headers.get("location", "")))
        if status >= 400:
            raise self.refusal(request, status, headers, text)
        try:
            return Reply(headers, json.loads(text) if text or status == 200 else None, status)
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
        """Return a reply's time on GitHub's clock, which rate limit resets go by."""
        try:
            return parsedate_to_datetime(headers["date"]).timestamp()
        except (KeyError, ValueError):
            return self.clock()


def api_headers(auth: Auth | None) -> dict[str, str]:
    headers = {"User-Agent": USER_AGENT, "X-GitHub-Api-Version": API_VERSION}
    if auth:
        auth.authentication(headers)
    return headers


def unreachable(request: str, url: str, error: Exception) -> RetryLater:
    # The error's own text may hold a signed address.
    return RetryLater(f"{request}: no answer from {urlsplit(url).netloc} ({type(error).__name__})")


def without_none(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
