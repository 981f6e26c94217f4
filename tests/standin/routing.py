"""Routes, and what their handlers take and give."""

import re
import secrets
import time
from dataclasses import dataclass, field
from urllib.parse import unquote, urlencode

REPO = "/repos/{owner}/{repo}"
WITH_SLASHES = ("path", "ref", "basehead", "branch", "tree_sha")
routes = []


@dataclass
class Route:
    method: str
    template: str
    needs: str
    handler: object
    pattern: re.Pattern


def route(method, template, needs):
    """`needs` is `web` (no part of the REST API), `nothing`, `jwt`, `token`, or a permission
    such as `issues:write`, where `a|b:write` takes either. A leading `~` is the repository."""
    template = template.replace("~", REPO)

    def group(match):
        name = match[1]
        number = name.endswith(("_id", "_number")) and name != "workflow_id"
        return f"(?P<{name}>{'[0-9]+' if number else '.*' if name in WITH_SLASHES else '[^/]+'})"

    def register(handler):
        pattern = re.compile(re.sub(r"\{(\w+)\}", group, template))
        routes.append(Route(method, template, needs, handler, pattern))
        routes.sort(key=lambda it: -it.template.count("/"))
        return handler

    return register


def find_route(method, path, web=False):
    for it in routes:
        if (it.method, it.needs == "web") == (method, web) and (
            match := it.pattern.fullmatch(path)
        ):
            return it, {name: unquote(value) for name, value in match.groupdict().items()}
    return None


@dataclass
class Reply:
    body: object = None
    """JSON, or bytes."""
    status: int = 200
    headers: dict = field(default_factory=dict)
    cut_at: int | None = None
    """The connection is closed after this many bytes of the body."""


def redirect(url, status=302):
    return Reply(b"", status, {"Location": url})


@dataclass
class Request:
    method: str
    path: str
    """Without the prefix of GitHub Enterprise Server."""
    query: dict
    json: object = field(default=None, repr=False)
    headers: dict = field(default_factory=dict, repr=False)
    data: bytes = field(default=b"", repr=False)
    status: int | None = None
    at: float = field(default_factory=time.monotonic, repr=False)

    def __str__(self):
        return f"{self.method} {self.path}"

    @property
    def is_write(self):
        if self.path.endswith("/graphql"):
            return b"mutation" in self.data
        return self.method != "GET" and not self.path.endswith(("access_tokens", "access_token"))


class Call:
    """A request on its way through a handler."""

    def __init__(self, github, request, args, shorten=None):
        self.github, self.request, self.args, self.shorten = github, request, args, shorten
        self.query, self.json = request.query, request.json or {}
        self.token = self.repo = None

    @property
    def user(self):
        return self.token and self.token.login

    def number(self, name):
        return int(self.args[name])

    @property
    def page_size(self):
        return min(int(self.query.get("per_page", 30)), 100)

    def link(self, relation, **query):
        path = self.request.path
        if self.repo:
            path = re.sub("^/repos/[^/]+/[^/]+", f"/repositories/{self.repo.id}", path)
        return f'<{self.github.api_url}{path}?{urlencode(self.query | query)}>; rel="{relation}"'

    def page(self, items, shape, key=None, most=None):
        """One page of a listing: bare, or under `key` beside its total."""
        total, size, number = len(items), self.page_size, int(self.query.get("page", 1))
        items = list(self.shorten(items) if self.shorten else items)[:most]
        last = max(1, -(-len(items) // size))
        pages = {"prev": number - 1, "first": 1} if number > 1 else {}
        pages |= {"next": number + 1, "last": last} if number < last else {}
        link = ", ".join(self.link(relation, page=page) for relation, page in pages.items())
        shown = [shape(item) for item in items[(number - 1) * size : number * size]]
        body = {"total_count": total, key: shown} if key else shown
        return Reply(body, headers={"Link": link} if link else {})

    def download(self, data, cut_at=None):
        """The signature holds an escape, which a client must pass on as it is."""
        path = f"/blob/{secrets.token_hex(8)}?sig=a%2Fb%3D"
        self.github.downloads[path] = (data, time.time() + 60, cut_at)
        return redirect(self.github.storage_url + path)
