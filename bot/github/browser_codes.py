"""Exchange GitHub's one-time codes for a new App's credentials or a user's OAuth token."""

from urllib.parse import quote, urlencode

from github.Auth import Token

from bot.errors import BadInput, RetryLater
from bot.github.api import Api, Credentials
from bot.github.app_values import Registration
from bot.github.errors import GitHubError, Unauthorized
from bot.github.transport import Moved, Transport
from bot.github.values import text
from bot.settings import Settings


def convert_manifest(api_url: str, code: str) -> Registration:
    """Exchange a manifest code for the new App's credentials.

    Raises NotFound for a code that was used, or is over an hour old.
    """
    code = quote(code, safe="")
    try:
        reply = Api(Transport(api_url)).send("POST", f"/app-manifests/{code}/conversions")
    except RetryLater as error:  # an unspent code is worth the App's private key
        raise RetryLater(str(error).replace(code, "CODE"), error.seconds) from None
    return Registration.from_json(reply.data)


def sign_in_url(settings: Settings, redirect_uri: str, state: str) -> str:
    query = {"client_id": settings.client_id, "redirect_uri": redirect_uri, "state": state}
    return f"{settings.web_url}/login/oauth/authorize?{urlencode(query)}"


def exchange_code(settings: Settings, code: str) -> str:
    """Exchange an OAuth code for the user's token. Raise Unauthorized for a bad code."""
    if not (settings.client_id and settings.client_secret):
        raise BadInput("set FLAKYBOT_CLIENT_ID and FLAKYBOT_CLIENT_SECRET to allow signing in")
    # PyGithub's `ApplicationOAuth` would guess the site's address from that of the API.
    fields = {
        "client_id": settings.client_id,
        "client_secret": settings.client_secret.get_secret_value(),
        "code": code,
    }
    try:
        reply = Transport(settings.web_url).send(
            None, "POST", "/login/oauth/access_token", body=fields, accept="application/json"
        )
    except Moved:
        raise GitHubError(f"{settings.web_url} redirects: check GitHub's address") from None
    if token := text(reply.data, "access_token"):
        return token
    reason = text(reply.data, "error_description") or text(reply.data, "error")
    raise Unauthorized(f"GitHub refused the sign-in: {reason}")  # with a status of 200


def login_of(api_url: str, token: str) -> str:
    return text(Api(Transport(api_url), Credentials(Token(token))).get("/user"), "login")
