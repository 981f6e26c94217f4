"""Files, commits and branches."""

import base64
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import BinaryIO

from bot.github.errors import NotFound, Rejected, TooLarge
from bot.github.repo_api import RepoApi, quoted
from bot.github.values import Blame, Commit, Json, Status, TreeEntry, at, text

FILE_LIMIT = 20 << 20
TARBALL_LIMIT = 1 << 30
MOST_COMPARED = 300  # GitHub lists no more files than this, and does not say so

_BLAME = """
query Blame($owner: String!, $name: String!, $ref: String!, $path: String!) {
  repository(owner: $owner, name: $name) {
    object(expression: $ref) {
      ... on Commit {
        blame(path: $path) { ranges { startingLine endingLine commit { oid committedDate } } }
      }
    }
  }
}
"""


class Git:
    def __init__(self, api: RepoApi) -> None:
        self._api = api

    def head(self, branch: str) -> str | None:
        """None where there is no such branch."""
        try:
            ref = self._api.get(f"/git/ref/heads/{quoted(branch, slashes=True)}")
        except NotFound:
            return None
        except Rejected as error:
            if "is empty" in str(error):
                return None
            raise
        return text(ref, "object", "sha") or None

    def file(self, path: str, ref: str | None = None, *, limit: int = FILE_LIMIT) -> bytes | None:
        """None where there is no such file. `ref` is the default branch unless given."""
        try:
            found = self._api.get(f"/contents/{quoted(path, slashes=True)}", ref=ref)
        except NotFound:
            return None
        if at(found, "type") != "file":
            return None
        size = found.get("size") or 0
        if size > limit:
            raise TooLarge(f"{path} is larger than the limit of {limit:,} bytes")
        # The blob is the only exact copy: past 1 MB there is no content, and GitHub converts
        # text in other encodings to UTF-8.
        content = base64.b64decode(text(found, "content"))
        return content if len(content) == size else self.blob(found["sha"])

    def blob(self, sha: str) -> bytes:
        return base64.b64decode(self._api.get(f"/git/blobs/{quoted(sha)}")["content"])

    def tree(self, commit: str) -> list[TreeEntry]:
        """Every file, however many there are. Folders and submodules are left out."""
        return [entry for entry in self._walk(commit, "") if entry.type == "blob"]

    def _walk(self, tree: str, folder: str) -> Iterator[TreeEntry]:
        whole = self._api.get(f"/git/trees/{quoted(tree)}", recursive=1)
        if not whole.get("truncated"):
            yield from _entries(whole, folder)
            return
        for entry in self._folder(tree, folder):
            yield from self._walk(entry.sha, f"{entry.path}/") if entry.type == "tree" else [entry]

    def _folder(self, tree: str, folder: str) -> list[TreeEntry]:
        found = self._api.get(f"/git/trees/{quoted(tree)}")
        if found.get("truncated"):
            raise TooLarge(f"GitHub cannot list all of the folder /{folder}")
        return _entries(found, folder)

    def tarball(self, commit: str, limit: int = TARBALL_LIMIT) -> BinaryIO:
        """A temporary .tar.gz with one top folder. It lacks what is marked `export-ignore`."""
        return self._api.download(f"/tarball/{quoted(commit, slashes=True)}", limit)

    def commit(self, sha: str) -> Commit:
        """`sha` may be short, or a branch."""
        try:
            found = self._api.get(f"/commits/{quoted(sha, slashes=True)}", per_page=1)
        except Rejected as error:  # "No commit found for SHA"
            raise NotFound(str(error)) from None
        return Commit.from_json(found)

    def contains(self, commit: str, ancestor: str) -> bool:
        """False too where they share no history, or GitHub does not have one of them."""
        if commit == ancestor:
            return True
        try:
            # Only the first page carries the diff, which can be huge.
            compared = self._compare(ancestor, commit, page=2)
        except NotFound:
            return False
        return compared.get("status") in ("ahead", "identical")

    def changed_paths(self, base: str, head: str) -> list[str]:
        """What `head` changed since it left `base`. A renamed file counts under both names."""
        compared = self._compare(base, head, page=1)
        files = compared.get("files") or []
        if len(files) < MOST_COMPARED:
            paths = {file.get(key) for file in files for key in ("filename", "previous_filename")}
            return sorted(filter(None, paths))
        before = self.tree(text(compared, "merge_base_commit", "sha"))
        return sorted({entry.path for entry in set(before) ^ set(self.tree(head))})

    def _compare(self, base: str, head: str, page: int) -> Json:
        both = f"{quoted(base, slashes=True)}...{quoted(head, slashes=True)}"
        compared: Json = self._api.get(f"/compare/{both}", per_page=1, page=page)
        return compared

    def commit_files(self, parent: str, files: Mapping[str, bytes], message: str) -> str:
        """A commit that is on no branch yet. Each file keeps its mode."""
        base_tree = text(self._api.get(f"/git/commits/{quoted(parent)}"), "tree", "sha")
        if not base_tree:  # a tree made without one would delete every other file
            raise NotFound(f"commit {parent} has no tree")
        entries = [
            {
                "path": path,
                "mode": self._mode(base_tree, path),
                "type": "blob",
                "sha": self._store(path, content),
            }
            for path, content in files.items()
        ]
        fields = {"base_tree": base_tree, "tree": entries}
        tree = self._api.write("store a tree", "POST", "/git/trees", fields)
        # GitHub signs the commit only if it names no author.
        fields = {"message": message, "tree": tree["sha"], "parents": [parent]}
        what = f"commit {', '.join(files)}"
        return text(self._api.write(what, "POST", "/git/commits", fields), "sha")

    def _mode(self, tree: str, path: str) -> str:
        mode = ""
        for name in path.split("/"):
            entry = next((entry for entry in self._folder(tree, "") if entry.path == name), None)
            if entry is None:
                return "100644"
            if entry.mode in ("120000", "160000"):
                raise Rejected(f"{path} is reached through a link or a submodule")
            tree, mode = entry.sha, entry.mode
        return mode

    def _store(self, path: str, content: bytes) -> str:
        fields = {"content": base64.b64encode(content).decode(), "encoding": "base64"}
        return text(self._api.write(f"store {path}", "POST", "/git/blobs", fields), "sha")

    def set_branch(self, branch: str, commit: str, *, force: bool = False) -> None:
        """Creates or moves it. Raises Rejected where that would drop commits, unless `force`."""
        what, now = f"point branch {branch} at {commit[:7]}", self.head(branch)
        if now is None:
            fields = {"ref": f"refs/heads/{branch}", "sha": commit}
            self._api.write(what, "POST", "/git/refs", fields)
        elif now != commit:
            path = f"/git/refs/heads/{quoted(branch, slashes=True)}"
            self._api.write(what, "PATCH", path, {"sha": commit, "force": force})

    def delete_branch(self, branch: str) -> None:
        if self.head(branch):
            path = f"/git/refs/heads/{quoted(branch, slashes=True)}"
            self._api.write(f"delete branch {branch}", "DELETE", path)

    def blame(self, path: str, ref: str) -> list[Blame]:
        data = self._api.graphql(_BLAME, {**self._api.variables, "ref": ref, "path": path})
        ranges = at(data, "repository", "object", "blame", "ranges") or ()
        return [Blame.from_json(lines) for lines in ranges]

    def statuses(self, commit: str) -> list[Status]:
        """Newest first, with those that a later one has replaced."""
        found = self._api.listing(f"/commits/{quoted(commit, slashes=True)}/statuses")
        return [Status.from_json(status) for status in found]

    def head_at(self, branch: str, moment: datetime) -> str | None:
        """The branch's newest commit that had been made by then."""
        until = f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
        found = self._api.listing("/commits", sha=branch, until=until, limit=1)
        return Commit.from_json(found[0]).sha if found else None


def _entries(tree: Json, folder: str) -> list[TreeEntry]:
    return [TreeEntry.from_json(one | {"path": folder + one["path"]}) for one in tree["tree"]]
