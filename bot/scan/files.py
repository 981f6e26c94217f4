"""Turn reports on disk into runs, keeping namesakes in different packages apart."""

import re
from collections.abc import Iterable, Iterator

from bot.model.results import Report
from bot.model.runs import Origin, Run
from bot.reports.paths import relative
from bot.triage.facts import to_run
from bot.triage.packages import Packages, with_namesakes


def to_runs(reports: Iterable[tuple[Origin, Report]]) -> Iterator[Run]:
    """With no repository to list, only the folders that logs name can show namesakes."""
    files, packages = set[str](), Packages(())
    for origin, report in reports:
        if new := set(_files_in(report)) - files:
            files |= new
            packages = Packages(with_namesakes(files))
        yield to_run(origin, packages.qualify(report, origin.job))


def _files_in(report: Report) -> Iterator[str]:
    """Yield its test files, as paths from the repository's root."""
    first = next(iter(report.invocations), "")
    for name, invocation in report.invocations.items():
        folder = relative(f"{invocation.folder}/")
        if invocation.folder and not re.match(r"/|\w:", folder):
            named = {r.file for r in report.results if (r.invocation or first) == name}
            yield from (folder + file for file in {*invocation.dots, *named} if file)
