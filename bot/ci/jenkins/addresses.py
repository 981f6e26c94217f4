"""Parse Jenkins URLs into a job and build number, and match them to a configured server."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import quote, unquote, urlsplit

_PORTS = {"http": 80, "https": 443}
_NUMBER = re.compile(r"[0-9]{1,9}")


@dataclass(frozen=True, slots=True)
class BuildPath:
    """A job, or one of its builds. Requests are made from these parts, never from a given URL."""

    names: tuple[str, ...]  # its folders, then the job; a branch's job has `%2F` for a slash
    number: int | None = None

    @property
    def job(self) -> "BuildPath":
        return BuildPath(self.names)

    @property
    def path(self) -> str:
        jobs = "".join(f"job/{quote(name, safe='')}/" for name in self.names)
        return jobs if self.number is None else f"{jobs}{self.number}/"

    def __str__(self) -> str:
        return "/".join(self.names) + ("" if self.number is None else f"#{self.number}")


def server_of(url: str, servers: Iterable[str]) -> str | None:
    """Return the most specific of the servers that `url` lies under, or None."""
    return max((s for s in servers if below(s, url) is not None), key=len, default=None)


def below(server: str, url: str) -> list[str] | None:
    """Return the decoded segments of `url` after `server`, or None if it lies elsewhere."""
    root, given = _split(server), _split(url)
    if not root or not given or root[0] != given[0] or given[1][: len(root[1])] != root[1]:
        return None
    return given[1][len(root[1]) :]


def classic_place(segments: list[str]) -> BuildPath | None:
    """Parse a classic path, `[view/V/]job/A/job/B/7/…`, ignoring what follows the number."""
    names: list[str] = []
    while len(segments) >= 2 and segments[0] in ("job", "view"):
        if segments[0] == "job":
            names.append(segments[1])
        segments = segments[2:]
    return _place(names, segments)


def blue_place(segments: list[str]) -> BuildPath | None:
    """Parse a Blue Ocean path, `blue/organizations/ORG/A%2FB/detail/LAST/7/…`, as job A/B/LAST.

    LAST is a branch only if A/B is a multibranch project. Otherwise it repeats B.
    """
    match segments:
        case ["blue", "organizations", _, pipeline, "detail", last, *rest]:
            return _place([*pipeline.split("/"), last.replace("/", "%2F")], rest)
    return None


def _place(names: list[str], rest: list[str]) -> BuildPath | None:
    if not names or any(name in ("", ".", "..") or "/" in name for name in names):
        return None
    return BuildPath(tuple(names), int(rest[0]) if rest and _NUMBER.fullmatch(rest[0]) else None)


def _split(url: str) -> tuple[tuple[str, str, int], list[str]] | None:
    try:
        parts = urlsplit(url.strip())
        port = parts.port or _PORTS[parts.scheme]
    except (ValueError, KeyError):
        return None
    segments = [unquote(segment) for segment in parts.path.split("/") if segment]
    # Libraries disagree about where a host ends if a user or a backslash comes before it.
    if not parts.hostname or parts.scheme not in _PORTS or re.search(r"[@\\]", parts.netloc):
        return None
    if any(re.search(r"(?:^|[/\\])\.\.?(?:$|[/\\;])", segment) for segment in segments):
        return None
    return (parts.scheme, parts.hostname, port), segments
