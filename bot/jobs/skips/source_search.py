"""Find a tracked test in a commit's source, and tell whether its skip is about flakiness."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace

from bot.github.errors import NotFound
from bot.jobs.source import CommitSource, View, target_of
from bot.markers.editing import enable, inspect
from bot.markers.files import READ_LIMIT, may_hold_tests
from bot.markers.survey import skips_in
from bot.markers.values import CannotMark, Finding, Presence, Skip
from bot.model.names import key_of, short_name
from bot.store.tables.skips import Marker
from bot.store.tables.tests import Test

MOST_WATCHED = 8  # files; past that it was a search, and only the test's own file matters


@dataclass(frozen=True)
class Look:
    finding: Finding
    blobs: dict[str, str | None]
    refusal: str  # why its skip cannot be lifted


def look_for(
    source: CommitSource,
    test: Test,
    marker: Marker | None,
    numbers: Collection[int],
    tracked: Collection[str],
) -> Look:
    """Find a test and its marker. `numbers` are its issues; `tracked`, all followed tests' keys."""
    view, target = View(source), target_of(test)
    finding = inspect(view, target)
    if finding.presence != Presence.PRESENT and marker and marker.present_at:
        with suppress(NotFound):  # that commit was pushed over
            finding = _in_the_changes(source, test, marker, finding, numbers, tracked)
    watched = {finding.path, test.path, *(view.opened if len(view.opened) <= MOST_WATCHED else ())}
    refusal = ""
    if finding.skip:
        try:
            enable(source, replace(target, test=finding.moved_to or test.name, file=finding.path))
        except CannotMark as error:
            refusal = str(error)
    return Look(finding, {path: source.blobs.get(path) for path in filter(None, watched)}, refusal)


def _in_the_changes(
    source: CommitSource,
    test: Test,
    marker: Marker,
    finding: Finding,
    numbers: Collection[int],
    tracked: Collection[str],
) -> Finding:
    """Look for a moved or renamed test in the changed files only: it can be in no other."""
    lost_its_file = test.path is not None and test.path not in source.blobs
    is_unsure = finding.presence == Presence.UNKNOWN and (finding.left_its_file or lost_its_file)
    if not (is_unsure or test.standing.marked):
        return finding
    changed = [p for p in source.changed_since(marker.present_at) if may_hold_tests(p)]
    if len(changed) > READ_LIMIT:
        return finding
    target = target_of(test)
    # A test that was renamed is known by the skip that it took along.
    heirs = {
        (skip.test, path)
        for path in (changed if test.standing.marked else ())
        for skip in skips_in(path, source.read(path))
        if skip.issue_number in numbers and key_of(skip.test) not in tracked
    }
    if len(heirs) == 1:
        name, path = heirs.pop()
        heir = inspect(source, replace(target, test=name, file=path))
        if heir.presence == Presence.PRESENT:
            return replace(heir, moved_to=name)
    if not is_unsure:
        return finding
    word = short_name(test.name).rpartition(" ")[2].encode(errors="replace")
    homes = [path for path in changed if word in source.read(path)]
    if not homes:
        return Finding(Presence.ABSENT, left_its_file=True)
    return inspect(View(source, {*homes, test.path or ""}), target)


def is_about_flakiness(skip: Skip, numbers: Collection[int]) -> bool:
    """Return whether a skip is the bot's, says flaky, or names the test's issue.

    Others are left alone.
    """
    return skip.ours or skip.flaky or skip.issue_number in numbers
