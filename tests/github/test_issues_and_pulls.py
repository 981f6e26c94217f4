import pytest

from bot.github.errors import Rejected
from tests.github.clients import client_of
from tests.standin import Job


def test_an_issue_from_open_to_reopened(github, repo, client):
    issue = client.issues.create("Flaky test: tést", "Body", ["Flaky"])
    client.issues.add_labels(issue.number, ["area/a b?", "Test"])
    for _ in range(2):
        client.issues.remove_label(issue.number, "area/a b?")
    closed = client.issues.edit(issue.number, state="closed", state_reason="not_planned")
    reopened = client.issues.edit(issue.number, state="open")

    assert (closed.state, closed.state_reason) == ("closed", "not_planned")
    assert (reopened.title, reopened.body) == ("Flaky test: tést", "Body")
    assert (reopened.labels, reopened.author) == (("Flaky", "Test"), github.bot)


def test_listings_filter_and_leave_pull_requests_out(github, repo, client):
    repo.open_issue("Theirs", labels=["Flaky"]).close()
    client.issues.create("Ours", "")
    repo.open_pull({"a": "b"})

    def titles(*args, **filters):
        return [issue.title for issue in client.issues.list(*args, **filters)]

    assert titles() == titles("all", creator=github.bot) == ["Ours"]
    assert titles("all", ["Flaky"]) == ["Theirs"]


def test_a_label_keeps_the_looks_that_people_gave_it(github, repo, client):
    repo.create_label("flaky", "000000")

    client.issues.ensure_label("Flaky", "ff0000")
    client.issues.ensure_label("Test", "#00ff00", "x" * 200)

    assert [label.color for label in repo.labels.values()] == ["000000", "00ff00"]
    assert set(client.issues.labels()) == {"flaky", "Test"}
    assert len(github.writes) == 1


def test_comments(repo, client):
    asked = repo.open_issue("A").comment("@flakybot help")

    client.issues.react(asked.id)
    reply = client.issues.comment(1, "Working")
    client.issues.edit_comment(reply.id, "Done")

    assert [(c.body, c.by_bot) for c in client.issues.comments(1)][1:] == [("Done", True)]
    assert client.issues.comments(1)[0].author == "maintainer"
    assert asked.reactions == ["eyes"]
    for _ in range(2):
        client.issues.delete_comment(reply.id)
    assert repo.issues[0].comments == [asked]


def test_what_closed_an_issue(repo, client):
    for title in ("By commit", "By pull request", "By hand", "Open"):
        repo.open_issue(title)
    commit = repo.commit({"a": "1"}, "Fixes #1, fixes #3")
    merge = repo.open_pull({"a": "2"}, body="Fixes #2").merge()
    repo.issues[2].reopen()
    repo.issues[2].close()

    assert [client.issues.closing_commit(n) for n in (1, 2, 3, 4)] == [commit, merge, None, None]


def test_a_pull_request_of_our_own(repo, client):
    repo.open_pull({"b": "1"}, branch="flakybot/skip", fork=True)
    head = repo.commit({"a": "1"}, branch="flakybot/skip")
    repo.allow_auto_merge = repo.protected = True

    pull = client.pulls.create("Skip", "Refs #1", "flakybot/skip", "main")
    client.pulls.enable_auto_merge(pull)

    assert repo.pulls[1].auto_merge
    assert [found.number for found in client.pulls.list(head="flakybot/skip")] == [pull.number]
    assert [found.number for found in client.pulls.for_commit(head)] == [pull.number]
    assert client.pulls.edit(pull.number, state="closed").state == "closed"


def test_auto_merge_that_is_not_allowed(repo, client):
    with pytest.raises(Rejected):
        client.pulls.enable_auto_merge(client.pulls.get(repo.open_pull({"a": "1"}).number))


def test_an_owner_who_left_does_not_stop_the_others_being_asked(repo, client):
    pull = repo.open_pull({"a": "1"}, fork=True)

    asked = client.pulls.request_reviewers(pull.number, ["@left", "@maintainer", "a@example.com"])

    assert (asked, pull.reviewers) == (["@maintainer"], ["maintainer"])


class DryRun(Exception):
    pass


def test_every_write_can_be_prevented(github, repo):
    def prevent(what):
        raise DryRun(what)

    comment = repo.open_issue("A").comment("Hello")
    branch, run = repo.open_pull({"a": "1"}).branch, repo.ci(Job(conclusion="failure"))
    client = client_of(repo, before_write=prevent)
    issues, pulls, git, actions = client.issues, client.pulls, client.git, client.actions

    for write, *arguments in [
        (issues.create, "A", ""),
        (issues.edit, 1),
        (issues.add_labels, 1, ["A"]),
        (issues.remove_label, 1, "A"),
        (issues.ensure_label, "A", "000000"),
        (issues.comment, 1, "A"),
        (issues.edit_comment, comment.id, "A"),
        (issues.delete_comment, comment.id),
        (issues.react, comment.id),
        (pulls.create, "A", "", branch, "main"),
        (pulls.edit, 2),
        (pulls.request_reviewers, 2, ["@maintainer"]),
        (pulls.enable_auto_merge, pulls.get(2)),
        (git.commit_files, repo.head, {"a": b""}, "A"),
        (git.set_branch, "new", repo.head),
        (git.set_branch, branch, repo.head),
        (git.delete_branch, branch),
        (actions.dispatch, "ci.yml", "main", {}),
        (actions.rerun_failed, run.id),
        (actions.rerun_job, run.jobs[0].id),
        (actions.cancel, run.id),
    ]:
        with pytest.raises(DryRun):
            write(*arguments)

    assert not github.writes
