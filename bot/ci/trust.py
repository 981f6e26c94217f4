"""Check a Jenkins or uploaded run against GitHub to decide how far its code is trusted."""

from contextlib import suppress
from dataclasses import replace

from bot.github.errors import NotFound
from bot.github.repo import Repo
from bot.model.runs import Origin, Trust


def checked(repo: Repo, default_branch: str, origin: Origin) -> tuple[Origin, list[str]]:
    """Return the origin with the trust level that GitHub confirms, and any unconfirmed claims.

    `origin.trust` is what its source vouches for: BRANCH or FORK. Only GitHub can make it DEFAULT.
    """
    with suppress(NotFound):
        if not (origin.base and origin.commit == origin.head):  # it stands for a merge
            origin = replace(origin, tree=repo.git.commit(origin.commit).tree)
    # CircleCI names any open pull request of the branch, such as one from main to a release.
    if (
        origin.pull_request
        and origin.branch == default_branch
        and _is_on(repo, default_branch, origin.commit)
    ):
        origin = replace(origin, pull_request=None)
    if origin.pull_request:
        return _of_pull(repo, default_branch, origin, origin.pull_request)
    if origin.branch in ("", default_branch):
        if _is_on(repo, default_branch, origin.commit):
            return replace(origin, branch=default_branch, trust=Trust.DEFAULT), []
    elif origin.trust == Trust.BRANCH or _is_on(repo, origin.branch, origin.commit):
        return replace(origin, trust=Trust.BRANCH), []
    heads = [pull for pull in repo.pulls.for_commit(origin.commit) if pull.head == origin.commit]
    if heads:
        return _of_pull(repo, default_branch, origin, heads[0].number)
    if origin.branch != default_branch:
        return origin, []
    # Most often a fork's branch of the same name.
    doubt = f"{origin.commit[:12]} is not on {default_branch}, so its run counts as a fork's"
    return replace(origin, trust=Trust.FORK), [doubt]


def distrusted(repo: Repo, origin: Origin) -> Origin:
    """Return the origin marked as a fork's, for a source that anyone could have sent.

    A merge makes a pull request's runs trusted, so the run must at least fit an open one.
    """
    alone = replace(origin, trust=Trust.FORK, pull_request=None)
    if not origin.pull_request:
        return alone
    try:
        pull = repo.pulls.get(origin.pull_request)
    except NotFound:
        return alone
    if pull.state != "open" or not {origin.commit, origin.head} & {pull.head, pull.merge_commit} - {
        ""
    }:
        return alone
    return replace(origin, trust=Trust.FORK, author=pull.author)


def _of_pull(
    repo: Repo, default_branch: str, origin: Origin, number: int
) -> tuple[Origin, list[str]]:
    try:
        pull = repo.pulls.get(number)
    except NotFound:
        return origin, [f"GitHub has no pull request {number}"]
    return replace(
        origin,
        pull_request=number,
        branch=pull.head_branch,
        author=pull.author,
        target=pull.target(default_branch),
        from_fork=pull.from_fork,
        trust=Trust.FORK if pull.from_fork else Trust.BRANCH,
    ), []


def _is_on(repo: Repo, branch: str, commit: str) -> bool:
    head = repo.git.head(branch)
    return head is not None and repo.git.contains(head, commit)
