"""Authenticate as the GitHub App, list its installations, and open their repositories."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

import jwt
from github.Auth import AppAuth, Auth, Token

from bot.errors import BadInput
from bot.github.api import Api, BeforeWrite, Credentials
from bot.github.app_values import Delivery, HookConfig, Identity, Installation
from bot.github.budget import Need
from bot.github.errors import GitHubError, NotFound, Uninstalled
from bot.github.keys import rsa_key
from bot.github.repo import Repo
from bot.github.repo_api import RepoApi, repo_path
from bot.github.transport import Transport
from bot.github.values import RepoInfo
from bot.settings import Settings

TOKEN_SECONDS = 55 * 60  # of the hour that GitHub gives


class GitHubApp:
    """The App's client. Make one and share it between threads: it caches access tokens."""

    def __init__(self, settings: Settings, clock: Callable[[], float] = time.time) -> None:
        self._wire = Transport(settings.github_api_url, clock)
        # Not `GithubIntegration`, which makes a requester of its own that threads cannot share.
        self._api = Api(self._wire, Credentials(_app_auth(settings)))
        self._identity: Identity | None = None
        self._tokens: dict[int, _InstallationToken] = {}

    def identity(self) -> Identity:
        self._identity = self._identity or Identity.from_json(self._api.get("/app"))
        return self._identity

    def installation_for(self, full_name: str) -> Installation | None:
        """Return the App's installation on a repository, or None if either is missing."""
        try:
            return Installation.from_json(self._api.get(f"{repo_path(full_name)}/installation"))
        except NotFound:
            return None

    def installations(self) -> list[Installation]:
        return [Installation.from_json(found) for found in self._api.listing("/app/installations")]

    def repositories(self, installation_id: int) -> list[RepoInfo]:
        api = Api(self._wire, self._token(installation_id))
        found = api.listing("/installation/repositories", "repositories")
        return [RepoInfo.from_json(repository) for repository in found]

    def repo(
        self, installation_id: int, full_name: str, *, before_write: BeforeWrite | None = None
    ) -> Repo:
        """Return a client for one repository.

        `before_write` is called before every write. It may wait, or raise to prevent the write.
        """
        return Repo(RepoApi(self._wire, self._token(installation_id), full_name, before_write))

    def time(self) -> datetime:
        """Return the time on GitHub's clock."""
        reply = self._api.send("GET", "/app")
        return datetime.fromtimestamp(self._wire.time_of(reply.headers), UTC)

    def refresh_low_limits(self) -> None:
        """Ask how many calls are left for each installation that was short. Asking is free."""
        for token in list(self._tokens.values()):
            if not token.has_calls_for(max(Need)):
                with suppress(GitHubError):
                    Api(self._wire, token).get("/rate_limit")

    def hook_config(self) -> HookConfig:
        return HookConfig.from_json(self._api.get("/app/hook/config"))

    def deliveries(self, since: datetime | None = None, limit: int | None = None) -> list[Delivery]:
        """List webhook delivery attempts, newest first. GitHub keeps three days of them."""
        found: list[Delivery] = []
        for page in self._api.pages("/app/hook/deliveries"):
            recent = [
                delivery
                for delivery in map(Delivery.from_json, page.items)
                if since is None or delivery.delivered_at >= since
            ]
            found += recent
            if len(recent) < len(page.items) or (limit is not None and len(found) >= limit):
                break
        return found[:limit]

    def redeliver(self, delivery_id: int) -> None:
        path = f"/app/hook/deliveries/{delivery_id}/attempts"
        self._api.write(f"redeliver {delivery_id}", "POST", path)

    def _token(self, installation_id: int) -> Credentials:
        fresh = _InstallationToken(self._api, installation_id)
        return self._tokens.setdefault(installation_id, fresh)


class _InstallationToken(Credentials):
    """An installation's access token, renewed when it expires or is refused.

    PyGithub's `AppInstallationAuth` has no lock, and cannot drop a token that was refused.
    """

    def __init__(self, app: Api, installation_id: int) -> None:
        super().__init__()
        self._app = app
        self._id = installation_id
        self._good_until = 0.0
        self._lock = threading.Lock()

    def auth(self) -> Auth | None:
        with self._lock:
            now = self._app.wire.clock()
            if self._auth is None or now >= self._good_until:
                self._auth, self._good_until = self._mint(), now + TOKEN_SECONDS
            return self._auth

    def discard(self, auth: Auth | None) -> bool:
        with self._lock:
            if self._auth is auth:  # else another thread has replaced it already
                self._auth = None
        return True

    def _mint(self) -> Auth:
        try:
            minted = self._app.send("POST", f"/app/installations/{self._id}/access_tokens")
        except NotFound:
            raise Uninstalled(f"installation {self._id} was removed") from None
        return Token(minted.data["token"])


def _app_auth(settings: Settings) -> AppAuth:
    if not settings.app_id:
        raise BadInput("set FLAKYBOT_APP_ID, or run `flakybot serve` and open /setup")
    # Once: PyGithub would parse and check the key again for every signature.
    key = rsa_key(settings.pem)
    if key is None:
        raise BadInput("the App's private key is not an RSA key in PEM form, as GitHub gives it")
    signer = jwt.Key.load(key, "RS256")
    return AppAuth(settings.app_id, sign_func=lambda claims: jwt.encode(claims, signer, "RS256"))
