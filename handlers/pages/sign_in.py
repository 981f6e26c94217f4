"""Sign visitors in and out with GitHub OAuth, which a private repository's pages need."""

import hmac
import re
import secrets
from urllib.parse import quote, unquote, urlencode, urlsplit

from aiohttp import web

from bot.errors import BadInput
from bot.github.browser_codes import exchange_code, login_of, sign_in_url
from bot.github.errors import GitHubError
from bot.store.sign_ins import LIFETIME, Visitor, begin_sign_in, end_sign_in
from handlers.pages.access import MustWait
from handlers.pages.visits import SESSION_COOKIE, Visit

STATE_COOKIE = "flakybot-state"
STATE_SECONDS = 600  # as long as GitHub's code lasts


def start(visit: Visit) -> web.Response:
    if not visit.can_sign_in:
        raise BadInput("signing in needs FLAKYBOT_CLIENT_ID and FLAKYBOT_CLIENT_SECRET")
    state, back = secrets.token_urlsafe(24), _own_page(visit.request.query.get("next", ""))
    if seen := _other_address(
        visit
    ):  # GitHub comes back to the public one, and the cookie must too
        there = f"{visit.site}/auth/sign-in?{urlencode({'next': back})}"
        return visit.page("address", problem="elsewhere", seen=seen, there=there)
    response = visit.redirect(sign_in_url(visit.bot.settings, f"{visit.site}/auth/callback", state))
    visit.set_cookie(response, _cookie(state), f"{state}.{quote(back, safe='')}", STATE_SECONDS)
    return response


def finish(visit: Visit) -> web.Response:
    query, settings = visit.request.query, visit.bot.settings
    if query.get("error") == "redirect_uri_mismatch":
        return visit.page("address", 400, problem="callback")
    state, _, back = visit.cookie(_cookie(query.get("state", ""))).partition(".")
    ours, theirs = (one.encode(errors="replace") for one in (state, query.get("state", "")))
    if not state or not hmac.compare_digest(ours, theirs):
        raise BadInput("this sign-in has expired, or was begun in another browser")
    if not query.get("code"):
        raise BadInput("GitHub did not sign you in")
    if not visit.access.may_wait:
        raise MustWait
    try:
        token = exchange_code(settings, query["code"])
        visitor = Visitor(login_of(settings.github_api_url, token), token)
    except GitHubError as error:
        raise BadInput(str(error)) from None
    with visit.bot.db.write() as session:
        end_sign_in(session, visit.cookie(SESSION_COOKIE))
        secret = begin_sign_in(session, visitor, visit.bot.now())
    response = visit.redirect(visit.root + _own_page(unquote(back)))
    visit.set_cookie(response, SESSION_COOKIE, secret, LIFETIME.total_seconds())
    visit.set_cookie(response, _cookie(state), "", 0)
    return response


def end(visit: Visit) -> web.Response:
    response = visit.redirect(f"{visit.root}/")
    if secret := visit.cookie(SESSION_COOKIE):  # another site's form comes without it
        with visit.bot.db.write() as session:
            end_sign_in(session, secret)
        visit.set_cookie(response, SESSION_COOKIE, "", 0)
    return response


def _other_address(visit: Visit) -> str:
    """Return where the browser has reached us, if that is not at the public address.

    A proxy may change the Host, but not the Referer, which our pages send only to their own site.
    """
    seen = _origin(visit.request.headers.get("Referer", ""))
    return seen if visit.bot.settings.public_url and seen != _origin(visit.site) else ""


def _origin(url: str) -> str:
    try:
        parts = urlsplit(url.lower())
    except ValueError:
        return ""
    usual_port = {"http": ":80", "https": ":443"}.get(parts.scheme)
    return f"{parts.scheme}://{parts.netloc.removesuffix(usual_port)}" if usual_port else ""


def _cookie(state: str) -> str:
    """Return the name of one sign-in's state cookie. Several tabs may each have begun one."""
    return f"{STATE_COOKIE}-{state[:8]}"


def _own_page(path: str) -> str:
    is_ours = re.fullmatch(r"/r(/(?!\.\.?(/|\?|$))[\w.-]+)+(\?[!-~]*)?", path, re.ASCII)
    return path if is_ours and len(path) < 1000 else "/"
