"""Skip a test in its source, remove the skip, or report whether the test is there and skipped."""

from contextlib import suppress

from bot.errors import BadInput
from bot.markers import other_languages
from bot.markers.files import Files
from bot.markers.languages import languages_for, locate, support_for
from bot.markers.reasons import names_an_issue, reason_for
from bot.markers.values import (
    CannotMark,
    Edit,
    Finding,
    Located,
    Presence,
    Reason,
    Skip,
    Source,
    Target,
)

PLATFORMS = ("linux", "windows", "macos")


def disable(source: Source, target: Target, issue_url: str, *, xfail: bool = False) -> Edit:
    """Return the edit that skips a test.

    With `xfail`, a pytest test still runs but cannot fail the build.
    """
    reason = reason_for(issue_url)
    if target.platform not in (None, *PLATFORMS):
        raise BadInput(f"the platform must be linux, windows or macos, not {target.platform!r}")
    found = _locate_or_suggest(Files(source), target)
    for skip in found.skips():
        if not skip.conditional and (xfail or not skip.xfail):
            raise CannotMark(
                Reason.ALREADY_DISABLED,
                f"{found.test} is already disabled" + (f": {skip.reason}" if skip.reason else ""),
            )
    return found.disable(target, reason, xfail)


def enable(source: Source, target: Target) -> Edit:
    """Return the edit that removes the bot's skips from a test, or else a person's one skip."""
    found = _locate_or_suggest(Files(source), target)
    return Edit(found.lift(_to_lift(found)), found.test)


def _locate_or_suggest(files: Files, target: Target) -> Located:
    try:
        return locate(files, target)
    except CannotMark as refusal:
        if refusal.reason is not Reason.NOT_FOUND:
            raise
        with suppress(CannotMark):
            if near := _moved_or_deleted(files, target).moved_to:
                refusal = CannotMark(Reason.NOT_FOUND, f"{refusal}; did you mean {near}?")
        raise refusal from None


def _to_lift(found: Located) -> list[Skip]:
    skips = found.skips()
    if ours := [skip for skip in skips if skip.ours and not skip.shared]:
        return ours
    chosen = (
        [skip for skip in skips if skip.flaky]
        or [skip for skip in skips if names_an_issue(skip)]
        # A condition that says nothing of flakiness is a requirement, such as a GPU.
        or [skip for skip in skips if not skip.conditional and len(skips) == 1]
    )
    if not chosen and all(skip.conditional for skip in skips):
        aside = "; its conditional skips name no flakiness or issue" if skips else ""
        raise CannotMark(Reason.NOT_DISABLED, f"{found.test} is not disabled{aside}")
    if len(chosen) != 1:
        places = [f"{found.path}:{skip.line}" for skip in chosen or skips]
        message = f"{found.test} has several skips, so lift one by hand: {', '.join(places)}"
        raise CannotMark(Reason.AMBIGUOUS, message, places)
    if chosen[0].shared:
        message = f"the skip on {chosen[0].test} covers other tests too, so lift it by hand"
        raise CannotMark(Reason.AMBIGUOUS, message, [chosen[0].test])
    return chosen


def inspect(source: Source, target: Target, issue_url: str | None = None) -> Finding:
    """Report whether a test is in the source, where, and with which skip.

    Never raises `CannotMark`. In unsupported languages only a skip for `issue_url` counts, if that
    is given.
    """
    files = Files(source)
    try:
        return _present(locate(files, target))
    except CannotMark as error:
        refusal = error
    try:
        if refusal.reason is Reason.UNSUPPORTED_LANGUAGE:
            return other_languages.inspect(files, target, issue_url)
        if refusal.reason is Reason.NOT_FOUND:
            return _moved_or_deleted(files, target)
    except CannotMark as error:
        refusal = error
    return Finding(Presence.UNKNOWN, why=str(refusal))


def _present(found: Located, moved: bool = False) -> Finding:
    skip = max(
        found.skips(),
        key=lambda skip: (skip.ours, skip.flaky, names_an_issue(skip), not skip.conditional),
        default=None,
    )
    moved_to = found.test if moved else None
    return Finding(Presence.PRESENT, found.path, found.line, moved_to, skip, left_its_file=moved)


def _moved_or_deleted(files: Files, target: Target) -> Finding:
    languages = languages_for(files, target)
    if len(languages) != 1 or not files.with_tests(languages[0]):
        return Finding(Presence.UNKNOWN, why=f"nothing shows which file held {target.test}")
    try:
        places = support_for(languages[0]).elsewhere(files, target)
    except CannotMark as error:
        left = error.reason in (Reason.TOO_MANY_FILES, Reason.AMBIGUOUS)
        return Finding(Presence.UNKNOWN, why=str(error), left_its_file=left)
    if not places:
        return Finding(Presence.ABSENT, left_its_file=True)
    if len(places) == 1:
        return _present(places[0], moved=True)
    why = f"{target.test} is gone from its file, and several other tests have its name"
    return Finding(Presence.UNKNOWN, why=why, left_its_file=True)
