"""The address that a rerun installs flakybot from. A bare name could be anybody's package."""

import ipaddress
import json
import re
from importlib.metadata import PackageNotFoundError, distribution
from urllib.parse import urlsplit

from bot.errors import BadInput

EXAMPLE = "git+https://github.com/OWNER/flakybot@COMMIT"

# The address goes between quotes in YAML, Groovy and shell.
_PLAIN = re.compile(r"[\w+:/.@%#=&~?,-]+", re.ASCII)
_PINNED = re.compile(r"^git\+[^#]+@[0-9a-f]{40,64}(?:#|$)|[#&]sha(?:256|384|512)=[0-9a-f]{64}")


def own_source() -> str | None:
    """Where this copy was installed from, if that is pinned and a CI machine can reach it."""
    try:
        return source_in(distribution("flakybot").read_text("direct_url.json") or "{}")
    except PackageNotFoundError:
        return None


def source_in(direct_url: str) -> str | None:
    origin = json.loads(direct_url)
    parts = urlsplit(origin.get("url", ""))
    if parts.scheme != "https" or _is_this_machine(parts.hostname or ""):
        return None
    # A login, or a signed query, belongs to whoever installed it.
    url = f"https://{parts.netloc.rpartition('@')[2]}{parts.path}"
    checkout, archive = origin.get("vcs_info", {}), origin.get("archive_info", {})
    digest = archive.get("hashes", {}).get("sha256")
    extras = [f"subdirectory={origin['subdirectory']}"] if origin.get("subdirectory") else []
    if checkout.get("vcs") == "git":
        url = f"git+{url}@{checkout.get('commit_id')}"
    else:
        extras.insert(0, f"sha256={digest}" if digest else archive.get("hash", ""))
    source = "#".join(filter(None, [url, "&".join(extras)]))
    return source if is_pinned(source) and _PLAIN.fullmatch(source) and not parts.query else None


def check_source(source: str) -> str:
    source = re.sub(r"^flakybot\s*@\s*", "", source.strip())
    if not re.match(r"(?:git\+(?:https|ssh|file)|https|file)://", source):
        raise BadInput(f"--source must be a git or https address, such as {EXAMPLE}")
    if not _PLAIN.fullmatch(source):
        raise BadInput("--source holds a character that must be percent-encoded")
    if re.match(r"(?:git\+)?https://[^/]*@|[^/]*//[^/]*:[^/]*@", source):
        raise BadInput("--source holds a login, which must not be committed")
    return source


def is_pinned(source: str) -> bool:
    return bool(_PINNED.search(source))


def _is_this_machine(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host in ("", "localhost") or host.endswith(".localhost")
