"""Write the pages to a folder, by following their links from the first and making each relative."""

import posixpath
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast
from urllib.parse import parse_qsl, quote, urljoin, urlsplit

import lxml.html
from aiohttp import web
from aiohttp.web_urldispatcher import DynamicResource

from bot.errors import BadInput
from bot.jobs.context import Bot
from bot.scan.offline import NoQueue
from bot.settings import Settings
from bot.store.database import Database
from bot.store.pages import active_repositories
from bot.store.sign_ins import Visitor
from bot.store.tables.repositories import Repository
from handlers.pages import VIEWS, rendering
from handlers.pages.access import Access
from handlers.pages.visits import Visit

MARK = ".flakybot-pages"  # only a folder that has this file is ever replaced
_ROUTES = [(DynamicResource(path), view) for path, view in VIEWS.items()]


class _Chosen(Access):
    """Shows these repositories to anyone, and asks GitHub nothing."""

    def __init__(self, repositories: Sequence[Repository]) -> None:
        self._by_name = {repository.full_name: repository for repository in repositories}

    def named(self, full_name: str, visitor: Visitor) -> Repository | None:
        return self._by_name.get(full_name)

    def listed(self, visitor: Visitor) -> list[Repository]:
        return list(self._by_name.values())


class _StaticVisit(Visit):
    is_static = True

    @property
    def site(self) -> str:
        return ""


def write_site(settings: Settings, db: Database, folder: Path, private: bool) -> int:
    """Write the site in place of any earlier one. Return how many pages it has."""
    with db.read() as session:
        known = active_repositories(session)
    if not (shown := [repository for repository in known if private or not repository.private]):
        why = "only private repositories; add --private" if known else "no repository yet"
        raise BadInput(f"the database has {why}")
    # No App and no address, so no page offers to sign in.
    bot = Bot(Settings.model_construct(github_web_url=settings.web_url), db, NoQueue())
    try:
        if folder.exists() and not (folder / MARK).exists() and any(folder.iterdir()):
            raise BadInput(f"{folder} holds other files; name a new or empty folder")
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as name:
            pages = _crawl(bot, _Chosen(shown), Path(name))
            for earlier in ("api", "r"):
                shutil.rmtree(folder / earlier, ignore_errors=True)
            (folder / MARK).touch()
            for part in Path(name).iterdir():
                if part.is_dir():
                    shutil.copytree(part, folder / part.name, dirs_exist_ok=True)
                else:
                    shutil.copy(part, folder)
    except OSError as error:
        raise BadInput(f"cannot write to {folder}: {error.strerror}") from None
    return pages


def _crawl(bot: Bot, access: Access, folder: Path) -> int:
    addresses = {_file_of("/"): "/"}
    waiting = list(addresses)
    for file in waiting:  # which grows
        body = _body(bot, access, addresses[file])
        if file.endswith(".html"):
            page: Any = lxml.html.document_fromstring(body.decode())
            for element, attribute, link, _ in list(page.iterlinks()):
                if link.startswith(("/", "?")):
                    address, mark, fragment = urljoin(addresses[file], link).partition("#")
                    if (target := _file_of(address)) not in addresses:
                        addresses[target] = address
                        waiting.append(target)
                    relative = posixpath.relpath(target, posixpath.dirname(file) or ".")
                    element.set(attribute, quote(relative) + mark + fragment)
            body = cast(
                bytes, lxml.html.tostring(page, doctype="<!doctype html>", encoding="utf-8")
            )
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_bytes(body)
    return sum(file.endswith(".html") for file in addresses)


def _file_of(address: str) -> str:
    """Return the file for an address, with any query in its name, as in index-page-2.html."""
    parts = urlsplit(address)
    path = parts.path.strip("/")
    if path.startswith("static/") or re.fullmatch(r"r/[^/]+/[^/]+/badge\.svg", path):
        return path
    query = "".join(f"-{name}-{value}" for name, value in sorted(parse_qsl(parts.query)))
    return posixpath.join(path, f"index{query}.{'json' if path.startswith('api/') else 'html'}")


def _body(bot: Bot, access: Access, address: str) -> bytes:
    path, query = urlsplit(address).path, dict(parse_qsl(urlsplit(address).query))
    if (asset := path.removeprefix("/static/")) in rendering.ASSETS:
        return (rendering.FOLDER / asset).read_bytes()
    for resource, view in _ROUTES:
        if found := resource.get_info()["pattern"].fullmatch(path):
            # All that a view reads of a request.
            asked = SimpleNamespace(path=path, query=query, match_info=found.groupdict())
            return (view(_StaticVisit(bot, access, cast(web.Request, asked))).text or "").encode()
    raise LookupError(f"a page links to {address}, which is no page")
