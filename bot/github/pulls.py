"""Read, open and edit pull requests through GitHub's API. Comments and labels are in issues.py."""

import builtins
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import quote

from bot.github.errors import NotFound, Rejected
from bot.github.repo_api import RepoApi
from bot.github.values import Pull, at


class Pulls:
    def __init__(self, api: RepoApi) -> None:
        self._api = api

    def get(self, number: int) -> Pull:
        return Pull.from_json(self._api.repository.get_pull(number).raw_data)

    def list(
        self, state: str = "open", head: str | None = None, *, limit: int | None = None
    ) -> builtins.list[Pull]:
        """List pull requests, newest first.

        `head` is a branch of this repository, or `OWNER:BRANCH` for a fork's.
        """
        if head and ":" not in head:  # GitHub ignores the filter unless it names the owner
            owner = self._api.info().full_name.partition("/")[0]  # a transfer changes it
            head = f"{owner}:{head}"
        listing = self._api.listing("/pulls", limit=limit, state=state, head=head or None)
        found = map(Pull.from_json, listing)
        return [pull for pull in found if not head or pull.head_branch == head.partition(":")[2]]

    def for_commit(self, sha: str) -> builtins.list[Pull]:
        """List this repository's pull requests that hold a commit. GitHub often misses forks'."""
        try:
            found = self._api.listing(f"/commits/{quote(sha, safe='')}/pulls")
        except (NotFound, Rejected):
            return []
        here = self._api.full_name.lower()
        return [
            Pull.from_json(pull)
            for pull in found
            if (at(pull, "base", "repo", "full_name") or here).lower() == here
        ]

    def create(self, title: str, body: str, head: str, base: str) -> Pull:
        repository = self._api.writing(f"open pull request {title!r}")
        return Pull.from_json(repository.create_pull(base, head, title=title, body=body).raw_data)

    def edit(
        self,
        number: int,
        *,
        title: str | None = None,
        body: str | None = None,
        state: str | None = None,
    ) -> Pull:
        verb = {"closed": "close", "open": "reopen"}.get(state or "", "edit")
        what = f"{verb} pull request #{number}"
        fields = {"title": title, "body": body, "state": state}
        # PyGithub's `edit` does not keep the reply's JSON.
        return Pull.from_json(self._api.write(what, "PATCH", f"/pulls/{number}", fields))

    def request_reviewers(self, number: int, owners: Sequence[str]) -> builtins.list[str]:
        """Request reviews from `@user` and `@org/team` owners, and return those who were asked."""
        owners = [owner for owner in owners if "@" not in owner[1:]]  # e-mail names no login
        if not owners:
            return []
        with suppress(Rejected):
            self._request_review(number, owners)
            return [*owners]
        if len(owners) == 1:
            return []
        # One owner who has left makes GitHub refuse them all.
        return [asked for owner in owners for asked in self.request_reviewers(number, [owner])]

    def _request_review(self, number: int, owners: Sequence[str]) -> None:
        names = [owner.removeprefix("@") for owner in owners]
        repository = self._api.writing(f"ask {', '.join(names)} to review #{number}")
        repository.get_pull(number).create_review_request(
            reviewers=[name for name in names if "/" not in name],
            team_reviewers=[name.partition("/")[2] for name in names if "/" in name],
        )

    def enable_auto_merge(self, pull: Pull, method: str = "squash") -> None:
        """Turn on auto-merge for a pull request.

        Raises Rejected where the repository does not allow it, or nothing blocks the merge.
        """
        fields = {
            "pullRequestId": pull.node_id,
            "mergeMethod": method.upper(),
            "expectedHeadOid": pull.head,
        }
        self._api.announce(f"enable auto-merge on #{pull.number}")
        self._api.graphql_named_mutation("enablePullRequestAutoMerge", fields, "clientMutationId")
