"""A repository, and what people and CI do in it."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from tests.standin import git_shapes, shapes, triggers
from tests.standin.git import EXECUTABLE, FILE, Git
from tests.standin.issues import Issue, closed_by_text
from tests.standin.pulls import Pull
from tests.standin.rules import ACTIONS, Refused, as_bytes, atomic, check_length
from tests.standin.runs import Run, duration

NO_COMMIT = "0" * 40


@dataclass
class Label:
    id: int
    color: str
    description: str | None


@dataclass
class Status:
    id: int
    sha: str
    state: str
    context: str
    target_url: str | None
    description: str | None
    creator: str
    created_at: datetime


@dataclass
class Workflow:
    id: int
    path: str
    name: str
    state: str = "active"


class Repo:
    def __init__(self, github, full_name, *, private=False, parent=None, default_branch="main"):
        self.github, self.private, self.parent = github, private, parent
        self.owner, self.name = full_name.split("/")
        self.id, self.created_at = github.next_id(), github.clock()
        self.pushed_at = self.created_at
        self.git = parent.git if parent else Git(github.folder / f"{self.id}.git")
        self.default_branch = default_branch
        self.branches = dict(parent.branches) if parent else {}
        self.has_issues, self.archived = True, False
        self.allow_auto_merge = self.protected = False
        self.collaborators = {self.owner if parent else "maintainer": "admin"}
        self.numbered, self.labels, self.workflows = {}, {}, {}
        self.runs, self.statuses, self.old_names, self.check_runs = [], [], [], []
        self.actions_may_open_pulls, self.workflow_calls, self.starts = False, [], []
        github.repos.append(self)

    def __repr__(self):
        return f"<repository {self.full_name}>"

    full_name = property(lambda self: f"{self.owner}/{self.name}")
    url = property(lambda self: f"{self.github.api_url}/repos/{self.full_name}")
    html_url = property(lambda self: f"{self.github.url}/{self.full_name}")
    head = property(lambda self: self.branches.get(self.default_branch))
    issues = property(lambda self: [it for it in self.conversations if not it.is_pull])
    pulls = property(lambda self: [it for it in self.conversations if it.is_pull])

    @property
    @atomic
    def conversations(self):
        return [it for it in self.numbered.values() if not (it.deleted or it.moved_to)]

    @property
    def installation(self):
        installation = self.github.installations.get(self.owner)
        return installation if installation and self in installation.repos else None

    @property
    def dispatches(self):
        return [r for r in self.runs if r.event == "workflow_dispatch" and r.status != "completed"]

    def may_write(self, login):
        return self.collaborators.get(login) in ("admin", "maintain", "write")

    def calls_this_hour(self):
        now = self.github.clock()
        if self.workflow_calls and now - self.workflow_calls[0] >= timedelta(hours=1):
            self.workflow_calls.clear()
        return len(self.workflow_calls)

    def announce(self, event, by, **payload):
        triggers.consider(self, event, by, payload)
        if self.installation and not self.installation.suspended_at:
            payload |= {"repository": shapes.repository(self)}
            payload |= {"installation": shapes.ids(self.installation)}
            self.github.announce(event, by, payload)

    @atomic
    def resolve(self, ref=None):
        """The commit that a branch, `refs/pull/N/head`, or a whole or short id names, if any."""
        name = (ref or "HEAD").removeprefix("refs/").removeprefix("heads/")
        refs = {"HEAD": self.head, **self.branches}
        if name.startswith("pull/"):
            for pull in self.pulls:
                refs[f"pull/{pull.number}/head"] = pull.head
                refs[f"pull/{pull.number}/merge"] = pull.merge_ref
        if name in refs or len(name) < 7:
            return refs.get(name)
        return next((sha for sha in self.git.commits if sha.startswith(name)), None)

    def files(self, ref=None):
        entries = self.git.files(self.resolve(ref))
        return {path: self.git.blobs[sha] for path, (_, sha) in entries.items()}

    def read(self, path, ref=None):
        return self.files(ref)[path].decode()

    def checkout(self, ref, folder):
        self.git.checkout(self.resolve(ref), Path(folder))
        return Path(folder)

    @atomic
    def commit(self, files=None, message="Change", *, branch=None, by="maintainer", executable=()):
        """A branch that does not exist yet starts from the default one."""
        branch = branch or self.default_branch
        parent = self.branches.get(branch, self.head)
        entries = self.git.files(parent)
        for path, content in (files or {}).items():
            if content is None:
                del entries[path]
            else:
                mode = EXECUTABLE if path in executable else entries.get(path, (FILE,))[0]
                entries[path] = (mode, self.git.blob(as_bytes(content)))
        parents = [parent] if parent else []
        sha = self.git.commit(self.git.tree(entries), parents, message, by, self.github.clock())
        self.move(branch, sha, by)
        return sha

    def branch(self, name, at=None, by="maintainer"):
        self.move(name, self.resolve(at), by)

    def delete_branch(self, name, by="maintainer"):
        self.move(name, None, by)

    @atomic
    def move(self, branch, sha, by):
        """A push, with all that follows from it. No `sha` deletes the branch."""
        before, self.pushed_at = self.branches.pop(branch, None), self.github.clock()
        if sha:
            self.branches[branch] = sha
        self.write_ref(branch, sha)
        new = self.git.history(sha, without=before or self.head)[::-1] if sha else []
        commits = [git_shapes.pushed_commit(self, commit) for commit in new]
        self.announce(
            "push",
            by,
            ref=f"refs/heads/{branch}",
            before=before or NO_COMMIT,
            after=sha or NO_COMMIT,
            created=not before,
            deleted=not sha,
            forced=bool(before and sha and self.git.merge_base(before, sha) != before),
            commits=commits,
            head_commit=sha and git_shapes.pushed_commit(self, sha),
            base_ref=None,
            compare=f"{self.html_url}/compare/{before}...{sha}",
            pusher={"name": by},
        )
        for pull in (self.parent or self).pulls_from(self, branch):
            pull.follow(sha, by) if sha else pull.close(by=by)
        for pull in self.pulls:
            if sha and pull.state == "open" and pull.base == branch:
                pull.base_sha = sha
        for commit in commits if branch == self.default_branch else ():
            for issue in closed_by_text(self, commit["message"]):
                issue.close(commit=commit["id"], by=by)

    def write_ref(self, branch, sha):
        space = f"refs/forks/{self.id}" if self.parent else "refs/heads"
        path = self.git.folder / space / branch
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{sha}\n") if sha else path.unlink(missing_ok=True)

    @atomic
    def fork(self, by="contributor"):
        for repo in self.github.repos:
            if repo.parent is self and repo.owner == by:
                return repo
        same = {"private": self.private, "default_branch": self.default_branch}
        return Repo(self.github, f"{by}/{self.name}", parent=self, **same)

    def label_named(self, name):
        return next((known for known in self.labels if known.lower() == name.lower()), None)

    @atomic
    def create_label(self, name, color="ededed", description=None):
        check_length("Label", "name", name, 50)
        check_length("Label", "description", description, 100)
        self.labels[name] = Label(self.github.next_id(), color, description)
        return name

    @atomic
    def open_issue(self, title, body="", *, labels=(), assignees=(), by="maintainer"):
        if not self.has_issues:
            raise Refused(410, "Issues has been disabled in this repository.")
        names = [self.label_named(name) or self.create_label(name) for name in labels]
        issue = Issue(self, title, body, by)
        issue.labels, issue.assignees = list(dict.fromkeys(names)), list(assignees)
        issue.announce("opened", by)
        for name in issue.labels:
            issue.relabelled("labeled", name, by)
        return issue

    def pulls_from(self, head_repo, branch):
        wanted = ("open", head_repo, branch)
        return [it for it in self.pulls if (it.state, it.head_repo, it.branch) == wanted]

    @atomic
    def open_pull(
        self, files=None, title="A change", body="", *, branch=None, by=None, fork=False, **more
    ):
        """Commits `files`, if any, to the branch first. `more` is `base` and `draft`."""
        by = by or ("contributor" if fork else "maintainer")
        home = self.fork(by) if fork else self
        branch = branch or f"change-{len(self.numbered) + 1}"
        if files is not None:
            if branch not in home.branches:
                home.branch(branch, at=self.resolve(more.get("base")), by=by)
            home.commit(files, title, branch=branch, by=by)
        more.setdefault("base", self.default_branch)
        pull = Pull(self, title, body, by, head_repo=home, branch=branch, **more)
        pull.announce("opened", by)
        return pull

    @atomic
    def status(
        self, sha, state, *, context="ci", target_url=None, description=None, by="maintainer"
    ):
        github = self.github
        it = Status(
            github.next_id(), sha, state, context, target_url, description, by, github.clock()
        )
        self.statuses.append(it)
        branches = [
            {"name": name, "commit": {"sha": tip, "url": self.url}, "protected": False}
            for name, tip in self.branches.items()
            if sha in self.git.history(tip)
        ]
        payload = git_shapes.status(self, it) | {"sha": sha, "name": self.full_name}
        payload |= {"commit": git_shapes.commit(self, sha), "branches": branches[:10]}
        self.announce("status", by, **payload)

    def workflow(self, path, name):
        if path not in self.workflows:
            self.workflows[path] = Workflow(self.github.next_id(), path, name)
        return self.workflows[path]

    @atomic
    def ci(self, *jobs, sha=None, branch=None, pull=None, event=None, workflow="CI", by=None):
        """A run that ends now. For a pull request it tests the merge commit of this moment.

        One that a workflow's token opened runs only once approved, as its second attempt.
        """
        if pull and event == "pull_request_target":  # its `head_sha` is still the pull request's
            sha = sha or self.head
        elif pull:
            assert pull.mergeable, "GitHub starts no run for a pull request that conflicts"
        branch = pull.branch if pull else branch or self.default_branch
        run = Run(
            self,
            self.workflow(f".github/workflows/{workflow.lower()}.yml", workflow),
            event or ("pull_request" if pull else "push"),
            sha=sha or (pull.merge_ref if pull else self.branches[branch]),
            branch=branch,
            by=by or (pull.author if pull else "maintainer"),
            pull=pull,
            ago=duration(jobs),
        )
        if pull and run.attempts[0].actor == ACTIONS:
            run.finish(conclusion="action_required")
            run.restart(None, "maintainer", duration(jobs))  # who approves it
        if jobs:
            return run.finish(*jobs)
        run.announce("requested")
        return run

    @atomic
    def press_rerun(self, check, event="check_run", by="maintainer"):
        """The button of one check run, or with `check_suite` that of all the App's."""
        subject = {"id": check["id"], "head_sha": check["head_sha"]}
        self.announce(event, by, action="rerequested", **{event: subject})

    @atomic
    def rename(self, name, by="maintainer"):
        changes = {"repository": {"name": {"from": self.name}}}
        self.old_names.append(self.full_name)
        self.name = name
        self.announce("repository", by, action="renamed", changes=changes)

    @atomic
    def transfer(self, owner, by="maintainer"):
        """The App follows only where the new owner has installed it."""
        changes = {"owner": {"from": {"user": shapes.user(self.github, self.owner)}}}
        if self.installation:
            self.github.deselect(self.installation, [self])
        self.old_names.append(self.full_name)
        self.owner = owner
        if owner in self.github.installations:
            self.github.install(self)
        self.announce("repository", by, action="transferred", changes=changes)

    @atomic
    def archive(self, archived=True, by="maintainer"):
        self.archived = archived
        self.announce("repository", by, action="archived" if archived else "unarchived")

    @atomic
    def set_private(self, private=True, by="maintainer"):
        self.private = private
        self.announce("repository", by, action="privatized" if private else "publicized")
