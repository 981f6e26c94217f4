"""Streams artifacts, logs and archives to disk. PyGithub would hold them in memory."""

import tempfile
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import BinaryIO
from urllib.parse import urljoin, urlsplit

import requests
from github.Auth import Auth

from bot.errors import RetryLater
from bot.github.errors import GitHubError, TooLarge
from bot.github.transport import REDIRECTS, TIMEOUT, USER_AGENT, Transport, api_headers, unreachable

CHUNK = 1 << 18
SECONDS = 900  # a host that drips bytes must not hold a worker for ever


def same_origin(one: str, other: str) -> bool:
    return _origin(one) == _origin(other)


def _origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


def fetch(
    wire: Transport,
    auth: Auth | None,
    path: str,
    limit: int,
    note_limit: Callable[[Mapping[str, str]], None],
) -> BinaryIO:
    """Download to a temporary file, following redirects, and return the file rewound."""
    request, url = f"GET {path}", wire.url + path
    for _ in range(6):
        at_api = same_origin(url, wire.url)
        headers = api_headers(auth) if at_api else {"User-Agent": USER_AGENT}
        try:
            with wire.session.get(
                url,
                headers=headers,
                stream=True,
                allow_redirects=False,
                timeout=TIMEOUT,
            ) as response:
                status = response.status_code
                if at_api and status < 400:
                    note_limit(response.headers)
                if status in REDIRECTS:
                    response.raw.drain_conn()  # so that the connection can serve the next
                    url = urljoin(url, response.headers.get("location", ""))
                    continue
                if status == 200:
                    return _save(wire, response, request, limit)
                if not at_api and status in (401, 403):
                    raise RetryLater(f"{request}: the signed address has expired")
                start = next(response.iter_content(CHUNK), b"").decode(errors="replace")
                raise wire.refusal(request, status, dict(response.headers.lower_items()), start)
        except requests.RequestException as error:
            raise unreachable(request, url, error) from None
    raise GitHubError(f"{request}: too many redirects")


def _save(wire: Transport, response: requests.Response, request: str, limit: int) -> BinaryIO:
    too_large = TooLarge(f"{request}: larger than the limit of {limit:,} bytes")
    length = response.headers.get("content-length", "")
    if length.isdecimal() and int(length) > limit:
        raise too_large
    deadline = wire.clock() + SECONDS
    with ExitStack() as unless_saved:
        file = unless_saved.enter_context(tempfile.TemporaryFile())
        for chunk in response.iter_content(CHUNK):
            if file.tell() + len(chunk) > limit:
                raise too_large
            if wire.clock() > deadline:
                raise RetryLater(f"{request}: not finished after {SECONDS} seconds")
            file.write(chunk)
        file.seek(0)
        unless_saved.pop_all()
        return file
