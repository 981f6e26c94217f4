"""An upload's files -> one redacted report."""

import io
import multiprocessing
import os
import threading
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

from bot.config.seeds import SeedPattern
from bot.errors import RetryLater
from bot.model.results import Report
from bot.reports.bundles import read_bundle
from bot.reports.limits import MAX_RESULTS
from bot.reports.merging import merge

SMALL = 128 * 1024  # bytes as sent: quicker to read than a process is to start

Files = Sequence[tuple[str, bytes]]


def read_files(files: Files, seeds: Sequence[SeedPattern]) -> tuple[Report | None, list[str], bool]:
    """The report, if any file is one; the problems; and whether every report could be read.

    A big upload gets a process, or it would slow the server.
    """
    if sum(len(data) for _, data in files) <= SMALL:
        return _read(files, seeds)
    spawn = multiprocessing.get_context("spawn")
    try:
        with ProcessPoolExecutor(1, spawn, initializer=_end_with_parent) as process:
            return process.submit(_read, files, seeds).result()
    except BrokenProcessPool:
        raise RetryLater("the process that read the files was killed") from None


def _read(files: Files, seeds: Sequence[SeedPattern]) -> tuple[Report | None, list[str], bool]:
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


def _end_with_parent() -> None:
    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
