"""Tell apart tests that have the same id in two packages, each run from its own folder.

Such an id is prefixed with its package's folder. Every other id stays as the runner wrote it.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from bot.model.names import key_of
from bot.model.results import Invocation, Report, Result

MOST_PATHS = 5000
_SOURCE_ROOT = re.compile(r"(?:^|/)src/\w+/(?:java|kotlin|scala|groovy)$")
_BY_CLASS = (".py", ".java", ".kt", ".scala", ".groovy")  # an id leaves these endings out


def with_namesakes(paths: Iterable[str]) -> list[str]:
    """Return the test files that have the same file name as another."""
    every = sorted(set(paths))
    names = Counter(path.rpartition("/")[2] for path in every)
    return [path for path in every if names[path.rpartition("/")[2]] > 1][:MOST_PATHS]


class Packages:
    def __init__(self, paths: Iterable[str]) -> None:
        self._paths = paths

    @cached_property
    def _files(self) -> dict[str, dict[str, str]]:
        """Map each dotted name that several files could have to those files, by package."""
        files: dict[str, dict[str, str]] = defaultdict(dict)
        for path in self._paths:
            parts = path.split("/")
            parts[-1] = parts[-1].rpartition(".")[0] if path.endswith(_BY_CLASS) else parts[-1]
            for at in range(len(parts)):
                folder = _SOURCE_ROOT.sub("", "/".join(parts[:at]))
                files[".".join(parts[at:])][folder] = path
        return {name: homes for name, homes in files.items() if len(homes) > 1}

    def homes_of(self, key: str) -> dict[str, str]:
        """Return the files that a key may refer to, by package. Empty unless there are several."""
        ends = [found.start() for found in re.finditer(r"\.|\Z", key)][::-1]
        return next((self._files[key[:end]] for end in ends if key[:end] in self._files), {})

    def qualify(self, report: Report, job: str) -> Report:
        if not self._files:
            return report
        chosen: dict[tuple[str, str], tuple[str | None, str | None]] = {}

        def place(container: str, start: str) -> tuple[str | None, str | None]:
            if (container, start) not in chosen:
                homes = self.homes_of(key_of(f"{container}::x"))
                invocation = report.invocations.get(start, Invocation())
                package = _package(homes, invocation.folder, (start, job)) if homes else ""
                chosen[container, start] = package, homes.get(package or "")
            return chosen[container, start]

        def placed(result: Result) -> Result:
            package, file = place(result.test.partition("::")[0], result.invocation or first)
            if package == "":
                return result
            test = _prefixed(package, result.test)
            return replace(result, test=test, package=package, file=file or result.file)

        first = next(iter(report.invocations), "")
        results = list(map(placed, report.results))
        pairs = zip(report.results, results, strict=True)
        died_in = next((new.test for old, new in pairs if old.test == report.died_in), None)
        invocations = {
            name: replace(
                invocation,
                dots={_prefixed(place(f, name)[0], f): d for f, d in invocation.dots.items()},
            )
            for name, invocation in report.invocations.items()
        }
        dotted = [file for invocation in invocations.values() for file in invocation.dots]
        unnamed_in = tuple(dict.fromkeys(dotted)) if dotted and report.unnamed_in else ()
        return replace(
            report,
            results=results,
            died_in=died_in or report.died_in,
            invocations=invocations,
            unnamed_in=unnamed_in or report.unnamed_in,
        )


def within(package: str | None, name: str) -> str:
    """Return an id or path without its package's prefix."""
    return name[len(package) + 1 :] if package else name


def _prefixed(package: str | None, name: str) -> str:
    if not package:
        return name
    container = name.partition("::")[0]
    is_path = "/" in container or re.search(r"\.(?:py|[cm]?[jt]sx?)$", container)
    return f"{package}/{name}" if is_path else f"{package.replace('/', '.')}.{name}"


def _package(homes: Iterable[str], folder: str, names: Iterable[str]) -> str | None:
    """Pick the package by the runner's folder, or else by the step's, report's or job's name."""
    packages = sorted(homes, key=len, reverse=True)
    folder = "/" + folder.replace("\\", "/").removeprefix("./").strip("/")
    if inside := next(
        (package for package in packages if package and folder.endswith(f"/{package}")), None
    ):
        return inside
    words = {package: set(_words(package)) for package in packages}
    common = set.intersection(*words.values())
    for name in (folder.rpartition("/")[2], *names):
        said = set(_words(name))
        scores = sorted(
            (len((own - common) & said), -len(own), package) for package, own in words.items()
        )
        best, next_best = scores[-1], scores[-2]
        is_whole = set(_words(best[2].rpartition("/")[2])) - common <= said
        if best[0] and best[:2] > next_best[:2] and (is_whole or best[0] > next_best[0]):
            return best[2]
    return "" if "" in packages else None


def _words(name: str) -> list[str]:
    return [
        word for word in re.findall(r"[a-z0-9]+", name.lower()) if word not in ("test", "tests")
    ]
