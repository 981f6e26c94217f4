"""What `serve` and `worker` check before they start, so that a mistake is one line and no more."""

import errno
import os
import socket
from urllib.parse import urlsplit

from bot.errors import BadInput
from bot.github.keys import rsa_key
from bot.queue.database import sqlite_file
from bot.settings import Settings, load_settings


def checked_settings() -> Settings:
    settings = load_settings()
    sqlite_file(settings.database)
    for name in ("github_api_url", "github_web_url", "public_url"):
        if (url := getattr(settings, name)) and not is_web_address(url):
            raise BadInput(f"FLAKYBOT_{name.upper()} must be an http:// or https:// address")
    if settings.app_id or settings.private_key or settings.private_key_file:
        check_key(settings)
        if not settings.app_id:
            raise BadInput("a private key is set, but FLAKYBOT_APP_ID is not")
    return settings


def is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def check_key(settings: Settings) -> None:
    if rsa_key(settings.pem) is None:
        name = "FLAKYBOT_PRIVATE_KEY" if settings.private_key else "FLAKYBOT_PRIVATE_KEY_FILE"
        raise BadInput(f"{name} does not hold an RSA private key; use the .pem file from GitHub")


def check_webhook_secret(settings: Settings) -> None:
    """An App that /setup registered with no public address has no webhook, and so no secret."""
    if settings.app_id and not settings.webhook_secret and not settings.credentials_file.exists():
        raise BadInput("set FLAKYBOT_WEBHOOK_SECRET: no delivery can be verified without it")


def listen(host: str, port: int) -> socket.socket:
    """Connections wait here while the rest starts, where they would otherwise be refused."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server(
            (host.strip("[]"), port),
            family=family,
            backlog=1024,
            dualstack_ipv6=host == "::" and socket.has_dualstack_ipv6(),
        )
    except (OSError, TypeError) as error:
        number = getattr(error, "errno", None) or 0
        if number == errno.EADDRINUSE:
            raise BadInput(f"port {port} on {host} is in use; set PORT to another") from None
        why = os.strerror(number) if number > 0 else "no such host"
        raise BadInput(f"cannot listen on {host}:{port} (FLAKYBOT_HOST, PORT): {why}") from None
