"""Write the reason in the bot's skip markers, and read issue links and flakiness from any skip."""

import re

from bot.errors import BadInput
from bot.markers.values import Skip

# These stand in users' repositories, so every later release must still read them.
# A new format takes a number: `Flaky (flakybot 2): `.
SIGNATURE = "Flaky (flakybot): "
ADDED = "added by flakybot"
UNFOLDED = "unfolded by flakybot"

# Nothing here needs escaping in a string or comment of Python, Go, C++ or CMake.
_SAFE_ADDRESS = re.compile(r"https?://[\w.:\[\]-]+/[\w./~+=&?#-]{1,300}", re.ASCII)
_ISSUE = re.compile(r"https?://[^\s\"'<>()]{1,300}?/(?:issues|pull|browse)/([A-Z]+-)?(\d{1,9})\b")
_NUMBER = re.compile(r"(?:(?<![\w/&])#|\b(?:issue|gh)[ #-]{1,2})(\d{1,9})\b", re.IGNORECASE)
_FLAKY = re.compile(
    r"(?<!not )(?<!non-)(?<![a-z])(?:flak(?:y|ey|iness|ing|es?(?!\w))|intermittent|sporadic"
    r"|(?:randomly|occasionally|sometimes) (?:fail|hang|crash|time)"
    r"|(?:fail|hang|crash)\w{0,9} (?:randomly|occasionally|sometimes|at random))",
    re.IGNORECASE,
)


def reason_for(issue_url: str) -> str:
    if not _SAFE_ADDRESS.fullmatch(issue_url):
        raise BadInput(
            f"{issue_url!r} is not an issue's address like https://github.com/OWNER/REPO/issues/1"
        )
    return SIGNATURE + issue_url


def read_skip(
    test: str,
    line: int,
    reason: str,
    comments: str = "",
    *,
    conditional: bool = False,
    xfail: bool = False,
    shared: bool = False,
) -> Skip:
    """Build a `Skip`, reading any issue link and mention of flakiness from its text."""
    words = f"{reason}\n{comments}"
    ours = reason.startswith(SIGNATURE)
    url, number = None, None
    if address := _ISSUE.search(reason if ours else words):
        url, number = address[0], None if address[1] else int(address[2])
    elif not ours and (bare := _NUMBER.search(words)):
        number = int(bare[1])
    if ours:
        url = reason.removeprefix(SIGNATURE).partition(" ")[0]
    flaky = bool(_FLAKY.search(words))
    reason = " ".join((reason or comments).split())
    return Skip(test, line, reason, url, number, ours, conditional, flaky, xfail, shared)


def names_an_issue(skip: Skip) -> bool:
    return bool(skip.issue_url or skip.issue_number)
