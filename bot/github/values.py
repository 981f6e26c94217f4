"""GitHub's objects as plain values. `from_json` reads API replies and webhook payloads alike."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Self

Json = Mapping[str, Any]
EPOCH = datetime.fromtimestamp(0, UTC)  # stands for a time that GitHub always sends, had it not


def at(data: Any, *path: str) -> Any:
    """A nested field, or None. GitHub sends null for more than its description admits."""
    for name in path:
        data = data.get(name) if isinstance(data, Mapping) else None
    return data


def text(data: Any, *path: str) -> str:
    return str(at(data, *path) or "")


def number(data: Any, *path: str) -> int:
    return int(at(data, *path) or 0)


def moment(data: Any, *path: str) -> datetime | None:
    value = at(data, *path)
    try:
        if isinstance(value, int):  # as in push payloads
            return datetime.fromtimestamp(value, UTC)
        parsed = datetime.fromisoformat(value)
    except (TypeError, ValueError):
        return None
    return parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)


def stamp(when: datetime | None) -> str | None:
    return when.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ") if when else None


def names(data: Json, key: str, field: str) -> tuple[str, ...]:
    items = data.get(key) or ()
    return tuple(item if isinstance(item, str) else text(item, field) for item in items if item)


@dataclass(frozen=True, slots=True, kw_only=True)
class RepoInfo:
    id: int
    full_name: str
    default_branch: str  # empty in installation payloads, which leave it out
    private: bool = False
    archived: bool = False
    has_issues: bool = True
    url: str = ""

    @classmethod
    def from_json(cls, data: Json) -> Self:
        return cls(
            id=number(data, "id"),
            full_name=text(data, "full_name"),
            default_branch=text(data, "default_branch"),
            private=data.get("private") is not False,  # in doubt, show nothing to strangers
            archived=bool(data.get("archived")),
            has_issues=data.get("has_issues") is not False,
            url=text(data, "html_url"),
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class Issue:
    id: int
    number: int
    title: str
    body: str
    state: str  # open, closed
    state_reason: str  # completed, not_planned, duplicate, reopened, or empty
    labels: tuple[str, ...]
    assignees: tuple[str, ...]
    author: str
    closed_by: str  # not in listings or webhooks
    locked: bool
    comments: int
    is_pull: bool
    url: str
    created_at: datetime
    updated_at: datetime
    closed_at: datetime | None

    @classmethod
    def from_json(cls, data: Json) -> Self:
        return cls(
            id=number(data, "id"),
            number=number(data, "number"),
            title=text(data, "title"),
            body=text(data, "body"),
            state=text(data, "state"),
            state_reason=text(data, "state_reason"),
            labels=names(data, "labels", "name"),
            assignees=names(data, "assignees", "login"),
            author=text(data, "user", "login"),
            closed_by=text(data, "closed_by", "login"),
            locked=bool(data.get("locked")),
            comments=number(data, "comments"),
            is_pull=data.get("pull_request") is not None,
            url=text(data, "html_url"),
            created_at=moment(data, "created_at") or EPOCH,
            updated_at=moment(data, "updated_at") or EPOCH,
            closed_at=moment(data, "closed_at"),
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class Comment:
    id: int
    body: str
    author: str
    by_bot: bool
    url: str
    created_at: datetime
    updated_at: datetime

    @classmethod
    def from_json(cls, data: Json) -> Self:
        return cls(
            id=number(data, "id"),
            body=text(data, "body"),
            author=text(data, "user", "login"),
            by_bot=at(data, "user", "type") == "Bot",
            url=text(data, "html_url"),
            created_at=moment(data, "created_at") or EPOCH,
            updated_at=moment(data, "updated_at") or EPOCH,
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class Pull:
    number: int
    node_id: str
    title: str
    body: str
    state: str  # open, closed
    draft: bool
    merged: bool
    merge_commit: str  # once merged, what landed; before that, GitHub's latest trial merge
    mergeable: bool | None  # None in listings, and while GitHub works it out
    author: str
    labels: tuple[str, ...]
    head: str
    head_branch: str
    head_repo_id: int  # 0 when the fork was deleted
    head_pushed_at: datetime | None = None  # the last push to any branch of that repository
    base: str
    base_branch: str
    from_fork: bool
    url: str
    created_at: datetime
    closed_at: datetime | None
    merged_at: datetime | None

    @classmethod
    def from_json(cls, data: Json) -> Self:
        head_repo_id = number(data, "head", "repo", "id")
        return cls(
            number=number(data, "number"),
            node_id=text(data, "node_id"),
            title=text(data, "title"),
            body=text(data, "body"),
            state=text(data, "state"),
            draft=bool(data.get("draft")),
            merged=bool(data.get("merged") or data.get("merged_at")),
            merge_commit=text(data, "merge_commit_sha"),
            mergeable=data.get("mergeable"),
            author=text(data, "user", "login"),
            labels=names(data, "labels", "name"),
            head=text(data, "head", "sha"),
            head_branch=text(data, "head", "ref"),
            head_repo_id=head_repo_id,
            head_pushed_at=moment(data, "head", "repo", "pushed_at"),
            base=text(data, "base", "sha"),
            base_branch=text(data, "base", "ref"),
            from_fork=not head_repo_id or head_repo_id != number(data, "base", "repo", "id"),
            url=text(data, "html_url"),
            created_at=moment(data, "created_at") or EPOCH,
            closed_at=moment(data, "closed_at"),
            merged_at=moment(data, "merged_at"),
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class Commit:
    sha: str
    tree: str
    parents: tuple[str, ...]
    message: str
    author: str  # the login, where GitHub knows one
    committer: str
    author_name: str
    committed_at: datetime

    @classmethod
    def from_json(cls, data: Json) -> Self:
        git = data.get("commit") or data  # the git database's replies are not wrapped
        return cls(
            sha=text(data, "sha"),
            tree=text(git, "tree", "sha"),
            parents=names(data, "parents", "sha"),
            message=text(git, "message"),
            author=text(data, "author", "login"),
            committer=text(data, "committer", "login"),
            author_name=text(git, "author", "name"),
            committed_at=moment(git, "committer", "date") or EPOCH,
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class TreeEntry:
    path: str
    mode: str  # 100644, 100755, 120000 for a link, 040000 for a folder, 160000 for a submodule
    type: str  # blob, tree, commit
    sha: str
    size: int

    @classmethod
    def from_json(cls, data: Json, folder: str = "") -> Self:
        return cls(
            path=folder + text(data, "path"),
            mode=text(data, "mode"),
            type=text(data, "type"),
            sha=text(data, "sha"),
            size=number(data, "size"),
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class Status:
    id: int
    state: str  # pending, success, failure, error
    context: str
    target_url: str
    description: str
    created_at: datetime

    @classmethod
    def from_json(cls, data: Json) -> Self:
        return cls(
            id=number(data, "id"),
            state=text(data, "state"),
            context=text(data, "context"),
            target_url=text(data, "target_url"),
            description=text(data, "description"),
            created_at=moment(data, "created_at") or EPOCH,
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class Blame:
    """Lines, counted from 1, that one commit changed last."""

    first_line: int
    last_line: int
    commit: str
    changed_at: datetime

    @classmethod
    def from_json(cls, data: Json) -> Self:
        return cls(
            first_line=number(data, "startingLine"),
            last_line=number(data, "endingLine"),
            commit=text(data, "commit", "oid"),
            changed_at=moment(data, "commit", "committedDate") or EPOCH,
        )
