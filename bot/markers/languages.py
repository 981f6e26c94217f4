"""Detect a test's language, and locate the test with that language's module.

Each module is imported when first needed.
"""

import re
from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Protocol, cast

from bot.errors import BadInput
from bot.markers.files import Files, language_of
from bot.markers.text import Text
from bot.markers.values import CannotMark, Definition, Located, Reason, Skip, Target, ambiguous
from bot.model.frameworks import LANGUAGES, framework_named, is_named
from bot.model.names import without_case

ID_LIMIT = 2000


class Support(Protocol):
    def find(self, files: Files, target: Target) -> Sequence[Located]:
        """Return every test that the target may mean."""

    def elsewhere(self, files: Files, target: Target) -> Sequence[Located]:
        """Return where a test that was not found may have moved.

        Empty only when it is surely deleted.
        """

    def survey(self, text: Text) -> list[Skip]: ...

    def definitions(self, files: Files, text: Text) -> list[Definition]:
        """Return the tests in `text`, which may be an older copy than the one in `files`."""


def support_for(language: str) -> Support:
    return cast(Support, resolve_name(f"bot.markers.{LANGUAGES[language].marker}:"))


def languages_for(files: Files, target: Target) -> list[str]:
    if target.gtest_case:
        return ["ctest"]
    if is_named(target.framework):
        language = framework_named(target.framework).language
        return [language.id if language else "other"]
    container, mark, name = without_case(target.test).partition("::")
    is_file = container.endswith(".py") or language_of(container) == "javascript"
    if target.file or (mark and (is_file or files.named(container))):
        return [language_of(target.file or container) or "other"]
    if mark and "/" in container and re.fullmatch(r"(?:Test|Fuzz|Example|Benchmark)\w*", name):
        shapes = ["go", "gtest"] if container[:1].isupper() else ["go"]
    else:
        shapes = [
            language
            for language in LANGUAGES
            if _may_be(language, files, without_case(target.test))
        ]
    return [language for language in shapes if files.with_tests(language)]


def _may_be(language: str, files: Files, test: str) -> bool:
    """Return whether the id could be that of a test in this language.

    This keeps a project's few scripts or crates from being read for each of its Python tests.
    """
    if language == "java" and re.search(r"::|[.#]", test):
        stems = {path.rpartition("/")[2].partition(".")[0] for path in files.with_tests(language)}
        is_alone = not any(map(files.with_tests, LANGUAGES.keys() - {language, "javascript"}))
        return is_alone or not stems.isdisjoint(re.split(r"::|[.$#]", test))
    folder = test.partition("::")[0].rpartition(".")[0].replace(".", "/")
    row = LANGUAGES[language]
    is_in_package = bool(row.manifest) and f"{folder}/{row.manifest}" in files.paths
    return is_in_package or bool(re.fullmatch(row.id_pattern, test, re.DOTALL))


def locate(files: Files, target: Target) -> Located:
    """Return the one test in the source that `target` names, or raise `CannotMark`."""
    if not target.test.strip() or len(target.test) > ID_LIMIT:
        raise BadInput(f"a test's id must have 1 to {ID_LIMIT} characters")
    languages = languages_for(files, target)
    found: list[Located] = []
    refusals = []
    for language in (language for language in languages if language != "other"):
        try:
            found += support_for(language).find(files, target)
        except CannotMark as refusal:
            if not found or refusal.reason is not Reason.TOO_MANY_FILES:
                refusals.append(refusal)
        # An id with a container that fits one language will not fit another by chance.
        if found and re.search(r"::|\.", without_case(target.test)):
            refusals.clear()
            break
    if len(found) > 1:
        ids = [located.test for located in found]
        places = [f"{located.test} ({located.path}:{located.line})" for located in found]
        raise ambiguous(target.test, ids if len(set(ids)) == len(ids) else places)
    if found and all(refusal.reason is Reason.GENERATED for refusal in refusals):
        return found[0]
    if refusals:
        raise refusals[0]
    if languages == ["other"] or _in_another_language(files, target, languages):
        *titles, last = (language.title for language in LANGUAGES.values())
        raise CannotMark(
            Reason.UNSUPPORTED_LANGUAGE,
            f"{target.test} is not a {', '.join(titles)} or {last} test, so edit its skip by hand",
        )
    raise CannotMark(Reason.NOT_FOUND, f"no test named {target.test} was found")


def _in_another_language(files: Files, target: Target, languages: list[str]) -> bool:
    from bot.markers import other_languages

    if is_named(target.framework) or target.file or ".py::" in target.test:
        return False
    return bool(
        other_languages.homes(files, target) or (not languages and files.with_tests("other"))
    )
