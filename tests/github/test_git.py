import tarfile

import pytest

from bot.github.errors import NotFound, Rejected, TooLarge
from tests.github.clients import client_of

ODD = b"\xef\xbb\xbfcaf\xe9\r\n\0"


def test_files_are_read_byte_for_byte(repo, client):
    files = {"a b/#1?.py": ODD, "empty": b"", "large": b"x" * (1 << 20) + ODD}
    before = repo.head
    repo.commit(files)

    assert {path: client.git.file(path) for path in files} == files
    assert client.git.file("empty", before) is None
    assert client.git.file("a b") is None
    with pytest.raises(TooLarge):
        client.git.file("large", limit=1000)


def test_an_empty_repository(github):
    git = client_of(github.create_repo("acme/new", files={})).git

    assert (git.head("main"), git.file("README.md")) == (None, None)


def test_a_commit_keeps_modes_and_the_other_files(repo, client):
    repo.commit({"tests/a.py": "old", "tests/b.py": "kept"}, executable=["tests/a.py"])
    changed = {"tests/a.py": ODD, "new/c.py": b"new"}

    commit = client.git.commit_files(repo.head, changed, "Skip")

    assert repo.files(commit) == repo.files() | changed
    modes = {entry.path: entry.mode for entry in client.git.tree(commit)}
    assert (modes["tests/a.py"], modes["new/c.py"]) == ("100755", "100644")
    assert client.git.commit(commit[:8]).parents == (repo.head,)


def test_a_branch_loses_commits_only_by_force(repo, client):
    old, new = repo.head, repo.commit({"a": "1"})
    client.git.set_branch("flakybot/skip", new)

    with pytest.raises(Rejected):
        client.git.set_branch("flakybot/skip", old)
    client.git.set_branch("flakybot/skip", old, force=True)

    assert client.git.head("flakybot/skip") == old
    assert client.git.head("flakybot") is None
    for _ in range(2):
        client.git.delete_branch("flakybot/skip")
    assert list(repo.branches) == ["main"]


def test_ancestry(repo, client):
    start, stale = repo.head, repo.commit({"a": "1"}, branch="stale")
    fix = repo.commit({"b": "1"})
    git = client.git

    assert git.contains(fix, start)
    assert git.contains(fix, fix)
    assert not git.contains(start, fix)
    assert not git.contains(stale, fix)
    assert not git.contains(fix, "1" * 40)
    with pytest.raises(NotFound):
        git.commit("1" * 40)


@pytest.mark.parametrize("count", [2, 310])
def test_changed_paths_past_githubs_cap(repo, client, count):
    files = {f"src/{n:03}.py": str(n) for n in range(count)}
    head = repo.commit(files | {"README.md": None}, branch="change")
    base = repo.commit({"elsewhere": "1"})

    assert client.git.changed_paths(base, head) == ["README.md", *files]


def test_a_tarball(repo, client):
    with client.git.tarball(repo.head) as file, tarfile.open(fileobj=file) as archive:
        assert archive.getnames()[-1].endswith("/README.md")


def test_who_changed_a_line_last(repo, client):
    first, second = repo.commit({"a.py": "1\n2\n"}), repo.commit({"a.py": "1\nskip\n"})

    assert [lines.commit for lines in client.git.blame("a.py", "main")] == [first, second]
    assert client.git.blame("a.py", "main")[1].changed_at == client.git.commit(second).committed_at


def test_statuses_come_newest_first(repo, client):
    for state in ("pending", "failure"):
        repo.status(repo.head, state)

    assert [status.state for status in client.git.statuses(repo.head)] == ["failure", "pending"]
