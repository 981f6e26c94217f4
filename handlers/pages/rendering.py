"""Render HTML, SVG and JSON responses, with the security headers that all of them carry."""

import hashlib
import json
import re
from datetime import UTC, datetime
from functools import cache
from typing import Any

import jinja2
from aiohttp import web
from aiohttp.typedefs import Handler
from markupsafe import Markup, escape

from bot import templates
from bot.model.controls import CONTROLS
from bot.model.names import short_name
from bot.templates import words

FOLDER = templates.FOLDER / "pages"
ASSETS = {"style.css": "text/css", "copy.js": "text/javascript", "icon.svg": "image/svg+xml"}
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self';"
    " img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def page(template: str, status: int, /, **values: Any) -> web.Response:
    return _response(_fill(f"{template}.html", values), "text/html", status)


def image(template: str, /, **values: Any) -> web.Response:
    return _response(_fill(f"{template}.svg", values), "image/svg+xml")


def document(value: object, status: int = 200) -> web.Response:
    return _response(json.dumps(value, default=_instant), "application/json", status)


def sentence(template: str, macro: str, /, **values: Any) -> str:
    """Render a macro of a page template as plain text."""
    module = _environment().get_template(f"{template}.html").module
    return Markup(getattr(module, macro)(**values)).striptags()


def asset(name: str, content_type: str) -> Handler:
    body, headers = (FOLDER / name).read_bytes(), HEADERS | {"Cache-Control": "max-age=604800"}

    async def serve(_: web.Request) -> web.Response:
        return web.Response(body=body, content_type=content_type, headers=headers)

    return serve


def web_address(url: object) -> str | None:
    """Return the URL if it is http or https, else None.

    A run's address comes from whoever uploaded it, and could be a script.
    """
    return url if isinstance(url, str) and url.startswith(("https://", "http://")) else None


def _response(text: str, content_type: str, status: int = 200) -> web.Response:
    return web.Response(text=text, status=status, content_type=content_type, headers=HEADERS)


def _fill(name: str, values: dict[str, Any]) -> str:
    text = _environment().get_template(name).render(values)
    return CONTROLS.sub("\ufffd", text.replace("\r\n", "\n"))


def _instant(value: Any) -> str:
    if isinstance(value, datetime):
        return f"{value.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
    return str(value.isoformat())


def _ago(moment: datetime, now: datetime) -> str:
    minutes = int((now - moment).total_seconds() // 60)
    if minutes < 1:
        return "just now"
    if minutes < 60:
        return f"{minutes} min ago"
    if minutes < 48 * 60:
        return f"{minutes // 60} h ago"
    return f"{minutes // (24 * 60):,} days ago"


def _with_code(text: str) -> Markup:
    """Escape text as HTML, turning `backticks` into <code> elements."""
    return Markup(re.sub("`([^`]*)`", r"<code>\1</code>", str(escape(text))))


@cache
def _environment() -> jinja2.Environment:
    environment = templates.environment_for(FOLDER, auto_reload=False)
    environment.filters.update(
        words.FILTERS,
        instant=_instant,
        ago=_ago,
        short_name=short_name,
        with_code=_with_code,
        web_address=web_address,
    )
    assets = b"".join((FOLDER / name).read_bytes() for name in ASSETS)
    environment.globals["assets_version"] = hashlib.sha256(assets).hexdigest()[:10]
    return environment
