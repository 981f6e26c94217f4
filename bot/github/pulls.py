"""Pull requests. Their comments and labels are those of `Issues`."""

import builtins
from collections.abc import Sequence
from contextlib import suppress

from bot.github.errors import NotFound, Rejected
from bot.github.repo_api import RepoApi, quoted
from bot.github.values import Pull, at

_AUTO_MERGE = """
mutation AutoMerge($input: EnablePullRequestAutoMergeInput!) {
  enablePullRequestAutoMerge(input: $input) { clientMutationId }
}
"""


class Pulls:
    def __init__(self, api: RepoApi) -> None:
        self._api = api

    def get(self, number: int) -> Pull:
        return Pull.from_json(self._api.get(f"/pulls/{number}"))

    def list(
        self, state: str = "open", head: str | None = None, *, limit: int | None = None
    ) -> builtins.list[Pull]:
        """Newest first. `head` is a branch of this repository, or `OWNER:BRANCH` for a fork's."""
        if head and ":" not in head:  # GitHub ignores the filter unless it names the owner
            owner = self._api.info().full_name.partition("/")[0]  # a transfer changes it
            head = f"{owner}:{head}"
        found = map(
            Pull.from_json, self._api.listing("/pulls", state=state, head=head, limit=limit)
        )
        return [pull for pull in found if not head or pull.head_branch == head.partition(":")[2]]

    def for_commit(self, sha: str) -> builtins.list[Pull]:
        """Those of this repository that hold the commit. GitHub often misses a fork's."""
        try:
            found = self._api.listing(f"/commits/{quoted(sha)}/pulls")
        except (NotFound, Rejected):
            return []
        here = self._api.full_name.lower()
        return [
            Pull.from_json(pull)
            for pull in found
            if (at(pull, "base", "repo", "full_name") or here).lower() == here
        ]

    def create(self, title: str, body: str, head: str, base: str) -> Pull:
        fields = {"title": title, "body": body, "head": head, "base": base}
        what = f"open pull request {title!r}"
        return Pull.from_json(self._api.write(what, "POST", "/pulls", fields))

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
        return Pull.from_json(self._api.write(what, "PATCH", f"/pulls/{number}", fields))

    def request_reviewers(self, number: int, owners: Sequence[str]) -> builtins.list[str]:
        """Takes `@user` and `@org/team` as CODEOWNERS has them. Returns those who were asked."""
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
        fields = {
            "reviewers": [name for name in names if "/" not in name],
            "team_reviewers": [name.partition("/")[2] for name in names if "/" in name],
        }
        what = f"ask {', '.join(names)} to review #{number}"
        self._api.write(what, "POST", f"/pulls/{number}/requested_reviewers", fields)

    def enable_auto_merge(self, pull: Pull, method: str = "squash") -> None:
        """Raises Rejected where the repository does not allow it, or nothing blocks the merge."""
        fields = {
            "pullRequestId": pull.node_id,
            "mergeMethod": method.upper(),
            "expectedHeadOid": pull.head,
        }
        what = f"enable auto-merge on #{pull.number}"
        self._api.graphql(_AUTO_MERGE, {"input": fields}, write=what)
