"""Lists a repository's test files that share a name, for bot.triage.packages."""

from collections.abc import Iterable
from contextlib import suppress

from bot.github.errors import NotFound, Rejected, TooLarge
from bot.github.git import Git
from bot.markers.files import may_hold_tests
from bot.triage.packages import with_namesakes


def namesakes_in(git: Git, branch: str, earlier: Iterable[str] = ()) -> list[str]:
    """Return the branch's test files that share a name with another.

    A file stays listed after its namesake is gone, so that its tests keep their keys.
    """
    paths: list[str] = []
    with suppress(NotFound, Rejected, TooLarge):  # an empty repository, or a huge one
        paths = [entry.path for entry in git.tree(branch) if may_hold_tests(entry.path)]
    return with_namesakes([*earlier, *paths])
