"""Reach GitHub with one ready-made token, in place of an App's key."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import cached_property

from github.Auth import Token

from bot.github.api import Api, Credentials
from bot.github.app import GitHubApp
from bot.github.app_values import Identity, Installation
from bot.github.repo_api import repo_path
from bot.github.transport import Transport
from bot.github.values import text

NO_INSTALLATION = 0  # what a repository's row holds in place of an installation's id


class _ReportingTransport(Transport):
    on_refused_write: Callable[[Exception], None] | None = None

    def refusal(
        self, request: str, status: int, headers: Mapping[str, str], text: str
    ) -> Exception:
        error = super().refusal(request, status, headers, text)
        if self.on_refused_write and not request.startswith("GET "):
            self.on_refused_write(error)
        return error


class OneToken(GitHubApp):
    """Takes the App's place in one repository, with a workflow's, App's or person's token."""

    _wire: _ReportingTransport

    def __init__(self, api_url: str, token: str, full_name: str) -> None:
        self._wire, self._credentials = _ReportingTransport(api_url), Credentials(Token(token))
        self._api, self._tokens = Api(self._wire, self._credentials), {}
        self._path = repo_path(full_name)

    @cached_property
    def _viewer(self) -> Identity:
        # REST's /user refuses installation tokens, and /app takes only the App's key.
        _, reply = self._api.graphql_query("query { viewer { login } }", {})
        login = text(reply, "data", "viewer", "login")
        return Identity(slug=login.removesuffix("[bot]"), is_person=not login.endswith("[bot]"))

    def report_refused_writes(self, to: Callable[[Exception], None]) -> None:
        self._wire.on_refused_write = to

    def identity(self) -> Identity:
        return self._viewer

    def installation_for(self, full_name: str) -> Installation | None:
        return None

    def time(self) -> datetime:
        reply = self._api.send("GET", self._path)
        return datetime.fromtimestamp(self._wire.time_of(reply.headers), UTC)

    def _token(self, installation_id: int) -> Credentials:
        return self._credentials
