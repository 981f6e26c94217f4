"""Work out which commit, branch and pull request an Actions job tested, and its trust level."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from bot.ci.actions.log import Checkout
from bot.github.actions_values import WorkflowRun
from bot.github.errors import NotFound
from bot.github.repo import Repo
from bot.github.values import Commit, Pull, RepoInfo
from bot.model.runs import Trust

_PULL_EVENTS = ("pull_request", "pull_request_review", "pull_request_review_comment")
_OWN_EVENTS = ("push", "schedule", "release", "create", "merge_group")
_QUEUE = re.compile(r"gh-readonly-queue/(.+)/pr-(\d+)-([0-9a-f]{40})")


@dataclass(frozen=True, slots=True, kw_only=True)
class Code:
    """The fields of an `Origin` that say which code was tested."""

    commit: str
    head: str = ""
    base: str = ""
    tree: str = ""
    head_tree: str = ""
    branch: str = ""
    target: str = ""
    pull_request: int | None = None
    trust: Trust
    from_fork: bool = False
    author: str


class CodeFinder:
    """Identifies the code that one run's jobs tested, asking GitHub once for each checkout."""

    def __init__(self, repo: Repo, info: RepoInfo, run: WorkflowRun) -> None:
        self._repo, self._info, self._run = repo, info, run
        self._found: dict[Checkout | None, Code] = {}

    def checkout_among(self, checkouts: Sequence[Checkout]) -> Checkout | None:
        """Pick the checkout under test, since a job may also fetch tools, pages or its base."""
        run, name = self._run, self._info.full_name.lower().partition("/")[2]
        ours = [
            checkout
            for checkout in checkouts
            if checkout.repository.lower().partition("/")[2] == name
            or checkout.repository == run.head_repo
            or run.head in (checkout.commit, checkout.head)  # under its name before a rename
        ]
        of_head = [c for c in ours if run.head in (c.commit, c.head)]
        others = [c for c in ours if c not in of_head]
        if run.event == "pull_request_target":
            others = [c for c in ours if c.pull or c.head or not c.branch]
        direct = run.event in _PULL_EVENTS + _OWN_EVENTS
        return next(iter((of_head if direct else others) or ours), None)

    def code(self, checkout: Checkout | None) -> Code:
        if checkout not in self._found:
            code = self._find(checkout)
            is_head = code.commit == self._run.head
            self._found[checkout] = replace(code, tree=self._run.head_tree) if is_head else code
        return self._found[checkout]

    def _find(self, checkout: Checkout | None) -> Code:
        run = self._run
        if run.event in _PULL_EVENTS:
            return self._of_pull_run(checkout)
        if run.event == "pull_request_target":
            return self._of_target_run(checkout)
        code = Code(commit=run.head, branch=run.head_branch, trust=Trust.BRANCH, author=run.actor)
        if run.head_repo_id not in (0, self._info.id):
            return replace(code, trust=Trust.FORK)
        if checkout and checkout.commit != run.head:
            return self._of_checkout(checkout)
        # These two name the default branch whatever they test, and a stranger can set them off.
        # A comment's workflow mostly moves on to the pull request by a command of its own.
        if run.event == "issue_comment" or (run.event == "workflow_run" and not checkout):
            return replace(code, branch="", trust=Trust.FORK)
        if run.event == "merge_group" and (queued := _QUEUE.fullmatch(run.head_branch)):
            return self._of_queue_run(code, queued[1], int(queued[2]), queued[3])
        # A tag can have the default branch's name.
        if run.head_branch == self._info.default_branch and self._on_default(run.head):
            return replace(code, trust=Trust.DEFAULT)
        if run.event == "push" and run.pulls and (pull := self._pull_of_run(None)):
            return replace(
                code, pull_request=pull.number, target=pull.target(self._info.default_branch)
            )
        return code

    def _of_queue_run(self, code: Code, target: str, number: int, base: str) -> Code:
        """Add the pull request's details to the code of a merge queue run.

        `base` is the target's head, or the entry before this one in the queue.
        """
        is_default = target == self._info.default_branch
        code = replace(code, pull_request=number)
        code = replace(code, base=base) if is_default else replace(code, target=target)
        if (pull := self._pull(number)) is None:
            return code
        with suppress(NotFound):
            head = self._repo.git.commit(pull.head)
            if head.committed_at <= self._run.created_at:  # else it was pushed to since
                return replace(code, head=head.sha, head_tree=head.tree, author=pull.author)
        return code

    def _of_pull_run(self, checkout: Checkout | None) -> Code:
        """Identify the code of a pull request's run.

        Only what GitHub confirms counts, since the pull request writes its own log.
        """
        run, pull = self._run, self._pull_of_run(checkout.pull if checkout else None)
        own = run.head_repo_id == self._info.id
        code = Code(
            commit=run.head,
            branch=run.head_branch,
            pull_request=pull.number if pull else None,
            trust=Trust.BRANCH if own or (pull and pull.merged) else Trust.FORK,
            from_fork=not own,
            target=pull.target(self._info.default_branch) if pull else "",
            author=pull.author if pull else run.actor,
        )
        merge = self._trial_merge(checkout, pull)
        if merge is None:
            return code
        code = replace(code, commit=merge.sha, tree=merge.tree, head=run.head)
        return replace(code, head_tree=run.head_tree, base="" if code.target else merge.parents[0])

    def _trial_merge(self, checkout: Checkout | None, pull: Pull | None) -> Commit | None:
        run = self._run
        sha = checkout.commit if checkout else pull.merge_commit if pull and not pull.merged else ""
        if sha in ("", run.head):
            return None
        try:
            merge = self._repo.git.commit(sha)
        except NotFound:
            return None
        # GitHub merges again when the base moves, so its latest may be newer than the run.
        in_time = checkout or merge.committed_at <= run.created_at
        return merge if in_time and merge.parents[1:] == (run.head,) else None

    def _of_target_run(self, checkout: Checkout | None) -> Code:
        """Identify the code of a `pull_request_target` run.

        Its head is the pull request's, but by default the base is what it checks out.
        """
        code = self._of_checkout(checkout) if checkout else None
        if code and code.pull_request:
            return code
        pull = self._pull_of_run(None)
        if pull is None:
            commit = checkout.commit if checkout else self._run.head
            return Code(commit=commit, trust=Trust.FORK, author=self._run.actor)
        return _of_pull(pull, checkout or Checkout("", self._run.head), self._info)

    def _of_checkout(self, checkout: Checkout) -> Code:
        """Identify the code where the workflow checked out a commit other than the run's own."""
        commit, info = checkout.commit, self._info
        code = Code(commit=commit, branch=checkout.branch, trust=Trust.FORK, author=self._run.actor)
        if checkout.pull:
            pull = self._pull(checkout.pull)
            return _of_pull(pull, checkout, info) if pull else code
        if checkout.branch in ("", info.default_branch) and self._on_default(commit):
            return replace(code, branch=info.default_branch, trust=Trust.DEFAULT)
        if checkout.branch and checkout.repository.lower() == info.full_name.lower():
            return replace(code, trust=Trust.BRANCH)
        head = checkout.head or commit
        pulls = self._repo.pulls.for_commit(head) or self._repo.pulls.list(limit=100)
        pull = next((pull for pull in pulls if pull.head == head), None)
        return _of_pull(pull, checkout, info) if pull else code

    def _pull_of_run(self, hint: int | None) -> Pull | None:
        run = self._run
        for number in [hint] if hint else run.pulls if len(run.pulls) == 1 else ():
            if (pull := self._pull(number)) and self._started(pull):
                return pull
        owner = run.head_repo.partition("/")[0]
        if owner and run.head_branch:
            pulls = self._repo.pulls.list("all", f"{owner}:{run.head_branch}", limit=100)
            if not pulls and run.head_repo_id != self._info.id:  # the filter misses a renamed fork
                pulls = self._repo.pulls.list(limit=100)
        else:
            pulls = self._repo.pulls.for_commit(run.head)
        default = self._info.default_branch
        return max(
            filter(self._started, pulls),
            key=lambda pull: (pull.head == run.head, pull.base_branch == default, -pull.number),
            default=None,
        )

    def _started(self, pull: Pull) -> bool:
        """Return whether this pull request triggered the run.

        A branch's name is used again and again, above all a fork's `main`.
        """
        run = self._run
        if (pull.head_repo_id, pull.head_branch) != (run.head_repo_id, run.head_branch):
            return False
        if pull.head == run.head:
            return True
        still_open = pull.closed_at is None or run.created_at < pull.closed_at
        return bool(run.head_repo_id) and still_open

    def _pull(self, number: int) -> Pull | None:
        try:
            return self._repo.pulls.get(number)
        except NotFound:
            return None

    def _on_default(self, commit: str) -> bool:
        return bool(self._tip and self._repo.git.contains(self._tip, commit))

    @cached_property
    def _tip(self) -> str | None:
        return self._repo.git.head(self._info.default_branch)


def _of_pull(pull: Pull, checkout: Checkout, info: RepoInfo) -> Code:
    return Code(
        commit=checkout.commit,
        head=checkout.head,
        base=checkout.base if pull.base_branch == info.default_branch else "",
        branch=pull.head_branch,
        target=pull.target(info.default_branch),
        pull_request=pull.number,
        trust=Trust.FORK if pull.from_fork and not pull.merged else Trust.BRANCH,
        author=pull.author,
    )
