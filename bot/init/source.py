"""Validate the URL given to `init --source`, from which CI installs flakybot.

A bare package name is refused, since it could be anybody's package.
"""

import re

from bot.errors import BadInput

EXAMPLE = "git+https://github.com/OWNER/flakybot@COMMIT"

# The address goes between quotes in YAML, Groovy and shell.
_PLAIN = re.compile(r"[\w+:/.@%#=&~?,-]+", re.ASCII)
_PINNED = re.compile(r"^git\+[^#]+@[0-9a-f]{40,64}(?:#|$)|[#&]sha(?:256|384|512)=[0-9a-f]{64}")


def check_source(source: str) -> str:
    source = re.sub(r"^flakybot\s*@\s*", "", source.strip())
    if not re.match(r"(?:git\+(?:https|ssh|file)|https|file)://", source):
        raise BadInput(f"--source must be a git or https address, such as {EXAMPLE}")
    if not _PLAIN.fullmatch(source):
        raise BadInput("--source holds a character that must be percent-encoded")
    if re.match(r"(?:git\+)?https://[^/]*@|[^/]*//[^/]*:[^/]*@", source):
        raise BadInput("--source holds a login, which must not be committed")
    return source


def is_pinned(source: str) -> bool:
    return bool(_PINNED.search(source))
