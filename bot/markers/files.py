"""Find and read a project's test files, within a limit: on the server each is a GitHub call."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence

from bot.markers.text import Text
from bot.markers.values import CannotMark, Reason, Source
from bot.model.frameworks import LANGUAGES

READ_LIMIT = 100

_OTHER_SUFFIXES = "c clj cs dart ex exs fs groovy hs jl lua m php pl r rb scala swift"
_LANGUAGES = {f".{suffix}": "other" for suffix in _OTHER_SUFFIXES.split()}
_LANGUAGES |= {
    suffix: language.id for language in LANGUAGES.values() for suffix in language.suffixes
}
_NOT_THE_PROJECT = re.compile(
    r"(?:^|/)(?:node_modules|site-packages|vendor|third_?party|3rdparty|\.tox|\.?venv)/"
)
_TESTS = re.compile(r"(?<![a-z])(?:unit|g)?(?:test|spec(?:s|\b))|Test|Spec\b|TEST")


def language_of(path: str) -> str | None:
    if posixpath.basename(path).lower() == "cmakelists.txt":
        return "ctest"
    return _LANGUAGES.get(posixpath.splitext(path)[1].lower())


def may_hold_tests(path: str) -> bool:
    """Return whether a file is worth reading for tests, judged by its path alone."""
    language = language_of(path)
    if language is None or _NOT_THE_PROJECT.search(path):
        return False
    if (row := LANGUAGES.get(language)) and row.test_files:
        return bool(re.search(row.test_files, path))
    if language == "javascript" and re.search(r"(?:^|/)e2e/|\.e2e\.", path):
        return True
    return bool(_TESTS.search(path))


def is_the_projects(path: str) -> bool:
    return not _NOT_THE_PROJECT.search(path)


def nearest_first(paths: Iterable[str], home: str) -> list[str]:
    def distance(path: str) -> tuple[int, int, str]:
        shared = posixpath.commonprefix([path.split("/")[:-1], home.split("/")[:-1]])
        return -len(shared), path.count("/"), path

    return sorted(paths, key=distance)


def likeliest_first(paths: Iterable[str], name: str) -> list[str]:
    """Sort paths so that those sharing the most words with `name` come first."""
    words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]{3,}", name)} - {"test"}
    return sorted(paths, key=lambda path: (-sum(word in path.lower() for word in words), path))


class Files:
    """Reads a source's files for one operation: each only once, and up to a limit."""

    def __init__(self, source: Source) -> None:
        self.paths = list(source.paths())
        self.limit: int = getattr(source, "read_limit", READ_LIMIT)
        self._source = source
        self._read: dict[str, bytes] = {}

    def read(self, path: str) -> bytes:
        if path not in self._read:
            if len(self._read) >= self.limit:
                raise self.too_many()
            self._read[path] = self._source.read(path)
        return self._read[path]

    def text(self, path: str) -> Text:
        return Text(path, self.read(path))

    @property
    def left(self) -> int:
        """Return how many more files may be read."""
        return self.limit - len(self._read)

    def too_many(self) -> CannotMark:
        return CannotMark(
            Reason.TOO_MANY_FILES,
            f"finding the test would take reading over {self.limit} files; name its file too",
        )

    def can_read(self, paths: Iterable[str]) -> bool:
        return len(self._read.keys() | paths) <= self.limit

    def with_tests(self, language: str) -> list[str]:
        return [p for p in self.paths if language_of(p) == language and may_hold_tests(p)]

    def mentions(self, path: str, word: str) -> bool:
        data = self.read(path)
        return any(word.encode(coding, "replace") in data for coding in ("utf-8", "utf-16-le"))

    def mentioning(self, paths: Sequence[str], word: str) -> Iterator[str]:
        """Yield the paths whose files contain `word`.

        Raises before the first read if they cannot all be read.
        """
        if not self.can_read(paths):
            raise self.too_many()
        return (path for path in paths if self.mentions(path, word))

    def above(self, path: str, *names: str) -> list[str]:
        """Return the files with these names in the folder of `path` or above, nearest first."""
        folders = path.split("/")[:-1]
        depths = range(len(folders), -1, -1)
        wanted = ("/".join([*folders[:depth], name]) for depth in depths for name in names)
        return [candidate for candidate in wanted if candidate in self.paths]

    def named(self, printed: str | None) -> list[str]:
        """Return the files that a path printed by a test runner may mean.

        It may be absolute, or relative to a sub-folder.
        """
        if not printed:
            return []
        printed = re.sub(r"^(?:\.\./)+", "", posixpath.normpath(printed.replace("\\", "/")))
        if printed in self.paths:
            return [printed]
        if longer := [path for path in self.paths if path.endswith("/" + printed)]:
            return [path for path in longer if not _NOT_THE_PROJECT.search(path)] or longer
        if not re.match(r"/|\w:/", printed):
            return []
        return sorted((p for p in self.paths if printed.endswith("/" + p)), key=len)[-1:]
