"""Read and write a repository's files, commits and branches through GitHub's API."""

import base64
from collections.abc import Mapping
from datetime import datetime
from typing import BinaryIO
from urllib.parse import quote

from github.GithubObject import NotSet
from github.InputGitTreeElement import InputGitTreeElement

from bot.github.errors import NotFound, Rejected, TooLarge
from bot.github.repo_api import RepoApi
from bot.github.trees import TreeEntry, list_files, list_folder
from bot.github.values import Blame, Commit, Json, Status, at, stamp, text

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
        """Return the commit at the tip of a branch, or None if there is no such branch."""
        try:
            ref = self._api.repository.get_git_ref(f"heads/{branch}").raw_data
        except NotFound:
            return None
        except Rejected as error:
            if "is empty" in str(error):
                return None
            raise
        return text(ref, "object", "sha") or None

    def file(self, path: str, ref: str | None = None, *, limit: int = FILE_LIMIT) -> bytes | None:
        """Return a file's content at `ref` or on the default branch, or None if it is missing."""
        try:
            found = self._api.repository.get_contents(path, ref or NotSet)
        except NotFound:
            return None
        if isinstance(found, list) or found.type != "file":
            return None
        if found.size > limit:
            raise TooLarge(f"{path} is larger than the limit of {limit:,} bytes")
        # The blob is the only exact copy: past 1 MB there is no content, and GitHub converts
        # text in other encodings to UTF-8.
        content = base64.b64decode(found.content or "")
        return content if len(content) == found.size else self.blob(found.sha)

    def folder(self, path: str) -> list[str]:
        """List the paths directly in a folder on the default branch, up to 1,000."""
        try:
            found = self._api.repository.get_contents(path.rstrip("/"))
        except NotFound:
            return []
        return [one.path for one in found] if isinstance(found, list) else []

    def blob(self, sha: str) -> bytes:
        return base64.b64decode(self._api.repository.get_git_blob(sha).content)

    def tree(self, commit: str) -> list[TreeEntry]:
        """List every file of a commit, however many. Folders and submodules are left out."""
        return list_files(self._api, commit)

    def tarball(self, commit: str, limit: int = TARBALL_LIMIT) -> BinaryIO:
        """Download a commit as a temporary .tar.gz with one top folder.

        It lacks what is marked `export-ignore`.
        """
        return self._api.download(f"/tarball/{quote(commit)}", limit)

    def commit(self, sha: str) -> Commit:
        """Fetch a commit. `sha` may be short, or a branch."""
        try:
            found = self._api.get(f"/commits/{quote(sha)}", per_page=1)
        except Rejected as error:  # "No commit found for SHA"
            raise NotFound(str(error)) from None
        return Commit.from_json(found)

    def contains(self, commit: str, ancestor: str) -> bool:
        """Return whether `ancestor` is in the history of `commit`. False if either is unknown."""
        if commit == ancestor:
            return True
        try:
            # Only the first page carries the diff, which can be huge.
            compared = self._compare(ancestor, commit, page=2)
        except NotFound:
            return False
        return compared.get("status") in ("ahead", "identical")

    def changed_paths(self, base: str, head: str) -> list[str]:
        """List the paths that `head` changed since it left `base`, with both names of a rename."""
        compared = self._compare(base, head, page=1)
        files = compared.get("files") or []
        if len(files) < MOST_COMPARED:
            paths = {file.get(key) for file in files for key in ("filename", "previous_filename")}
            return sorted(filter(None, paths))
        before = self.tree(text(compared, "merge_base_commit", "sha"))
        return sorted({entry.path for entry in set(before) ^ set(self.tree(head))})

    def merge_base(self, base: str, head: str) -> str:
        """Return the commit at which `head` left `base`."""
        return text(self._compare(base, head, page=2), "merge_base_commit", "sha")

    def _compare(self, base: str, head: str, page: int) -> Json:
        if not (base and head):  # or the address would name a different comparison
            raise NotFound("a comparison needs two commits")
        # PyGithub's `compare` always asks for the first page.
        both = f"{quote(base)}...{quote(head)}"
        compared: Json = self._api.get(f"/compare/{both}", per_page=1, page=page)
        return compared

    def commit_files(
        self, parent: str, files: Mapping[str, bytes], message: str, sign_off: bool = False
    ) -> str:
        """Create a commit that is on no branch yet, and return its hash. Files keep their mode."""
        base = self._api.repository.get_git_commit(parent)
        base_tree = text(base.raw_data, "tree", "sha")
        if not base_tree:  # a tree made without one would delete every other file
            raise NotFound(f"commit {parent} has no tree")
        entries = []
        for path, content in files.items():
            mode = self._mode(base_tree, path)
            entries.append(InputGitTreeElement(path, mode, "blob", sha=self._store(path, content)))
        tree = self._api.writing("store a tree").create_git_tree(entries, base.tree)
        # GitHub signs the commit only if it names no author.
        what = f"commit {', '.join(files)}"
        commit = self._api.writing(what).create_git_commit(message, tree, [base])
        if sign_off:  # it must name the author, whom only that commit has told us
            message += f"\n\nSigned-off-by: {commit.author.name} <{commit.author.email}>"
            commit = self._api.writing(what).create_git_commit(message, tree, [base])
        return commit.sha

    def recent_commits(self, ref: str, limit: int) -> list[Commit]:
        """List the latest commits of `ref`, newest first."""
        return list(map(Commit.from_json, self._api.listing("/commits", limit=limit, sha=ref)))

    def _mode(self, tree: str, path: str) -> str:
        mode = ""
        for name in path.split("/"):
            entries = list_folder(self._api, tree)
            entry = next((entry for entry in entries if entry.path == name), None)
            if entry is None:
                return "100644"
            if entry.mode in ("120000", "160000"):
                raise Rejected(f"{path} is reached through a link or a submodule")
            tree, mode = entry.sha, entry.mode
        return mode

    def _store(self, path: str, content: bytes) -> str:
        encoded = base64.b64encode(content).decode()
        return self._api.writing(f"store {path}").create_git_blob(encoded, "base64").sha

    def set_branch(self, branch: str, commit: str, *, force: bool = False) -> None:
        """Create or move a branch. Raise Rejected if that would drop commits, unless `force`."""
        what, now = f"point branch {branch} at {commit[:7]}", self.head(branch)
        if now is None:
            self._api.writing(what).create_git_ref(f"refs/heads/{branch}", commit)
        elif now != commit:
            self._api.write(what, "PATCH", _ref_path(branch), {"sha": commit, "force": force})

    def delete_branch(self, branch: str) -> None:
        if self.head(branch):
            self._api.write(f"delete branch {branch}", "DELETE", _ref_path(branch))

    def blame(self, path: str, ref: str) -> list[Blame]:
        ranges = at(self._api.query(_BLAME, ref=ref, path=path), "object", "blame", "ranges") or ()
        return [Blame.from_json(lines) for lines in ranges]

    def statuses(self, commit: str) -> list[Status]:
        """List a commit's statuses, newest first, including those that were replaced."""
        found = self._api.listing(f"/commits/{quote(commit)}/statuses")
        return [Status.from_json(status) for status in found]

    def head_at(self, branch: str, moment: datetime) -> str | None:
        """Return the branch's newest commit that had been made by `moment`."""
        found = self._api.listing("/commits", limit=1, sha=branch, until=stamp(moment))
        return Commit.from_json(found[0]).sha if found else None


def _ref_path(branch: str) -> str:
    """Return the API path for changing a branch.

    A lazy `GitRef` would write to `/git/ref/`, where GitHub allows only reading.
    """
    return f"/git/refs/heads/{quote(branch)}"
