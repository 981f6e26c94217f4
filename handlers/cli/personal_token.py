"""How a command that needs no server reaches GitHub: with a person's token."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from bot.errors import BadInput, RetryLater
from bot.settings import Settings

if TYPE_CHECKING:
    from bot.github.one_token import OneToken
    from bot.github.repo import Repo
    from bot.github.values import RepoInfo

TOKENS = ("FLAKYBOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN")


def personal_token() -> str | None:
    token = next(filter(None, (os.environ.get(name, "").strip() for name in TOKENS)), None)
    if token and not (token.isascii() and token.isprintable()):
        raise BadInput("the token holds a character that no token has")
    return token


def addresses() -> Settings:
    """Return only GitHub's addresses: the server's other settings, or a PORT, do not apply.

    Inside a workflow they default to those of the GitHub that runs it.
    """
    ours = {
        "github_api_url": "FLAKYBOT_GITHUB_API_URL",
        "github_web_url": "FLAKYBOT_GITHUB_WEB_URL",
    }
    of_actions = {"github_api_url": "GITHUB_API_URL", "github_web_url": "GITHUB_SERVER_URL"}
    names = ours if any(map(os.environ.get, ours.values())) else of_actions
    given: dict[str, Any] = {
        field: value for field, name in names.items() if (value := os.environ.get(name))
    }
    return Settings.model_construct(**given)


@contextmanager
def one_repository(name: str) -> Iterator[tuple["OneToken", "Repo", "RepoInfo"]]:
    """Open a repository with the token. Inside, GitHub's refusals become one-line errors."""
    # Imported here: GitHub's client takes long to load, and `init` rarely needs it.
    from bot.github.errors import GitHubError, NotFound, Unauthorized
    from bot.github.one_token import NO_INSTALLATION, OneToken

    if (token := personal_token()) is None:
        raise BadInput(f"put a token for {name} in GITHUB_TOKEN")
    api_url = addresses().github_api_url
    github = OneToken(api_url, token, name)
    repo = github.repo(NO_INSTALLATION, name)
    try:
        try:
            info = repo.info()
        except NotFound:
            raise BadInput(f"the token sees no repository {name} at {api_url}") from None
        yield github, repo, info
    except Unauthorized:
        raise BadInput(f"GitHub at {api_url} does not accept the token") from None
    except (GitHubError, RetryLater) as error:
        raise BadInput(str(error)) from None
