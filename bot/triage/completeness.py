"""Check whether a red run ran every test that it should have.

An early stop hides later failures.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice
from posixpath import dirname, splitext
from typing import Protocol

from bot.model.edits import SuiteEdits
from bot.model.frameworks import framework_named
from bot.model.results import Ending
from bot.model.runs import Run
from bot.triage.dots import Dots, dotted
from bot.triage.history import History
from bot.triage.index import after, before
from bot.triage.records import Record

RECENT = 20  # whole runs, which show the tests and counts that come and go
MOST_LOOKED_AT = 2000  # runs of a setting, in search of whole ones


class Edited(Protocol):
    def own(self, commit: str) -> SuiteEdits:
        """Return what a branch does to its target's tests; on the default one, since `commit`."""

    def since(self, commit: str) -> SuiteEdits:
        """Return how the tests that were run differ from those at another commit."""


@dataclass(frozen=True)
class Doubt:
    """Why a run is not shown to be complete, or to have failed only in its tests."""

    reason: str  # a word that templates/check.md explains
    details: tuple[str, ...] = ()  # the tests, files or steps that have no result


def doubt_about(history: History, record: Record, edited: Edited) -> Doubt | None:
    """Return what is missing from a red run, or None if it is shown to be complete."""
    run = record.run
    if run.stopped_early:
        return Doubt("stopped")
    if not (wholes := _whole_runs(history, record)):
        return Doubt("no-base")
    base = wholes[0]
    if not run.ran_to_end and (reason := _why_unproven(run, base.run)):
        return Doubt(reason)
    missing = _missing_tests(record, wholes)
    if not (record.shard and run.ran_to_end):  # tests move between shards
        files, shortfall = _missing_files(run, base.run), _shortfall(run, wholes)
        if missing or files or shortfall > 0:
            edits = edited.since(base.origin.commit)
            # A marker explains a missing test only if the runner did skip one more.
            skips = max(run.skips - base.run.skips, 0)
            names = _not_removed(missing, run.ran - base.run.ran, edits)
            skipped = set(edits.skipped)
            if len(names) > skips or any(skipped.isdisjoint(_endings(test)) for test in names):
                return Doubt("missing", tuple(names))
            if files := [file for file in files if not _is_among(file, edits.emptied)]:
                return Doubt("missing", tuple(files))
            # How many cases a removed test had is not known.
            if not missing and shortfall > len(edits.removed) + min(len(skipped), skips):
                return Doubt("fewer")
    if not missing and set() < set(run.invocations) < set(base.run.invocations):
        return Doubt("missing", tuple(sorted(set(base.run.invocations) - set(run.invocations))))
    return (
        None if run.ran_to_end else _doubt_about_new_tests(record, edited.own(base.origin.commit))
    )


def _whole_runs(history: History, record: Record) -> list[Record]:
    """Return runs of its job that ran everything: the one to compare with, then earlier ones."""
    index, origin = history.index, record.origin
    default, proposed = index.default[record.setting], index.proposed[record.setting]
    target = [r for r in proposed if r.origin.branch == origin.target] if origin.target else []
    # A job may run only for pull requests.
    for line in (target, default, proposed):
        nearest = [*islice(before(line, record), MOST_LOOKED_AT)]
        nearest = nearest or [*islice(after(line, record), RECENT)][::-1]
        if wholes := _whole(r for r in nearest if r.trusted and r.shard == record.shard):
            wanted = {origin.base, origin.commit}
            start = next((n for n, r in enumerate(wholes) if r.origin.commit in wanted), 0)
            return wholes[start : start + RECENT]
    return []


def _whole(latest_first: Iterable[Record]) -> list[Record]:
    """Keep the green runs, and the red ones that ran as many tests as the green one before."""
    wholes, size = [], None
    for record in reversed(list(latest_first)):
        run = record.run
        if run.ending is not Ending.FINISHED or run.trouble or run.stopped_early:
            continue
        executed = run.executed or len(run.ran) + run.unnamed_passes
        if all(failure.recovered for failure in run.failures):
            if not executed or record.origin.red:
                continue
            size = executed
        if size and executed >= size:
            wholes.append(record)
    return wholes[::-1]


def _why_unproven(run: Run, base: Run) -> str:
    """Return why reports of this kind cannot show that nothing else went wrong."""
    for failure in run.failures:
        framework = framework_named(failure.framework)
        if framework.xml_hides_errors:
            return "needs-log"
        is_lumped = framework.counts_tasks or failure.group in base.unnamed_in
        if is_lumped and failure.test not in base.ran:
            return "unnamed"
    return ""


