"""Recognise which test an issue's title names, in titles written by people and other bots."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from bot.config.repository import Config
from bot.model.names import key_of, same_test, short_name

_FLAKY = r"(?<!not )(?<!non-)\b(?:flak(?:e?y|iness|ing|es?)|intermittent\w*|sporadic\w*|unstable)\b"
_FAILING = r"\b(?:broken|fail(?:s|ed|ing|ures?)?|hangs|times out)\b|(?-i:^DISABLED\b)"
_TOPIC = re.compile(f"{_FLAKY}|{_FAILING}", re.IGNORECASE)
_LABEL = re.compile(r"flak(?!e8)|intermittent|(?:disabled|skipped|failing)[ _-]test", re.IGNORECASE)
_SAYS_LITTLE = {"test", "tests", "testing", "bug", "ci"}
_HEADING = re.compile(r"\W*(?:flake?y|broken|failing|disabled)(?: tests?)?\W+", re.IGNORECASE)
_OWN_NAME = re.compile(r"(?:[Tt]est_?|Fuzz|Example|Benchmark)[^\Ws]\w*|[Tt]est_\w+|\w+_test")
_FILE = re.compile(r"[\w./\\-]+\.(?:py|[cm]?[jt]sx?)\b(?![.:]+[^\W\d])")
_NO_PLACE = {"", "py", "__main__"}


@dataclass(frozen=True, slots=True)
class Mention:
    """A test's name in a title, with each module, file or class that the title puts it in."""

    places: tuple[tuple[str, ...], ...]

    @property
    def is_bare(self) -> bool:
        return not self.places

    def fits(self, key: str) -> bool:
        home = _parts(key)[:-1]
        # A title may start higher up than the folder that CI runs from.
        return all(_in_order(place, home) or place[-len(home) :] == home for place in self.places)


def flaky_labels(labels: Iterable[str], config: Config) -> list[str]:
    """Return the labels that mark an issue as about a flaky, broken or skipped test."""
    ours = {*config.labels, *config.broken_labels, config.disabled_label}
    telling = {label.casefold() for label in ours} - _SAYS_LITTLE
    return [label for label in labels if label.casefold() in telling or _LABEL.search(label)]


def is_about_a_test(title: str, labels: Iterable[str], config: Config) -> bool:
    return bool(_TOPIC.search(title) or flaky_labels(labels, config))


def calls_it_flaky(title: str) -> bool:
    return bool(re.search(_FLAKY, title, re.IGNORECASE))


def mention_of(test: str, title: str) -> Mention | None:
    """Return how `title` names `test`, or None.

    `test_dot_sparse` and `test_dot.py` do not name `test_dot`.
    """
    name = short_name(test)
    if name not in title:
        return None
    files = [match[0] for match in _FILE.finditer(title.replace(name, " "))]
    if not re.fullmatch(r"[\w.-]+", name):
        return _mention(files) if _is_set_apart(name, title) else None
    found = re.search(
        rf"(?<![\w-])((?:[\w-]+(?:::|[.:/\\#]))*){re.escape(name)}(?![\w-]|\.\w|::|\*)"
        r"(?:\[[^\]]*\])?`?(?: \((\w+(?:\.\w+)+|Test\w+|\w+Test(?:s|Case)?)\))?",
        title,
    )
    if found is None:
        return None
    before = re.sub(r"(?i)^(?:flake?y|tests?):(?!:)", "", found[1])
    after = (found[2] or "").removesuffix(f".{name}")
    mention = _mention([before, after, *files])
    # A name such as `add` or `Basic` is also a word.
    is_clear = before or after or _OWN_NAME.fullmatch(name) or _is_set_apart(name, title)
    return mention if is_clear else None


def singles_out(mention: Mention, test: str, known: Collection[str]) -> bool:
    """Return whether `mention` fits this test, and no other of the `known` keys."""
    key, ending = key_of(test), f".{short_name(test)}"
    namesakes = (other for other in known if other.endswith(ending) and not same_test(other, key))
    return mention.fits(key) and not any(map(mention.fits, namesakes))


def _is_set_apart(name: str, title: str) -> bool:
    heading = _HEADING.match(title)
    is_the_rest = heading is not None and title[heading.end() :].strip() == name
    return is_the_rest or any(f"{quote}{name}{quote}" in title for quote in "`\"'")


def _mention(places: Iterable[str]) -> Mention:
    return Mention(tuple(filter(None, map(_parts, places))))


def _parts(place: str) -> tuple[str, ...]:
    return tuple(part for part in re.split(r"[.:/\\#]+", place) if part not in _NO_PLACE)


def _in_order(some: Iterable[str], every: Iterable[str]) -> bool:
    rest = iter(every)
    return all(part in rest for part in some)
