"""Build the manifest that registers the GitHub App, and validate the user's choices for it."""

import ipaddress
import json
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode, urlsplit

from bot.errors import BadInput
from bot.shipped import shipped

NAME_LIMIT = 34
_LOCAL_NAMES = (".local", ".localdomain", ".internal", ".lan", ".home.arpa")


@dataclass(frozen=True, slots=True)
class AppChoices:
    name: str
    organization: str = ""  # empty for the person's own account
    public_url: str = ""  # empty for an App with its webhook switched off
    any_account: bool = False


def shipped_manifest() -> dict[str, Any]:
    """Load app-manifest.json, whose default permissions and events are all the bot needs."""
    manifest: dict[str, Any] = json.loads(shipped("app-manifest.json").read_bytes())
    return manifest


def manifest_for(choices: AppChoices, browser_url: str) -> dict[str, Any]:
    """Fill in the manifest with the App's name and this server's URLs.

    `browser_url` is this server as the person reaches it, which may be through localhost.
    """
    manifest, home = shipped_manifest(), choices.public_url or browser_url
    # GitHub wants a public address even for a hook that is off. With the example's, the App
    # still gets its events and its secret.
    hook = f"{home}/webhook" if choices.public_url else manifest["hook_attributes"]["url"]
    return manifest | {
        "name": choices.name,
        "url": home,
        "hook_attributes": {"url": hook, "active": bool(choices.public_url)},
        "redirect_url": f"{browser_url}/setup/callback",
        "callback_urls": [f"{home}/auth/callback"],
        "setup_url": f"{home}/",  # where GitHub leads after installing
        "public": choices.any_account,
    }


def registration_url(web_url: str, choices: AppChoices, state: str) -> str:
    owner = f"/organizations/{choices.organization}" if choices.organization else ""
    return f"{web_url}{owner}/settings/apps/new?{urlencode({'state': state})}"


def check(choices: AppChoices, web_url: str) -> None:
    if not 0 < len(choices.name) <= NAME_LIMIT:
        raise BadInput(f"The App's name must have 1 to {NAME_LIMIT} characters.")
    if not re.fullmatch(r"(?:\w[\w-]{0,38})?", choices.organization, re.ASCII):
        raise BadInput("Write the organization as it appears in its address, such as apache.")
    if not choices.public_url:
        return
    if not re.fullmatch(r"https?://[^\s/?#@]+(?:/[^\s?#]*)?", choices.public_url):
        raise BadInput("Write the public address in full, such as https://flakybot.example.com.")
    if not reachable(choices.public_url, web_url):
        raise BadInput(f"GitHub cannot deliver webhooks to {choices.public_url}.")


def reachable(url: str, web_url: str) -> bool:
    """Return whether GitHub could deliver webhooks to `url`, judged by the address alone.

    An Enterprise Server may share a private network with us.
    """
    try:
        host, _ = urlsplit(url).hostname or "", urlsplit(url).port
    except ValueError:
        return False
    github = urlsplit(web_url).hostname or ""
    if _is_loopback(host):
        return _is_loopback(github)
    if github != "github.com" and not github.endswith(".ghe.com"):
        return bool(host)
    try:
        return ipaddress.ip_address(host).is_global
    except ValueError:
        return "." in host and not host.endswith(_LOCAL_NAMES)


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return f".{host}".endswith(".localhost")
    return address.is_loopback or address.is_unspecified
