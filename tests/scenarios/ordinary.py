"""Words for repositories with a merge queue, several packages or logs of dots."""

from tests.scenarios.story import TESTS, job
from tests.standin import Job


def titles(repo):
    return [issue.title for issue in repo.issues]


def enqueue(repo, pull, *jobs, onto=None):
    """One stay in the merge queue, on top of `onto` or the default branch."""
    repo.world.skip(minutes=5)
    base = onto or repo.head
    tree, subject = repo.git.merge(base, pull.head), f"{pull.title} (#{pull.number})"
    sha = repo.git.commit(tree, [base], subject, "web-flow", repo.world.now)
    branch = f"gh-readonly-queue/{repo.default_branch}/pr-{pull.number}-{base}"
    repo.branch(branch, at=sha)
    run = repo.run(*jobs or [job()], branch=branch, event="merge_group")
    repo.delete_branch(branch)
    return run


def land(repo, pull, run):
    """The queue merges the very commit that it tested."""
    pull.merge_commit, pull.merged_at = run.sha, repo.world.now
    pull.close()
    repo.move(repo.default_branch, run.sha, "maintainer")
    repo.settle()


def dotted(name="linux", root="", failed="test_dot", quiet=False, **marks):
    """A job with only pytest's plain log. `marks` are by file: `operator="..F..."`."""
    marks = marks or {"operator": "." * len(TESTS)}
    every = "".join(marks.values())
    lines = [f"{'=' * 20} test session starts {'=' * 20}"]
    lines.append(f"rootdir: /home/runner/work/shop/shop{root and '/'}{root}\n")
    lines += [f"tests/test_{file}.py {some}    [ 50%]" for file, some in marks.items()]
    if quiet:
        lines = [f"{every}    [100%]"]
    if "F" in every:
        lines.append(f"{'=' * 20} short test summary info {'=' * 20}")
        lines.append(f"FAILED tests/test_operator.py::{failed} - KeyError: 'slot'")
    words = {"F": "failed", ".": "passed", "s": "skipped", "x": "xfailed", "X": "xpassed"}
    totals = ", ".join(f"{every.count(mark)} {words[mark]}" for mark in words if mark in every)
    lines.append(f"{'=' * 20} {totals} in 0.31s {'=' * 20}")
    return Job(name, "failure" if "F" in every else "success", log="\n".join(lines), minutes=10)
