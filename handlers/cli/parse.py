"""`flakybot parse`"""

import json
import sys
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.errors import BadInput
from bot.model.results import Ending, Outcome, Report, Result, Seed
from bot.reports.bundles import read_bundle
from bot.reports.merging import merge
from bot.reports.reproduce import reproduce

if TYPE_CHECKING:
    from bot.config.seeds import SeedPattern

SHOWN = 50


def command(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...",
            help="A report, a log or an archive of them; - for standard input. "
            "Several are read as one job.",
        ),
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print every result as JSON.")] = False,
) -> None:
    """Show what the bot reads in a report or log."""
    patterns = _seed_patterns(Path.cwd())
    report = merge([report for file in files for report in _read(file, patterns)])
    if as_json:
        print(json.dumps(_as_json(report)))
    else:
        print("\n".join(_in_words(report)))


def _seed_patterns(folder: Path) -> "Sequence[SeedPattern]":
    # The config's libraries take longer to import than a small report takes to read.
    if not any(any(parent.glob(".github/flakybot.y*ml")) for parent in (folder, *folder.parents)):
        return ()
    from bot.config.reading import local_config

    return local_config(folder).seeds


def _read(file: Path, patterns: "Sequence[SeedPattern]") -> list[Report]:
    try:
        with sys.stdin.buffer if str(file) == "-" else file.open("rb") as stream:
            bundle = read_bundle(stream, str(file), seed_patterns=patterns)
    except OSError as error:
        raise BadInput(f"{file}: {error.strerror}") from None
    if not bundle.reports:
        raise BadInput(bundle.problems[0] if bundle.problems else f"{file}: it holds no report")
    bundle.reports[0][1].warnings += bundle.problems
    return [report for _, report in bundle.reports]


def _as_json(report: Report) -> dict[str, object]:
    fields = {name: getattr(report, name) for name in Report.__slots__}
    return fields | {
        "seeds": [asdict(seed) for seed in report.seeds],
        "invocations": {name: asdict(one) for name, one in report.invocations.items()},
        "results": [
            {name: getattr(result, name) for name in Result.__slots__}
            | {"seeds": [asdict(seed) for seed in result.seeds]}
            | {"reproduce": _command(result, report)}
            for result in report.results
        ],
    }


def _command(result: Result, report: Report) -> str | None:
    if result.outcome is not Outcome.FAILED:
        return None
    died = result.test == report.died_in
    return reproduce(result.test, result.framework, result.file, result.seeds, died=died)


def _in_words(report: Report) -> Iterator[str]:
    failures = {r.test: r for r in report.results if r.outcome is Outcome.FAILED}
    passes = {r.test for r in report.results if r.outcome is Outcome.PASSED and r.test in failures}
    for result in list(failures.values())[:SHOWN]:
        yield f"{'FLAKY' if result.test in passes else 'FAILED'} {result.test} ({result.kind})"
        if result.message:
            yield textwrap.indent(result.message, "    ")
        if result.seeds:
            yield f"    Seeds: {_seeds(result.seeds)}"
        if again := _command(result, report):
            yield f"    Reproduce: {again}"
        yield ""
    if len(failures) > SHOWN:
        yield f"... and {len(failures) - SHOWN} more; --json lists them all.\n"
    others = Counter(r.outcome for r in report.results if r.test not in failures)
    counts = {
        "failed": len(failures) - len(passes),
        "flaky": len(passes),
        "passed": others[Outcome.PASSED] + report.unnamed_passes,
        "skipped": others[Outcome.SKIPPED] + report.unnamed_skips,
    }
    totals = ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)
    yield f"Read as {report.format}: {totals or 'no tests'}"
    if report.ending is not Ending.FINISHED:
        yield f"Ending: {report.ending}" + (f", in {report.died_in}" if report.died_in else "")
    if report.trouble:
        yield f"Trouble ({report.trouble_kind}):\n{textwrap.indent(report.trouble, '    ')}"
    if report.seeds:
        yield f"Seeds of the run: {_seeds(report.seeds)}"
    for warning in report.warnings:
        yield f"Warning: {warning}"


def _seeds(seeds: Sequence[Seed]) -> str:
    return " ".join(f"{seed.name}={seed.value}" for seed in seeds)
