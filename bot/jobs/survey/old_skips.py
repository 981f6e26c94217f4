"""List a repository's existing skips, with their ages.

This only reads, so `flakybot scan` shares it.
"""

import tarfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from bot.errors import RetryLater
from bot.github.errors import REFUSALS, RateLimited
from bot.github.values import Blame
from bot.jobs.issues.existing import RepoView
from bot.jobs.source import CommitSource
from bot.markers.files import may_hold_tests
from bot.markers.reasons import names_an_issue
from bot.markers.survey import skips_in
from bot.markers.text import SIZE_LIMIT
from bot.markers.values import Skip
from bot.model.survey import OldSkip, Survey

FEW_FILES = 20  # for more, one archive is cheaper than a request each
MOST_FETCHED = 200  # one by one, where the archive lacks them
MOST_BLAMED = 100  # files
MOST_SKIPS = 5000


def survey_skips(project: RepoView) -> Survey:
    """List people's skips, flaky first, then oldest. Mere requirements (a GPU) are left out."""
    try:
        return _survey(project, project.source) if project.source else Survey()
    except REFUSALS as error:
        return Survey(problem=f"The source could not be read: {error}")


def _survey(project: RepoView, source: CommitSource) -> Survey:
    unread = {path for path in source.paths() if may_hold_tests(path)}
    skips: list[OldSkip] = []
    own: list[OldSkip] = []
    for path, data in _files(project, source, frozenset(unread)):
        unread.discard(path)
        for skip in skips_in(path, data):
            if skip.flaky or names_an_issue(skip) or not skip.conditional:
                (own if skip.ours else skips).append(_listed(project, path, skip))
    skips.sort(key=lambda skip: (not skip.flaky, skip.path, skip.line))
    dated = _dated(project, source.commit, skips[:MOST_SKIPS])
    dated.sort(key=lambda skip: (not skip.flaky, skip.since is None, skip.since or 0))
    problem = f"{len(unread):,} files of tests were not read." if unread else ""
    if len(skips) > MOST_SKIPS:
        problem = f"Only {MOST_SKIPS:,} of {len(skips):,} skips are counted."
    return Survey(
        commit=source.commit, skips=tuple(dated), own=tuple(own[:MOST_SKIPS]), problem=problem
    )


def _listed(project: RepoView, path: str, skip: Skip) -> OldSkip:
    return OldSkip(
        test=skip.test,
        path=path,
        line=skip.line,
        reason=skip.reason[:300],
        issue=project.issue_named_by(skip),
        flaky=skip.flaky,
        conditional=skip.conditional,
        shared=skip.shared,
    )


def _files(
    project: RepoView, source: CommitSource, paths: frozenset[str]
) -> Iterator[tuple[str, bytes]]:
    left = set(paths)
    if len(left) > FEW_FILES:
        with (
            suppress(tarfile.TarError, zlib.error, EOFError, *REFUSALS),
            project.repo.git.tarball(source.commit) as file,
            tarfile.open(fileobj=file, mode="r|gz") as archive,
        ):
            for member in archive:
                path = member.name.partition("/")[2]
                if path in left and member.isfile() and (content := archive.extractfile(member)):
                    yield path, content.read(SIZE_LIMIT + 1)
                    left.remove(path)
    for path in sorted(left)[:MOST_FETCHED]:  # projects often mark their tests `export-ignore`
        yield path, project.repo.git.blob(source.blobs[path])


def _dated(project: RepoView, commit: str, skips: Sequence[OldSkip]) -> list[OldSkip]:
    paths = list(dict.fromkeys(skip.path for skip in skips))[:MOST_BLAMED]
    blames = {path: _blame(project, path, commit) for path in paths}
    dated = []
    for skip in skips:
        lines = (b for b in blames.get(skip.path, ()) if b.first_line <= skip.line <= b.last_line)
        dated.append(replace(skip, since=next((blame.changed_at for blame in lines), None)))
    return dated


def _blame(project: RepoView, path: str, commit: str) -> list[Blame]:
    try:
        return project.repo.git.blame(path, commit)
    except RateLimited:
        raise
    except (RetryLater, *REFUSALS):  # GitHub times out on a long file, every time
        return []
