"""Verify the OIDC token that an Actions job can send in place of a stored upload token."""

import re
import threading
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import urlsplit

import jwt
import requests

from bot.errors import BadInput, RetryLater

LEEWAY = 60  # seconds that our clock may differ from GitHub's
KEEP_KEYS = timedelta(hours=1)
ASK_AGAIN = timedelta(seconds=30)  # anyone can send an unknown key id

# Any other event runs a workflow of the default branch, but may well check out a fork's code.
_OWN_CODE = ("push", "pull_request", "schedule", "workflow_dispatch", "merge_group", "release")


@dataclass(frozen=True, slots=True, kw_only=True)
class JobIdentity:
    repository_id: int
    repository: str
    commit: str
    branch: str  # for a tag, its whole ref
    pull_request: int | None
    run: str
    attempt: int
    tests_own_code: bool


def issuer_of(web_url: str) -> str:
    host = urlsplit(web_url).hostname or ""
    if host == "github.com":
        return "https://token.actions.githubusercontent.com"
    if host.endswith(".ghe.com"):
        return f"https://token.actions.{host}"
    return f"{web_url}/_services/token"


class Issuer:
    """Verifies the tokens of one OIDC issuer, and caches its keys. Threads may share it."""

    def __init__(self, address: str) -> None:
        self.address = address
        self._keys: dict[str | None, jwt.PyJWK] = {}
        self._asked_at: datetime | None = None
        self._answered = False
        self._lock = threading.Lock()

    def verify(self, token: str, audience: str, now: datetime) -> JobIdentity:
        """Verify a token and return the job that it identifies.

        Raise BadInput if it is not valid, and RetryLater if the issuer's keys cannot be fetched.
        """
        try:
            key = self._key(jwt.get_unverified_header(token).get("kid"), now)
            claims = jwt.decode(
                token,
                key,
                algorithms=["RS256"],
                audience=[audience, f"{audience}/"],
                options={"verify_exp": False, "verify_nbf": False, "verify_iat": False},
            )
            self._check(claims, now.timestamp())
            return _identity(claims)
        except jwt.InvalidAudienceError:
            raise BadInput(f"the OIDC token's audience must be {audience}") from None
        except jwt.PyJWTError as error:
            raise BadInput(f"the OIDC token is not valid: {error}") from None
        except (KeyError, TypeError, ValueError, AttributeError):
            raise BadInput("the OIDC token lacks the claims of an Actions job") from None

    def _check(self, claims: dict[str, Any], now: float) -> None:
        # An enterprise may have its name appended.
        if not re.fullmatch(rf"{re.escape(self.address)}(/[\w-]+)?", claims["iss"]):
            raise BadInput(f"the OIDC token was not issued by {self.address}")
        if not claims.get("nbf", 0) - LEEWAY <= now <= claims["exp"] + LEEWAY:
            raise BadInput("the OIDC token has expired, or the server's clock is wrong")

    def _key(self, key_id: str | None, now: datetime) -> jwt.PyJWK:
        with self._lock:
            patience = KEEP_KEYS if key_id in self._keys else ASK_AGAIN
            if self._asked_at is None or now - self._asked_at >= patience:
                fresh = self._fetch()
                self._keys = fresh or self._keys  # the old ones serve while GitHub is down
                self._asked_at, self._answered = now, bool(fresh)
            if key_id in self._keys:
                return self._keys[key_id]
            if self._answered:
                raise BadInput(f"the OIDC token is not signed with a key of {self.address}")
        raise RetryLater(f"the keys of {self.address} cannot be fetched", ASK_AGAIN.seconds)

    def _fetch(self) -> dict[str | None, jwt.PyJWK]:
        try:
            about = requests.get(f"{self.address}/.well-known/openid-configuration", timeout=10)
            keys = requests.get(about.json()["jwks_uri"], timeout=10).json()
            return {key.key_id: key for key in jwt.PyJWKSet.from_dict(keys).keys}
        except (requests.RequestException, jwt.PyJWTError, KeyError, TypeError, AttributeError):
            return {}


def _identity(claims: dict[str, Any]) -> JobIdentity:
    _, kind, name = claims["ref"].split("/", 2)
    return JobIdentity(
        repository_id=int(claims["repository_id"]),
        repository=claims["repository"],
        commit=claims["sha"],
        branch={"heads": name, "pull": claims.get("head_ref", "")}.get(kind, claims["ref"]),
        pull_request=int(name.partition("/")[0]) if kind == "pull" else None,
        run=str(claims["run_id"]),
        attempt=int(claims["run_attempt"]),
        tests_own_code=claims["event_name"] in _OWN_CODE,
    )
