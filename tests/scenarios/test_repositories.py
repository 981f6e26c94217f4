"""Repositories change their names, owners and settings, and the App comes and goes."""

import pytest

from tests.scenarios.story import Story
from tests.scenarios.world import task


def leave_an_issue_unsent(repo):
    """A rate limit holds back every write for an hour."""
    repo.world.configure(write_interval=1)
    repo.github.faults.limit("POST", "/issues$", retry_after=3600)
    repo.flake()
    assert repo.titled("Flaky test: test_countsketch") == []


def test_a_transferred_repository_keeps_its_issue(world, repo):
    Story(world, "other/tools")
    issue = repo.flaky()

    repo.transfer("other")
    repo.settle()
    repo.push()
    repo.flake()

    assert repo.accusations == [issue]
    assert "2 of 4 runs" in issue.body
    assert "other/shop/commit" in issue.body


def test_a_renamed_owner_keeps_its_issue(repo):
    issue = repo.flaky()

    repo.github.rename_account("acme", "emca")
    repo.push()
    repo.flake()

    assert repo.accusations == [issue]
    assert "2 of 4 runs" in issue.body


ABSENCES = {
    "archived": (lambda repo: repo.archive(), lambda repo: repo.archive(False)),
    "suspended": (lambda repo: repo.github.suspend(repo), lambda repo: repo.github.unsuspend(repo)),
    "uninstalled": (
        lambda repo: repo.github.uninstall(repo),
        lambda repo: repo.github.install(repo),
    ),
}


@pytest.mark.parametrize("heard", [True, False])
@pytest.mark.parametrize("absence", ABSENCES)
def test_work_waits_until_the_repository_is_back(repo, absence, heard):
    leave, come_back = ABSENCES[absence]
    leave_an_issue_unsent(repo)

    leave(repo.repo)
    if not heard:
        repo.github.outbox.clear()
    repo.settle()
    repo.wait(hours=2)
    assert repo.issues == []
    assert repo.world.queue.waiting == []

    come_back(repo.repo)
    repo.settle()
    assert len(repo.accusations) == 1


@pytest.mark.parametrize("heard", [True, False])
def test_a_new_repository_under_the_old_name_gets_nothing(world, repo, heard):
    known = repo.flaky("test_dot")
    repo.push()
    leave_an_issue_unsent(repo)

    repo.rename("store")
    newcomer = world.github.create_repo("acme/shop")
    newcomer.open_issue("Ours").close("not_planned")
    if not heard:
        world.github.outbox.clear()
    world.queue.put(task("publish", repo.id, changed_issue=known.number))
    repo.settle()
    repo.wait(hours=2)

    assert not any("test_" in issue.body or issue.comments for issue in newcomer.issues)
    assert [issue.state for issue in repo.accusations] == ["open", "open"]
    assert repo.state_of("test_dot") == "flaky"


def test_issues_that_are_switched_off_are_not_taken_for_deleted(repo):
    first = repo.flaky("test_dot")
    repo.has_issues = False

    repo.push()
    repo.flake("test_dot")
    repo.flake("test_pad")
    repo.wait(hours=7)
    pull = repo.open_pull({"a.txt": "a"})
    assert repo.say(pull, "@flakybot help")

    repo.has_issues = True
    repo.wait(days=1)
    assert repo.accusations == [first, repo.issue_for("test_pad")]
    assert "2 of 4 runs" in first.body and "counted on" in first.body
