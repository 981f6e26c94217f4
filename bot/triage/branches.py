"""Recognise release branches, whose code is merged but is not the default branch's."""

import re
from fnmatch import fnmatchcase

from bot.config.triage import Triage
from bot.model.runs import Origin, Trust

_USUAL = re.compile(
    r"(?i)(?:(?:releases?|rel|stable|maint(?:enance)?|support|lts|branch)[-_/]?v?\d+(?:[._-][\dx]+)*"
    r"|v?\d+(?:\.[\dx]+)+|v\d+|\d+(?:-[\dx]+)*(?=-stable))(?:[-_./](?:stable|lts|maint\w*|release|branch))?"
    r"|stable|releases?/[^/]*\d[^/]*"
)


def is_release(branch: str, policy: Triage) -> bool:
    listed = any(fnmatchcase(branch, pattern) for pattern in policy.release_branches)
    return listed or bool(_USUAL.fullmatch(branch))


def on_release(origin: Origin, policy: Triage) -> bool:
    """Return whether the run tested a release branch itself, not a pull request to one."""
    is_own = origin.event == "push" or not origin.pull_request
    return origin.trust is Trust.BRANCH and is_own and is_release(origin.branch, policy)


def bears_on_default(origin: Origin, policy: Triage) -> bool:
    """Return whether the run tested the default branch, or a change that is meant for it."""
    return not (origin.target or on_release(origin, policy))
