"""Read and write issues, labels, and comments on issues and pull requests, through GitHub's API."""

import builtins
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from http import HTTPStatus
from urllib.parse import quote

from bot.errors import RetryLater
from bot.github.errors import NotFound, Rejected
from bot.github.repo_api import RepoApi
from bot.github.values import Comment, Issue, Json, at, stamp, text

SETTLING_SECONDS = 300

_CLOSER = """
query Closer($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) {
    issue(number: $number) {
      timelineItems(last: 1, itemTypes: [CLOSED_EVENT]) {
        nodes {
          ... on ClosedEvent {
            closer {
              ... on Commit { oid }
              ... on PullRequest { mergeCommit { oid } }
            }
          }
        }
      }
    }
  }
}
"""


class IssuesApi:
    def __init__(self, api: RepoApi) -> None:
        self._api = api

    def get(self, number: int) -> Issue:
        """Fetch an issue. Raise Gone if it was deleted or transferred."""
        return Issue.from_json(self._api.repository.get_issue(number).raw_data)

    def list(
        self,
        state: str = "open",
        labels: Sequence[str] = (),
        creator: str | None = None,
        since: datetime | None = None,
        *,
        limit: int | None = None,
        with_pulls: bool = False,
    ) -> builtins.list[Issue]:
        """Return the issues that have all of `labels` and were updated `since`, newest first."""
        listing = self._api.listing(
            "/issues",
            limit=limit,
            state=state,
            labels=",".join(labels) or None,
            creator=creator or None,
            since=stamp(since),
        )
        found = map(Issue.from_json, listing)
        return [issue for issue in found if with_pulls or not issue.is_pull]

    def poll(self, since: datetime) -> builtins.list[Issue]:
        """List the issues and pull requests that were updated `since`."""
        return [*map(Issue.from_json, self._api.poll("/issues", state="all", since=stamp(since)))]

    def poll_comments(self, since: datetime) -> builtins.list[Comment]:
        """List the repository's comments that were written or edited `since`, oldest first."""
        return [*map(Comment.from_json, self._api.poll("/issues/comments", since=stamp(since)))]

    def newest(self) -> builtins.list[Issue]:
        """List the 100 latest issues and pull requests, which share their numbers."""
        found = self._api.listing("/issues", limit=100, state="all")
        return [Issue.from_json(issue) for issue in found]

    def create(self, title: str, body: str, labels: Sequence[str] = ()) -> Issue:
        repository = self._api.writing(f"open issue {title!r}")
        return Issue.from_json(repository.create_issue(title, body, labels=[*labels]).raw_data)

    def edit(
        self,
        number: int,
        *,
        title: str | None = None,
        body: str | None = None,
        state: str | None = None,
        state_reason: str | None = None,
    ) -> Issue:
        fields = {"title": title, "body": body, "state": state, "state_reason": state_reason}
        verb = {"closed": "close", "open": "reopen"}.get(state or "", "edit")
        what = f"{verb} issue #{number}"
        # PyGithub's `edit`, of an issue or a comment, does not keep the reply's JSON.
        return Issue.from_json(self._api.write(what, "PATCH", f"/issues/{number}", fields))

    def add_labels(self, number: int, labels: Sequence[str]) -> None:
        if labels:  # PyGithub would send a bare list, and GitHub recommends an object
            what = f"label #{number} with {', '.join(labels)}"
            self._api.write(what, "POST", f"/issues/{number}/labels", {"labels": [*labels]})

    def remove_label(self, number: int, label: str) -> None:
        path = f"/issues/{number}/labels/{quote(label, safe='')}"  # PyGithub leaves `/` unescaped
        with suppress(NotFound):
            self._api.write(f"remove label {label} from #{number}", "DELETE", path)

    def labels(self) -> builtins.list[str]:
        """List the names of all the repository's labels."""
        return [text(label, "name") for label in self._api.listing("/labels")]

    def ensure_label(self, name: str, colour: str, description: str = "") -> None:
        """Create a label if it is missing. An existing one keeps its colour and description."""
        with suppress(NotFound):
            self._api.repository.get_label(name).complete()
            return
        try:
            repository = self._api.writing(f"create label {name}")
            repository.create_label(name, colour.lstrip("#"), description[:100])
        except Rejected as error:
            if "already_exists" not in str(error):
                raise

    def comments(self, number: int, since: datetime | None = None) -> builtins.list[Comment]:
        """List an issue's comments, oldest first.

        Without `since`, the listing is checked against the issue's own count.
        """
        before = None if since else self._api.send("GET", f"/issues/{number}")
        found = self._api.listing(f"/issues/{number}/comments", since=stamp(since))
        if before:
            issue = Issue.from_json(before.data)
            quiet_for = self._api.wire.time_of(before.headers) - issue.updated_at.timestamp()
            # The count can stay too high for good, as when GitHub hides a spammer's comments.
            if len(found) < issue.comments and quiet_for < SETTLING_SECONDS:
                raise RetryLater(f"GitHub listed {len(found)} of the comments on #{number}")
        return [Comment.from_json(comment) for comment in found]

    def comment(self, number: int, body: str) -> Comment:
        issue = self._api.writing(f"comment on #{number}").get_issue(number)
        return Comment.from_json(issue.create_comment(body).raw_data)

    def edit_comment(self, comment_id: int, body: str) -> Comment:
        what, path = f"edit comment {comment_id}", f"/issues/comments/{comment_id}"
        return Comment.from_json(self._api.write(what, "PATCH", path, {"body": body}))

    def delete_comment(self, comment_id: int) -> None:
        what, path = f"delete comment {comment_id}", f"/issues/comments/{comment_id}"
        with suppress(NotFound):
            self._api.write(what, "DELETE", path)

    def react(self, comment_id: int, content: str = "eyes") -> bool:
        """Add a reaction to a comment. Return False if it was there already.

        `content` is +1, -1, laugh, confused, heart, hooray, rocket or eyes.
        """
        self._api.announce(f"react to comment {comment_id} with {content}")
        path = f"/issues/comments/{comment_id}/reactions"
        return self._api.send("POST", path, body={"content": content}).status == HTTPStatus.CREATED

    def renamed_since_closing(self, number: int) -> bool:
        events = [event.get("event") for event in self._events(number)]
        return next((e for e in reversed(events) if e in ("closed", "renamed")), "") == "renamed"

    def closing_commit(self, number: int) -> str | None:
        """Return the commit or merge that last closed the issue, or None if a person did."""
        closes = [event for event in self._events(number) if event.get("event") == "closed"]
        if not closes:
            return None
        if commit := text(closes[-1], "commit_id"):
            return commit
        # REST does not say when a pull request's description closed it.
        try:
            data = self._api.query(_CLOSER, number=number)
        except NotFound:
            return None
        nodes = at(data, "issue", "timelineItems", "nodes") or [None]
        closer = at(nodes[-1], "closer")
        return text(closer, "oid") or text(closer, "mergeCommit", "oid") or None

    def _events(self, number: int) -> builtins.list[Json]:
        return self._api.listing(f"/issues/{number}/events")
