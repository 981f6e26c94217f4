"""Check whether a user is a maintainer, and whether an issue was closed without one's consent."""

from bot.github.repo import Repo
from bot.github.values import Issue


def is_maintainer(repo: Repo, login: str) -> bool:
    """Return whether `login` is a person with write access.

    No bot counts: stale-bots close issues as `not planned`.
    """
    is_person = bool(login) and not login.endswith("[bot]")
    return is_person and repo.permission(login) in ("admin", "write")


def closed_by_stranger(repo: Repo, issue: Issue) -> bool:
    """Return whether an adopted issue was closed without the project's say."""
    if issue.state != "closed":
        return False
    by_author = issue.closed_by in (issue.author, "") and not issue.author.endswith("[bot]")
    as_stale = issue.closed_by.endswith("[bot]") and issue.state_reason == "not_planned"
    return as_stale or (by_author and not is_maintainer(repo, issue.closed_by))
