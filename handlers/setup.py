"""/setup: registers the GitHub App through GitHub's manifest flow, once."""

import asyncio
import json
import re
import secrets
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import replace
from os import fsync
from pathlib import Path
from typing import Any

from aiohttp import web

from bot import templates
from bot.errors import BadInput, RetryLater
from bot.github import manifest
from bot.github.app_values import Registration
from bot.github.browser_codes import convert_manifest
from bot.github.errors import GitHubError
from bot.github.manifest import AppChoices
from bot.settings import Settings

FORM_LIMIT = 10_000
HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",  # the address holds the token
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:;"
    " base-uri 'none'; frame-ancestors 'none'",
}

_pages = templates.environment_for(templates.FOLDER / "setup")


def add_routes(
    app: web.Application, settings: Settings, token: str, on_registered: Callable[[], None]
) -> None:
    setup = _Setup(settings, token, on_registered)
    app.router.add_get("/setup", setup.ask)
    app.router.add_post("/setup", setup.confirm)
    app.router.add_get("/setup/callback", setup.finish, allow_head=False)


class _Setup:
    def __init__(self, settings: Settings, token: str, on_registered: Callable[[], None]) -> None:
        self._settings, self._token, self._on_registered = settings, token, on_registered
        self._sent: dict[str, AppChoices] = {}  # by `state`, which only the token's holder can get
        self._unsaved: dict[str, Registration] = {}  # GitHub hands the key out only once
        self._install_url: str | None = None
        self._finishing = asyncio.Lock()

    async def ask(self, request: web.Request) -> web.Response:
        if refusal := self._refusal(request.query.get("token", "")):
            return refusal
        address = (self._settings.public_url or _origin(request)).rstrip("/")
        usable = manifest.reachable(address, self._settings.web_url)
        name = f"{manifest.shipped_manifest()['name']}-{secrets.token_hex(2)}"
        return self._form(AppChoices(name, public_url=address if usable else ""))

    async def confirm(self, request: web.Request) -> web.Response:
        form = await request.clone(client_max_size=FORM_LIMIT).post()
        if refusal := self._refusal(str(form.get("token", ""))):
            return refusal
        choices = _choices(form)
        browser_url = _browser_url(request, choices.public_url)
        if choices.public_url == _origin(request):  # as the form guessed it, with no proxy's path
            choices = replace(choices, public_url=browser_url)
        try:
            manifest.check(choices, self._settings.web_url)
            await asyncio.to_thread(_check_writable, self._settings.data_dir)
        except BadInput as error:
            return self._form(choices, str(error))
        state = secrets.token_urlsafe(24)
        self._sent[state] = choices
        return _page(
            "confirm",
            choices=choices,
            manifest=manifest.manifest_for(choices, browser_url),
            action=manifest.registration_url(self._settings.web_url, choices, state),
            file=self._settings.credentials_file,
        )

    async def finish(self, request: web.Request) -> web.Response:
        state, code = request.query.get("state", ""), request.query.get("code", "")
        async with self._finishing:
            if state not in self._sent or not code:
                if self._install_url:
                    return _page("shut", 404, home="../", from_github=bool(code))
                return _page("locked", 403)
            choices = self._sent[state]
            try:
                if not self._install_url:
                    # A browser that gives up must not take the key with it.
                    await asyncio.shield(asyncio.to_thread(self._register, state, code))
            except (RetryLater, OSError) as error:
                return _page("failed", 503, cause=error, can_reload=True)
            except GitHubError as error:
                return _page("failed", 400, cause=error, can_reload=False)
        if not choices.public_url:
            return _page("no-webhook", install_url=self._install_url)
        raise web.HTTPSeeOther(str(self._install_url), headers=HEADERS)

    def _register(self, state: str, code: str) -> None:
        settings, choices = self._settings, self._sent[state]
        if state not in self._unsaved:
            self._unsaved[state] = convert_manifest(settings.github_api_url, code)
        app = self._unsaved[state]
        stored = {
            "app_id": app.identity.id,
            "private_key": app.pem,
            "webhook_secret": app.webhook_secret,
            "client_id": app.client_id,
            "client_secret": app.client_secret,
            "public_url": choices.public_url,
            "github_api_url": settings.github_api_url,
            "github_web_url": settings.github_web_url,
        }
        _save(settings.credentials_file, {name: value for name, value in stored.items() if value})
        page = app.identity.url or f"{settings.web_url}/apps/{app.identity.slug}"
        self._install_url = f"{page}/installations/new"
        self._sent, self._unsaved = {state: choices}, {}
        self._on_registered()

    def _refusal(self, token: str) -> web.Response | None:
        if self._install_url:
            return _page("shut", 404, home="./", from_github=False)
        if token and secrets.compare_digest(token.encode(errors="replace"), self._token.encode()):
            return None
        return _page("locked", 403)

    def _form(self, choices: AppChoices, error: str = "") -> web.Response:
        return _page(
            "form",
            400 if error else 200,
            choices=choices,
            error=error,
            token=self._token,
            port=self._settings.port,
            explain_address=not manifest.reachable(choices.public_url, self._settings.web_url),
        )


def _choices(form: Mapping[str, object]) -> AppChoices:
    name, organization, url = (
        str(form.get(field, "")).strip() for field in ("name", "organization", "public_url")
    )
    return AppChoices(
        name=name,
        organization=_account_in(organization),
        public_url=url.rstrip("/").removesuffix("/webhook"),
        any_account="any_account" in form,
    )


def _account_in(typed: str) -> str:
    """Return the account in `@acme`, `acme/shop`, or the address of any of its pages."""
    path = re.sub(r"^(?:https?://[^/]+|[^/]+\.[^/]+)/(?:orgs/|organizations/)?", "", typed)
    return re.split(r"[/?#]", path.lstrip("/"))[0].removeprefix("@")


def _browser_url(request: web.Request, public_url: str) -> str:
    """Return this server as the browser reaches it. Only the Referer shows a proxy's path."""
    origin = _origin(request)
    form = request.headers.get("Referer", "").partition("?")[0]
    if form.startswith(f"{origin}/") and form.endswith("/setup"):
        return form.removesuffix("/setup")
    return public_url if public_url.startswith(f"{origin}/") else origin


def _origin(request: web.Request) -> str:
    """A proxy changes the scheme and often the host, but not the Origin of a form."""
    origin = request.headers.get("Origin", "")
    if origin.startswith(("http://", "https://")):
        return origin
    secure = request.headers.get("X-Forwarded-Proto") == "https"
    return f"{'https' if secure else request.scheme}://{request.host}"


def _check_writable(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise BadInput(
            f"The App's key could not be stored in {folder}: {error.strerror}."
            " Make that folder writable, or set FLAKYBOT_DATA_DIR."
        ) from None


def _save(path: Path, values: Mapping[str, Any]) -> None:
    """Whole or not at all, since workers watch for the file. Temporary files are made 0600."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
        try:
            json.dump(values, file, indent=2)
            file.flush()
            fsync(file.fileno())
            Path(file.name).replace(path)
        finally:
            Path(file.name).unlink(missing_ok=True)


def _page(name: str, status: int = 200, /, **values: Any) -> web.Response:
    html = _pages.get_template(f"{name}.html").render(values)
    return web.Response(text=html, status=status, content_type="text/html", headers=HEADERS)
