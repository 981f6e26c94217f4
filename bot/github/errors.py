"""Define the exceptions for GitHub's errors, and choose one for each failed response.

A `GitHubError` is permanent. A transient error is `bot.errors.RetryLater`.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from bot.errors import RetryLater

SECONDARY_LIMIT_WAIT = 60  # GitHub asks for at least a minute when it names no time


class GitHubError(Exception):
    """Asking again will not help. The message names the request and the cause."""


class Unauthorized(GitHubError):
    """GitHub does not accept the credentials."""


class NotFound(GitHubError):
    """It does not exist, or these credentials may not see it."""


class Gone(GitHubError):
    """It was deleted, has expired, or was transferred to another repository."""


class Forbidden(GitHubError):
    """A permission is missing, or the target is locked or archived."""

    def __init__(self, message: str, permission: str = "") -> None:
        super().__init__(f"{message} (needs {permission})" if permission else message)
        self.permission = permission


class Rejected(GitHubError):
    """The request is invalid, or conflicts with what is there. `errors` gives each reason."""

    def __init__(self, message: str, errors: Sequence[str] = ()) -> None:
        super().__init__("; ".join([message, *errors]))
        self.errors = tuple(errors)


class Uninstalled(GitHubError):
    """The App was removed from the account, or suspended there."""


class TooLarge(GitHubError):
    """A download or a listing is past its limit."""


class RateLimited(RetryLater):
    """A rate limit was hit. Other requests with the same credentials must wait too."""


REFUSALS = (Forbidden, Gone, NotFound, Rejected, TooLarge)  # of one request, not of the App


def refusal(
    request: str, status: int, headers: Mapping[str, str], body: Any, now: float
) -> Exception:
    """Return the exception for a status of 400 or more. Header names are in lower case."""
    body = body if isinstance(body, dict) else {}
    reason = str(body.get("message") or "")
    message = f"{request}: GitHub answered {status} {reason}".strip()
    spent = headers.get("x-ratelimit-remaining") == "0"
    throttled = spent or "retry-after" in headers or _speaks_of_limits(reason)
    details = [_detail(error) for error in body.get("errors") or ()]
    too_quick = any("submitted too quickly" in detail for detail in details)
    if status == 429 or (status == 403 and throttled) or too_quick:
        return RateLimited(message, _rate_limit_wait(headers, now))
    if status >= 500 or status == 408:
        return RetryLater(message, _number(headers.get("retry-after")))
    if status == 403 and "installation has been suspended" in reason:
        return Uninstalled(message)
    if status == 403 and "GitHub Actions is not permitted to create" in reason:
        return Forbidden(
            'in Settings > Actions > General, "Allow GitHub Actions to create and approve pull'
            ' requests" is off'
        )
    if status == 403:
        # The header comes with every reply, and also when the cause is a lock or an archive.
        lacking = "not accessible by" in reason
        return Forbidden(message, headers.get("x-accepted-github-permissions", "") * lacking)
    if kind := {401: Unauthorized, 404: NotFound, 410: Gone, 451: Gone}.get(status):
        return kind(message)
    return Rejected(message, details)


def graphql_refusal(errors: Sequence[Any], headers: Mapping[str, str], now: float) -> Exception:
    """Return the exception for a GraphQL reply that lists `errors`, with a status of 200."""
    reasons = [str(error.get("message", "")) for error in errors]
    message = f"GraphQL: {'; '.join(reasons)}"
    kinds = {error.get("type") for error in errors}
    if kinds & {"RATE_LIMITED", "RATE_LIMIT"}:
        return RateLimited(message, _rate_limit_wait(headers, now))
    if "Something went wrong" in message or "SERVICE_UNAVAILABLE" in kinds:
        return RetryLater(message)
    if "NOT_FOUND" in kinds:
        return NotFound(message)
    return Forbidden(message) if "FORBIDDEN" in kinds else Rejected("GraphQL", reasons)


def _rate_limit_wait(headers: Mapping[str, str], now: float) -> float:
    if asked := _number(headers.get("retry-after")):
        return asked
    reset = _number(headers.get("x-ratelimit-reset"))
    if reset and headers.get("x-ratelimit-remaining") == "0":
        return min(max(reset - now, 0), 3600) + 1  # the window is an hour, whatever our clock says
    return SECONDARY_LIMIT_WAIT


def _speaks_of_limits(reason: str) -> bool:
    return "rate limit" in reason.lower() or "abuse detection" in reason.lower()


def _number(text: str | None) -> float:
    return float(text) if text and text.isdecimal() else 0


def _detail(error: Any) -> str:
    if not isinstance(error, dict):
        return str(error)
    return str(error.get("message") or f"{error.get('field', '')} {error.get('code', '')}".strip())
