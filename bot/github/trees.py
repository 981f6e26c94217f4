"""Lists every file of a commit in few calls, even when GitHub truncates the listing.

GitHub stops a recursive listing at 100,000 entries or 7 MB. A folder's id is a hash of its
entries, so we can prove which folders of a truncated listing are complete, ask only for the
others, and reuse each folder for later commits until its id changes.
"""

import hashlib
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from bot.errors import RetryLater
from bot.github.errors import GitHubError, RateLimited, TooLarge
from bot.github.repo_api import RepoApi
from bot.github.transport import Transport
from bot.github.values import Json, at

FEW_FOLDERS = 8  # up to this many are listed recursively, with a call each
QUERY_FOLDERS = 200  # more are listed through GraphQL, one level and this many at a time
REMEMBERED_REPOSITORIES = 4  # each takes about 25 MB for 100,000 files


class TreeEntry(NamedTuple):
    path: str
    mode: str  # 100644, 100755, 120000 for a link, 040000 for a folder, 160000 for a submodule
    type: str  # blob, tree, commit
    sha: str


@dataclass
class _Known:
    folders: dict[str, list[TreeEntry]] = field(default_factory=dict)  # entries, by folder id
    truncated: set[str] = field(default_factory=set)  # paths too large to list recursively


_remembered: dict[tuple[Transport, str], _Known] = {}  # least recently used first
_lock = threading.Lock()


def list_files(api: RepoApi, commit: str) -> list[TreeEntry]:
    """Return every file of a commit or a branch, without folders and submodules."""
    key = (api.wire, api.full_name)
    walk = _Walk(api, _remembered.get(key, _Known()))
    files = list(walk.files(commit))
    if walk.truncated:
        with _lock:
            _remembered.pop(key, None)
            _remembered[key] = _Known(walk.visited, walk.truncated)
            if len(_remembered) > REMEMBERED_REPOSITORIES:
                del _remembered[next(iter(_remembered))]
    return files


def list_folder(api: RepoApi, tree: str) -> list[TreeEntry]:
    """Return the entries directly in one folder."""
    listing = api.repository.get_git_tree(tree).raw_data
    if listing.get("truncated"):
        raise TooLarge(f"GitHub cannot list all of the folder {tree}")
    return _entries(listing)


class _Walk:
    """One walk down a commit's folders, a level at a time."""

    def __init__(self, api: RepoApi, known: _Known) -> None:
        self.api = api
        self.folders, self.truncated = dict(known.folders), set(known.truncated)
        self.visited: dict[str, list[TreeEntry]] = {}

    def files(self, commit: str) -> Iterator[TreeEntry]:
        level = {"": self._list("", commit)}
        while level:
            subfolders = {}
            for prefix, entries in level.items():
                for entry in entries:
                    if entry.type == "blob":
                        yield entry._replace(path=prefix + entry.path)
                    elif entry.type == "tree":
                        subfolders[f"{prefix}{entry.path}/"] = entry.sha
            self._load(subfolders)
            self.visited |= {sha: self.folders[sha] for sha in subfolders.values()}
            level = {prefix: self.folders[sha] for prefix, sha in subfolders.items()}

    def _load(self, subfolders: Mapping[str, str]) -> None:
        """Fetch those of these folders, given as ids by path, that are not known yet."""
        missing = sorted({sha for sha in subfolders.values() if sha not in self.folders})
        if len(missing) > FEW_FOLDERS:
            for start in range(0, len(missing), QUERY_FOLDERS):
                self._query(missing[start : start + QUERY_FOLDERS])
        for prefix, sha in subfolders.items():
            if sha not in self.folders:
                self.folders[sha] = self._list(prefix, sha)

    def _list(self, prefix: str, tree: str) -> list[TreeEntry]:
        """Return a folder's own entries, and keep the complete folders that come with them."""
        if prefix in self.truncated:
            return list_folder(self.api, tree)
        listing = self.api.repository.get_git_tree(tree, recursive=True).raw_data
        entries, is_whole = _entries(listing), not listing.get("truncated")
        children = defaultdict(list)
        for entry in entries:
            parent, _, name = entry.path.rpartition("/")
            children[parent].append(entry._replace(path=name))
        for entry in entries:
            if entry.type == "tree" and (is_whole or _id_of(children[entry.path]) == entry.sha):
                self.folders[entry.sha] = children[entry.path]
        if is_whole:
            return children[""]
        self.truncated.add(prefix)
        return list_folder(self.api, tree)

    def _query(self, shas: Sequence[str]) -> None:
        """Fetch many folders in one call. Any that do not come complete are left missing."""
        ids = {f"t{number}": sha for number, sha in enumerate(shas)}
        declared = "".join(f", ${name}: GitObjectID!" for name in ids)
        fields = " ".join(f"{name}: object(oid: ${name}) {{ ...Folder }}" for name in ids)
        query = f"""
            query Folders($owner: String!, $name: String!{declared}) {{
              repository(owner: $owner, name: $name) {{ {fields} }}
            }}
            fragment Folder on Tree {{ entries {{ name mode type oid }} }}
        """
        try:
            found = self.api.query(query, **ids)
        except RateLimited:
            raise
        except (GitHubError, RetryLater):  # GraphQL needs a token, and gives up after ten seconds
            return
        for name, sha in ids.items():
            entries = [
                TreeEntry(row["name"], f"{row['mode']:06o}", row["type"], row["oid"])
                for row in at(found, name, "entries") or ()
            ]
            if _id_of(entries) == sha:
                self.folders[sha] = entries


def _entries(listing: Json) -> list[TreeEntry]:
    return [TreeEntry(row["path"], row["mode"], row["type"], row["sha"]) for row in listing["tree"]]


def _id_of(entries: Iterable[TreeEntry]) -> str:
    """Return the id that git gives a folder with exactly these entries."""
    ordered = sorted(entries, key=lambda entry: entry.path + "/" * (entry.type == "tree"))
    body = b"".join(
        f"{entry.mode.lstrip('0')} {entry.path}\0".encode(errors="replace")
        + bytes.fromhex(entry.sha)
        for entry in ordered
    )
    return hashlib.sha1(b"tree %d\0%s" % (len(body), body), usedforsecurity=False).hexdigest()
