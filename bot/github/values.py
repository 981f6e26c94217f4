"""Define dataclasses for GitHub's repositories, issues, pull requests and commits.

pydantic reads them from API replies and webhook payloads.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from typing import Annotated, Any, Self

from pydantic import AliasPath, BeforeValidator, Field, TypeAdapter, field_validator
from pydantic_core import PydanticUseDefault, ValidationError

Json = Mapping[str, Any]
EPOCH = datetime.fromtimestamp(0, UTC)  # the default for a time that GitHub should always send
_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


def at(data: Any, *path: str) -> Any:
    """Return a nested field, or None. GitHub sends null for more than its schema admits."""
    for name in path:
        data = data.get(name) if isinstance(data, Mapping) else None
    return data


def text(data: Any, *path: str) -> str:
    return str(at(data, *path) or "")


def stamp(when: datetime | None) -> str | None:
    return when.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ") if when else None


def key(*path: str) -> Any:
    """Annotates a field that GitHub's JSON holds under another name, or nested."""
    return Field(validation_alias=AliasPath(*path))


def each(name: str) -> BeforeValidator:
    """Annotates a list of objects of which only the field `name` is kept."""
    return BeforeValidator(
        lambda items: [one if isinstance(one, str) else text(one, name) for one in items if one]
    )


Url = Annotated[str, key("html_url")]
Author = Annotated[str, key("user", "login")]
Names = Annotated[tuple[str, ...], each("name")]


class GitHubValue:
    """The base of a dataclass that is read from GitHub's JSON."""

    __slots__ = ()

    @classmethod
    def from_json(cls, data: Json) -> Self:
        value: Self = _adapter(cls).validate_python({**data, **cls._derived(data)})
        return value

    @staticmethod
    def _derived(data: Json) -> Json:
        """Return the fields that have to be computed from the JSON, and cannot just be copied."""
        return {}

    @field_validator("*", mode="wrap")
    @classmethod
    def _leniently(cls, given: Any, validate: Callable[[Any], Any]) -> Any:
        """Validate a field, using its default if it is null or invalid. Convert times to UTC."""
        if given is None:
            raise PydanticUseDefault
        try:
            value = validate(given)
        except ValidationError:
            raise PydanticUseDefault from None
        if isinstance(value, datetime):
            return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
        return value


@dataclass(frozen=True, slots=True, kw_only=True)
class RepoInfo(GitHubValue):
    id: int = 0
    full_name: str = ""
    default_branch: str = ""  # empty in installation payloads, which leave it out
    private: bool = False
    archived: bool = False
    has_issues: bool = True
    pushed_at: datetime | None = None  # to any branch
    url: Url = ""

    @staticmethod
    def _derived(data: Json) -> Json:
        return {"private": data.get("private") is not False}  # in doubt, show nothing to strangers


@dataclass(frozen=True, slots=True, kw_only=True)
class Issue(GitHubValue):
    id: int = 0
    number: int = 0
    title: str = ""
    body: str = ""
    state: str = ""  # open, closed
    state_reason: str = ""  # completed, not_planned, duplicate, reopened, or empty
    labels: Names = ()
    assignees: Annotated[tuple[str, ...], each("login")] = ()
    author: Author = ""
    closed_by: Annotated[str, key("closed_by", "login")] = ""  # not in listings or webhooks
    locked: bool = False
    comments: int = 0
    is_pull: bool = False
    url: Url = ""
    created_at: datetime = EPOCH
    updated_at: datetime = EPOCH
    closed_at: datetime | None = None

    @staticmethod
    def _derived(data: Json) -> Json:
        return {"is_pull": data.get("pull_request") is not None}


@dataclass(frozen=True, slots=True, kw_only=True)
class Comment(GitHubValue):
    id: int = 0
    body: str = ""
    author: Author = ""
    by_bot: bool = False
    number: int = 0  # of the issue or pull request that it is on
    url: Url = ""
    created_at: datetime = EPOCH
    updated_at: datetime = EPOCH

    @staticmethod
    def _derived(data: Json) -> Json:
        number = text(data, "issue_url").rpartition("/")[2]
        return {"by_bot": at(data, "user", "type") == "Bot", "number": number}


@dataclass(frozen=True, slots=True, kw_only=True)
class Pull(GitHubValue):
    number: int = 0
    node_id: str = ""
    title: str = ""
    body: str = ""
    state: str = ""  # open, closed
    draft: bool = False
    merged: bool = False
    # Once merged, the commit that landed. Before that, GitHub's latest trial merge.
    merge_commit: Annotated[str, key("merge_commit_sha")] = ""
    mergeable: bool | None = None  # None in listings, and while GitHub works it out
    author: Author = ""
    labels: Names = ()
    head: Annotated[str, key("head", "sha")] = ""
    head_branch: Annotated[str, key("head", "ref")] = ""
    head_repo_id: Annotated[int, key("head", "repo", "id")] = 0  # 0 when the fork was deleted
    # The last push to any branch of the head's repository.
    head_pushed_at: Annotated[datetime | None, key("head", "repo", "pushed_at")] = None
    base: Annotated[str, key("base", "sha")] = ""
    base_branch: Annotated[str, key("base", "ref")] = ""
    from_fork: bool = True
    url: Url = ""
    created_at: datetime = EPOCH
    closed_at: datetime | None = None
    merged_at: datetime | None = None

    def target(self, default_branch: str) -> str:
        """Return the base branch, or "" if that is the default branch."""
        return "" if self.base_branch == default_branch else self.base_branch

    @staticmethod
    def _derived(data: Json) -> Json:
        head_repo_id = at(data, "head", "repo", "id")
        return {
            "merged": bool(data.get("merged") or data.get("merged_at")),
            "from_fork": not head_repo_id or head_repo_id != at(data, "base", "repo", "id"),
        }


@dataclass(frozen=True, slots=True, kw_only=True)
class Commit(GitHubValue):
    sha: str = ""
    tree: Annotated[str, key("commit", "tree", "sha")] = ""
    parents: Annotated[tuple[str, ...], each("sha")] = ()
    message: Annotated[str, key("commit", "message")] = ""
    author: Annotated[str, key("author", "login")] = ""  # empty where GitHub knows no login
    committed_at: Annotated[datetime, key("commit", "committer", "date")] = EPOCH


@dataclass(frozen=True, slots=True, kw_only=True)
class Status(GitHubValue):
    id: int = 0
    state: str = ""  # pending, success, failure, error
    context: str = ""
    target_url: str = ""
    description: str = ""
    created_at: datetime = EPOCH


@dataclass(frozen=True, slots=True, kw_only=True)
class Blame(GitHubValue):
    """Lines, counted from 1, that one commit changed last."""

    first_line: Annotated[int, key("startingLine")] = 0
    last_line: Annotated[int, key("endingLine")] = 0
    commit: Annotated[str, key("commit", "oid")] = ""
    changed_at: Annotated[datetime, key("commit", "committedDate")] = EPOCH
