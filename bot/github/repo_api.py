"""Send API requests scoped to one repository, following it through a rename."""

import re
from typing import Any
from urllib.parse import urlsplit

from github.Repository import Repository

from bot.errors import BadInput
from bot.github.api import Api, BeforeWrite, Credentials
from bot.github.errors import Gone
from bot.github.transport import Transport
from bot.github.values import RepoInfo, at


def repo_path(full_name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*/(?!\.\.?$)[\w.-]+", full_name, re.ASCII):
        raise BadInput(f"{full_name!r} is not a repository's name: write OWNER/REPO")
    return f"/repos/{full_name}"


class RepoApi(Api):
    def __init__(
        self,
        wire: Transport,
        credentials: Credentials,
        full_name: str,
        before_write: BeforeWrite | None,
    ) -> None:
        super().__init__(wire, credentials, before_write)
        repo_path(full_name)
        self.full_name = full_name
        self._id: int | None = None

    @property
    def repository(self) -> Repository:
        """Return PyGithub's object for this repository.

        It is lazy: `get_issue(1)` sends nothing until its `raw_data` is read.
        """
        return Repository(self, url="")  # `address` adds the name as it is when a request is sent

    def writing(self, what: str) -> Repository:
        """Announce the write that `what` describes to `before_write`, and return `repository`."""
        self.announce(what)
        return self.repository

    def info(self) -> RepoInfo:
        info = RepoInfo.from_json(self.repository.raw_data)
        self._id, self.full_name = info.id, info.full_name
        return info

    def address(self, path: str) -> str:
        prefix = repo_path(self.full_name) if path[:1] in ("", "/") else ""
        return super().address(prefix + path)

    def check_redirect(self, url: str, location: str) -> None:
        super().check_redirect(url, location)
        if re.search(r"/repositories/\d+$|/repos/[^/]+/[^/]+$", url):
            return
        # GitHub redirects in the same way for a renamed repository and for a transferred issue.
        self.info()
        here = (f"/repositories/{self._id}/", f"{repo_path(self.full_name).lower()}/")
        path = urlsplit(location).path.removeprefix(urlsplit(self.wire.url).path)
        if "/issues/" in url and not path.lower().startswith(here):
            raise Gone(f"{urlsplit(url).path} was transferred to another repository")

    def query(self, query: str, **variables: object) -> Any:
        """Run a GraphQL query that takes `$owner` and `$name`, and return its `repository`."""
        owner, _, name = self.full_name.partition("/")
        _, reply = self.graphql_query(query, {"owner": owner, "name": name, **variables})
        return at(reply, "data", "repository")
