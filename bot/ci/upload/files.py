"""Parse an upload's files, in the sandbox, into one redacted report."""

import io
from collections.abc import Sequence
from typing import TYPE_CHECKING

from bot.ci.sandbox import Stopped, run_limited
from bot.model.results import Report
from bot.reports.bundles import read_bundle
from bot.reports.limits import MAX_RESULTS
from bot.reports.merging import merge

if TYPE_CHECKING:  # the sandbox would import pydantic for it
    from bot.config.seeds import SeedPattern

Files = Sequence[tuple[str, bytes]]
Seeds = Sequence["SeedPattern"]


def read_files(files: Files, seeds: Seeds) -> tuple[Report | None, list[str], bool]:
    """Return the merged report or None, the problems, and whether every report could be read."""
    try:
        return run_limited(_read, files, seeds)
    except Stopped as error:
        names = ", ".join(name for name, _ in files[:3]) + ", ..." * (len(files) > 3)
        return None, [f"the upload of {names} could not be read: {error}"], False


def _read(files: Files, seeds: Seeds) -> tuple[Report | None, list[str], bool]:
    reports, problems, results, is_whole = [], [], 0, True
    for name, data in files:
        bundle = read_bundle(io.BytesIO(data), name, seed_patterns=seeds)
        results += sum(len(report.results) for _, report in bundle.reports)
        if results > MAX_RESULTS:
            problems.append(f"{name} and the files after it are past {MAX_RESULTS:,} results")
            is_whole = False
            break
        reports += [report for _, report in bundle.reports]
        problems += bundle.problems
        is_whole &= not bundle.problems
        problems += [f"{path}: {text}" for path, one in bundle.reports for text in one.warnings]
        if not bundle.reports and not bundle.problems:
            problems.append(f"{name} is not a test report or log that flakybot can read")
    return merge(reports) if reports else None, problems, is_whole
