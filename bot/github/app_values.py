"""Define dataclasses for the App's identity, installations and webhook deliveries."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated

from bot.github.values import EPOCH, GitHubValue, Json, Names, Url, key, text


@dataclass(frozen=True, slots=True, kw_only=True)
class Identity(GitHubValue):
    id: int = 0
    slug: str = ""
    name: str = ""
    owner: Annotated[str, key("owner", "login")] = ""
    url: Url = ""
    permissions: Mapping[str, str] = field(default_factory=dict)
    events: Names = ()
    is_person: bool = False  # the bot acts with a person's token, and `slug` is their login

    @property
    def login(self) -> str:
        """Return the login that GitHub shows as the author of all that the bot writes."""
        return self.slug if self.is_person else f"{self.slug}[bot]"

    @property
    def is_workflow(self) -> bool:
        """Return whether the bot acts with a workflow's GITHUB_TOKEN."""
        return self.login == "github-actions[bot]"

    @property
    def is_shared(self) -> bool:
        """Return whether others write under this login too, and so may quote anything."""
        return self.is_person or self.is_workflow


@dataclass(frozen=True, slots=True, kw_only=True)
class Registration(GitHubValue):
    """A new App with its secrets, which GitHub shows only once."""

    identity: Identity
    client_id: str = ""
    client_secret: str = field(default="", repr=False)
    webhook_secret: str = field(default="", repr=False)
    pem: str = field(default="", repr=False)

    @staticmethod
    def _derived(data: Json) -> Json:
        return {"identity": Identity.from_json(data)}


@dataclass(frozen=True, slots=True, kw_only=True)
class Installation(GitHubValue):
    id: int = 0
    account: str = ""
    suspended: bool = False
    # As accepted by that account, which may lag behind what the App asks for.
    permissions: Mapping[str, str] = field(default_factory=dict)
    events: Names = ()
    url: Url = ""

    @staticmethod
    def _derived(data: Json) -> Json:
        return {
            "account": text(data, "account", "login") or text(data, "account", "slug"),
            "suspended": bool(data.get("suspended_at")),
        }


@dataclass(frozen=True, slots=True, kw_only=True)
class HookConfig(GitHubValue):
    url: str = ""
    content_type: str = ""
    has_secret: bool = False
    insecure_ssl: bool = False

    @staticmethod
    def _derived(data: Json) -> Json:
        return {"has_secret": bool(data.get("secret"))}


@dataclass(frozen=True, slots=True, kw_only=True)
class Delivery(GitHubValue):
    """One attempt to deliver a webhook. The attempts at one event share its `guid`."""

    id: int = 0
    guid: str = ""
    event: str = ""
    action: str = ""
    status: str = ""
    status_code: int = 0  # 0 when our server did not answer
    redelivery: bool = False
    repo_id: Annotated[int, key("repository_id")] = 0
    delivered_at: datetime = EPOCH

    @property
    def succeeded(self) -> bool:
        return 200 <= self.status_code < 300