def _missing_tests(record: Record, wholes: Sequence[Record]) -> list[str]:
    run = record.run
    missing = wholes[0].run.ran - run.ran
    for shard in record.beside if missing else ():
        missing -= shard.run.ran
    if run.unnamed_passes > wholes[0].run.unnamed_passes:  # a test may now be only counted
        dots = Dots.of(run)
        missing = frozenset(test for test in missing if dots.files and not dots.file_of(test))
    if run.skips or run.ran_to_end:  # a test may skip itself, as when a service is away
        return sorted(test for test in missing if not _dip([test in r.run.ran for r in wholes]))
    return sorted(missing)


def _missing_files(run: Run, base: Run) -> list[str]:
    """Return the files, classes or packages whose passes the base only counts, and this lacks."""
    lacking = set(base.unnamed_in) - {*run.unnamed_in, *(failure.group for failure in run.failures)}
    named = "\n".join(f".{test}." for test in run.ran) if lacking else ""
    return sorted(file for file in lacking if dotted(file) not in named)


def _shortfall(run: Run, wholes: Sequence[Record]) -> int:
    """Return how many more tests the base ran, leaving out those that both runs name."""
    runs = [run, *(record.run for record in wholes)]
    # Runs from before an upgrade did not count their cases.
    is_counted = run.executed and runs[1].executed
    counts = [other.executed if is_counted else Dots.of(other).executed for other in runs]
    if not (run.unnamed_passes or runs[1].unnamed_passes):
        counts = [count - len(other.ran) for count, other in zip(counts, runs, strict=True)]
    # A pass is dropped where the test failed in another of the job's invocations.
    dropped = len(run.failures) * max(len(run.invocations) - 1, 0)
    return counts[1] - counts[0] - dropped - _dip(counts[1:])


def _dip(counts: Sequence[int]) -> int:
    """Return the most by which a count fell and rose again."""
    earlier, later = accumulate(counts, max), [*accumulate(counts[::-1], max)][::-1]
    return max(min(a, b) - count for a, b, count in zip(earlier, later, counts, strict=True))


def _not_removed(missing: Collection[str], new: Collection[str], edits: SuiteEdits) -> list[str]:
    """Return the missing tests that the change did not remove, leaving out moved ones too.

    A test whose class, block or file was renamed has a new key with the same ending.
    """
    moved = set(edits.kept).intersection(ending for test in new for ending in _endings(test))
    gone = moved.union(edits.removed)
    modules = {dotted(form) for path in edits.emptied for form in (path, splitext(path)[0])}
    return [
        test
        for test in missing
        if gone.isdisjoint(_endings(test))
        and not any(_shares_module(f".{test}", module) for module in modules)
    ]


def _doubt_about_new_tests(record: Record, edits: SuiteEdits) -> Doubt | None:
    """Return a doubt if an added test has no result in this run.

    The base knows nothing of a new test, so without the runner's word it must show up here.
    """
    if not edits.is_complete:
        return Doubt("unread-change")
    run = record.run
    languages = {framework_named(failure.framework).language for failure in run.failures}
    suffixes = tuple(suffix for language in languages if language for suffix in language.suffixes)
    added = {path: names for path, names in edits.added.items() if path.endswith(suffixes)}
    if not added:
        return None
    ran = (test for shard in (record, *record.beside) for test in shard.run.ran)
    endings, counted = {end for test in ran for end in _endings(test)}, Dots.of(run).files
    lacking = [
        f"{path}::{name}"
        for path, names in added.items()
        if not any(_is_among(file, [path]) for file in counted)
        for name in names
        if name not in endings
    ]
    return Doubt("missing-new", tuple(lacking)) if lacking else None


def _endings(test: str) -> list[str]:
    """Return all that may be the test's own name: its key from each dot or space on."""
    return [test, *(test[n + 1 :] for n, mark in enumerate(test) if mark in ". ")]


def _shares_module(test: str, module: str) -> bool:
    """Return whether a key starts with a file's dotted path, as seen from any folder."""
    starts = [n for n, mark in enumerate(module) if mark == "."]
    return any(test.startswith(module[n:]) for n in starts[: max(len(starts) - 2, 1)])


def _is_among(counted: str, paths: Iterable[str]) -> bool:
    """Return whether a file, class or Go package that a log counts is one of these paths."""
    name = dotted(counted.partition("$")[0])
    return any(
        name.endswith(dotted(dirname(path)))
        if path.endswith(".go")
        else dotted(path).endswith(name) or dotted(splitext(path)[0]).endswith(name)
        for path in paths
    )
