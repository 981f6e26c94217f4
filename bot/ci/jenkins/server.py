"""Send HTTP requests to a Jenkins server that the operator has configured."""

import json
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any, Self
from urllib.parse import urljoin, urlsplit

import requests
from requests.auth import HTTPBasicAuth

from bot.ci.jenkins.addresses import BuildPath, below, blue_place, classic_place, server_of
from bot.errors import BadInput, RetryLater
from bot.settings import Settings

MAX_JSON = 128 * 2**20
MAX_REDIRECTS = 5
TIMEOUT = (10, 120)  # to connect, and between two bytes


class Refused(BadInput):
    """A permanent error: Jenkins will answer the same if it is asked again."""


class Missing(Refused):
    """404, which Jenkins also answers for what the account may not see."""


class Jenkins:
    """A client for one server. It raises RetryLater for transient errors. Use it in a `with`."""

    def __init__(self, address: str, credentials: str = "") -> None:
        self.address = address.strip().rstrip("/") + "/"
        user, _, token = credentials.partition(":")
        self._auth = HTTPBasicAuth(user.encode(), token.encode()) if credentials else _anonymous
        self._session = _Session()  # a crumb is valid only with the cookie that came with it

    @classmethod
    def listed(cls, settings: Settings, url: str) -> Self | None:
        """Return a client for the configured server that `url` belongs to, or None."""
        server = server_of(url, settings.jenkins)
        return cls(server, settings.jenkins[server].get_secret_value()) if server else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._session.close()

    def place(self, url: str) -> BuildPath:
        """Parse a classic, `/display/redirect` or Blue Ocean URL into its job or build."""
        segments = below(self.address, url) or []
        if place := blue_place(segments):
            repeated = place.names[-1] == place.names[-2]
            if repeated and not self.is_branch(place):
                return BuildPath(place.names[:-1], place.number)
            return place
        if place := classic_place(segments):
            return place
        raise Refused(f"{url} is not the address of a job or build on {self.address}")

    def url(self, place: BuildPath) -> str:
        return self.address + place.path

    def is_branch(self, place: BuildPath) -> bool:
        """Return whether a multibranch project made this job, for a branch or a pull request."""
        if len(place.names) < 2:
            return False
        try:
            return "MultiBranch" in self.api(BuildPath(place.names[:-1]).path, "name").get(
                "_class", ""
            )
        except Missing:
            return False

    def api(self, path: str, tree: str) -> dict[str, Any]:
        """Fetch the fields in `tree` of the object at `path` from the JSON API."""
        with self._get(f"{path}api/json", {"tree": tree}) as response:
            data = b"".join(_chunks(response, MAX_JSON + 1))
        if len(data) > MAX_JSON:
            raise Refused(f"{self.address}{path}api/json is larger than {MAX_JSON >> 20} MB")
        try:
            answer = json.loads(data)
        except (ValueError, RecursionError):
            answer = None
        if not isinstance(answer, dict):
            raise Refused(f"{self.address}{path}api/json is not JSON; is it a login page?")
        return answer

    @contextmanager
    def download(self, path: str, limit: int) -> Iterator[IO[bytes]]:
        """Download the first `limit` bytes of a log or archived file to a temporary file."""
        with tempfile.SpooledTemporaryFile(2**20) as file:
            with self._get(path, {}, may_leave=True) as response:
                for chunk in _chunks(response, limit):
                    file.write(chunk)
            file.seek(0)
            yield file

    def post(self, path: str, form: Mapping[str, str] | None = None) -> str:
        """Send once, and return where Jenkins points. After RetryLater it may have acted."""
        url, crumb = self.address + path, self._crumb()
        with (
            self._reaching(),
            self._session.post(
                url, form, headers=crumb, auth=self._auth, timeout=TIMEOUT, allow_redirects=False
            ) as response,
        ):
            self._check(response)
            location = urljoin(url, response.headers.get("Location", ""))
        # Behind a proxy Jenkins may name itself by another host, so only the path is judged.
        went = urlsplit(location).path
        if response.status_code in (301, 307, 308) or "login" in went.lower().rpartition("/")[2]:
            raise Refused(f"{url} redirects to {location.partition('?')[0]}, so nothing started")
        return location

    def _crumb(self) -> dict[str, str]:
        try:
            issued = self.api("crumbIssuer/", "crumb,crumbRequestField")
        except Refused:  # crumbs are off, or not for us: an API token needs none
            return {}
        return {issued["crumbRequestField"]: issued["crumb"]}

    @contextmanager
    def _get(
        self, path: str, query: Mapping[str, str], may_leave: bool = False
    ) -> Iterator[requests.Response]:
        """Send a GET and follow its redirects, to another host only if `may_leave`.

        Files may be kept in object storage. Neither credentials nor cookies go there.
        """
        url, left = self.address + path, False
        with self._reaching(), _Session() as stranger:
            for _ in range(MAX_REDIRECTS + 1):
                session, auth = (stranger, _anonymous) if left else (self._session, self._auth)
                with session.get(
                    url, params=query, auth=auth, timeout=TIMEOUT, stream=True
                ) as response:
                    if not response.is_redirect:
                        self._check(response)
                        yield response
                        return
                url, query = urljoin(url, response.headers["Location"]), {}
                left = left or below(self.address, url) is None
                secure = url.startswith(("https://", self.address.partition("//")[0]))
                if left and not (may_leave and secure):
                    raise Refused(
                        f"{self.address}{path} redirects to {url.partition('?')[0]}, "
                        "which is not on that server"
                    )
        raise Refused(f"{self.address}{path} redirects more than {MAX_REDIRECTS} times")

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except requests.RequestException as error:
            raise RetryLater(f"{self.address} cannot be reached: {type(error).__name__}") from None

    def _check(self, response: requests.Response) -> None:
        status = response.status_code
        answered = f"{response.url.partition('?')[0]} answered {status}"
        if status in (408, 429) or status >= 500:
            wait = response.headers.get("Retry-After", "")
            raise RetryLater(answered, int(wait) if wait.isdecimal() else 0)
        if status in (401, 403):
            raise Refused(f"{answered}: check the account in FLAKYBOT_JENKINS and its permissions")
        if status == 404:
            raise Missing(f"{answered}: it is gone, or the bot's account may not see it")
        if status == 409:
            raise Refused(f"{answered}: the job is disabled")
        if status >= 400:
            raise Refused(answered)


class _Session(requests.Session):
    def get_redirect_target(self, resp: requests.Response) -> None:
        """Disable redirects: requests would keep cookies across ports, and use ~/.netrc."""


def _anonymous(request: requests.PreparedRequest) -> requests.PreparedRequest:
    """Add no credentials. With no `auth` at all, requests looks for a login in ~/.netrc."""
    return request


def _chunks(response: requests.Response, limit: int) -> Iterator[bytes]:
    for chunk in response.iter_content(2**16):
        yield chunk[:limit]
        if (limit := limit - len(chunk)) <= 0:
            return
