"""List the skips in a source file of any language, whoever wrote them."""

import re

from bot.markers import other_languages
from bot.markers.files import language_of
from bot.markers.languages import support_for
from bot.markers.text import Text
from bot.markers.values import CannotMark, Skip

_WORTH_PARSING = re.compile(
    rb"skip|xfail|expectedfailure|abled|flakybot|ignore|assume|fixme|runif|\bx[idtcs]",
    re.IGNORECASE,
)


def skips_in(path: str, data: bytes) -> list[Skip]:
    """Return a file's skips in line order. A file that does not parse has none."""
    language = language_of(path)
    try:
        text = Text(path, data)
        if language == "other":
            return other_languages.survey(text)
        if language and _WORTH_PARSING.search(text.data):
            return sorted(support_for(language).survey(text), key=lambda skip: skip.line)
    except CannotMark:
        pass
    return []
