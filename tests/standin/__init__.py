"""A stateful GitHub on loopback, backed by real bare git repositories.

    with GitHub(clock=lambda: now) as github:      # or the `github` fixture of .fixtures
        github.hook_url = f"{server}/webhook"
        settings = Settings(**github.settings)     # or github.environment, for a process
        repo = github.create_repo("acme/shop", {"test_a.py": "..."})   # installed by default
        run = repo.ci(Job("linux", "failure", log=text, artifacts={"junit": {"a.xml": xml}}))
        run.rerun(Job("linux"))
        github.deliver()
        assert repo.issues[0].title == "Flaky test: test_a"

People are logins. `maintainer` is an admin everywhere and the default for `by=`; add others to
`repo.collaborators` (admin, maintain, write, triage, read). The App is `github.bot`. Its
permissions and events are those of deploy/app-manifest.json. `clock` dates everything but
credentials: JWTs, tokens, download links and the reset of a rate limit go by the real clock.

GitHub(clock=, enterprise=False (True: /api/v3), permissions=, events=)       github.py
    url, api_url, settings, environment, hook_url, repos, permissions, events
    create_repo(name, files, private=, installed=), install(*repos), uninstall(*repos),
    suspend(repo), unsuspend(repo), personal_token(login), expire_tokens(), signed_in
    dispatch_returns_run (True: 200, False: 204), rerun_keeps_artifacts (for "re-run all")
    quota (set it to the requests left this hour), rename_account(old, new)
    requests, writes: each with method, path, query, json, status; violations

A workflow's GITHUB_TOKEN: github.workflow_token(repo, permissions)                triggers.py
    It is `github-actions[bot]`, has 1,000 calls an hour, and opens a pull request only with
    `repo.actions_may_open_pulls`. `repo.starts` lists the workflows that events would start,
    and `triggers.tick(repo)` adds those on a schedule.

Webhooks wait in `github.outbox`, a plain list                                webhooks.py
    deliver() sends all, in order; deliver(d, d) sends those; drop() or drop(d) loses them,
    as failures in the delivery log; deliver_automatically() sends from a thread.

Repo                                                                          repo.py
    head, branches, issues, pulls, runs, dispatches, labels, collaborators, has_issues,
    allow_auto_merge and protected (auto-merge needs both)
    commit({path: text or bytes or None}, message, branch=, by=, executable=) -> sha
    branch(name, at=), delete_branch(name), read(path, ref), files(ref), checkout(ref, folder)
    fork(by=), open_issue(title, body, labels=, by=), open_pull(files, branch=, body=, by=, fork=)
    status(sha, state, context=, target_url=), rename(name), transfer(owner), archive(),
    set_private(), ci(*jobs, sha=, branch=, pull=, event=, workflow=); with no jobs, it is running

Issue: title, body, state, state_reason, labels, assignees, comments, author  issues.py
    comment(text, by=), close(reason, commit=), reopen(), edit(title=, body=), label(), unlabel(),
    assign(), lock(), delete(), transfer(repo). Comment: body, author, reactions, edit(), delete()

Pull, an Issue too: head, branch, base, merge_ref, mergeable, merged, reviewers  pulls.py
    push(files, by=), merge(squash=) -> sha, changes, auto_merge

Job(name, conclusion, log=, labels=, runner=, minutes=, annotations=,         runs.py
    artifacts={name: {path: text}, or bytes to serve as they are})
Run: id, attempt, status, conclusion, sha (tested), head_sha, jobs, artifacts, inputs, title
    finish(*jobs), rerun(*jobs, everything=False), cancel(), expire(), oidc_token(audience)
    execute(env=, skip=, instead=) runs the workflow file's own steps         executor.py
    For the workflow that we ship, see rerun_workflow.py.
    oidc_environment is for `flakybot upload`; the issuer is github.oidc_issuer.
    A re-run that the bot asks for leaves `run.status == "queued"`: finish() it.
    `repo.dispatches` lists the dispatched runs that still wait.

github.faults; `path` is a regular expression, searched for                   faults.py
    fail(method, path, status=502, after=False, times=1), limit(method, path, status=403, ...),
    shorten(path), block(method, path, after=False) -> gate, randomly(seed, rate), clear(),
    call(method, path, act), enforce_write_limits(); `struck` lists the requests that were hit

Requests and replies are checked against GitHub's own description of its API, where that lies
beside the checkout (contract.py). Leaving the `with` block fails on any of `github.violations`.
"""

from tests.standin.github import GitHub
from tests.standin.issues import Comment, Issue
from tests.standin.pulls import Pull
from tests.standin.repo import Repo
from tests.standin.runs import Job, Run

__all__ = ["Comment", "GitHub", "Issue", "Job", "Pull", "Repo", "Run"]
