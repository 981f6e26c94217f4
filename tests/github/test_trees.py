"""Listing a tree that GitHub truncates."""

import random

import pytest

from bot.errors import RetryLater
from bot.github import trees
from bot.github.errors import TooLarge

WIDE = {f"src/d{n}/f.py": str(n) for n in range(300)}


def listed(client, repo):
    """The calls that a listing took, after checking it against git's own."""
    before = len(repo.github.requests)
    files = client.git.tree(repo.head)
    expected = [(path, *entry) for path, entry in repo.git.files(repo.head).items()]
    assert sorted((entry.path, entry.mode, entry.sha) for entry in files) == sorted(expected)
    return sum("access_tokens" not in request.path for request in repo.github.requests[before:])


def test_a_tree_that_fits_takes_one_call(repo, client):
    repo.commit({"a/b/c.py": "1"})
    assert [listed(client, repo), listed(client, repo)] == [1, 1]


def test_a_truncated_tree_takes_few_calls_and_a_push_fewer(github, repo, client):
    repo.commit(WIDE)
    github.tree_limit = 320
    assert listed(client, repo) <= 6
    assert listed(client, repo) == 1

    repo.commit({"src/d7/f.py": "changed", "src/d8/f.py": None, "src/new/deep/f.py": "new"})
    assert listed(client, repo) == 4


@pytest.mark.parametrize("seed", range(4))
def test_no_file_is_lost_wherever_a_listing_is_cut(github, repo, client, seed, monkeypatch):
    monkeypatch.setattr(trees, "FEW_FOLDERS", 2)
    monkeypatch.setattr(trees, "QUERY_FOLDERS", 3)
    dice = random.Random(seed)
    github.tree_limit = dice.randrange(12, 40)

    def path():
        folders = dice.choices(["a", "a-b", "a0", "é"], k=dice.randrange(4))
        return "/".join([*folders, dice.choice(["a.py", "b c", "😀"])])

    for changes in (80, 1, 10):
        files = {path(): str(dice.randrange(3)) for _ in range(changes)}
        repo.commit(files, executable=list(files)[:1])
        listed(client, repo)


def test_folders_that_graphql_does_not_give_are_listed_one_by_one(github, repo, client):
    repo.commit(WIDE)
    github.tree_limit = 570
    github.faults.limit("POST", "graphql")
    with pytest.raises(RetryLater):
        client.git.tree(repo.head)

    github.faults.fail("POST", "graphql")
    assert listed(client, repo) > trees.FEW_FOLDERS


def test_a_single_folder_that_is_truncated_is_refused(github, repo, client):
    repo.commit({f"data/{n}": "" for n in range(20)})
    github.tree_limit = 10
    with pytest.raises(TooLarge):
        client.git.tree(repo.head)
