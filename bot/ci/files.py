"""Load CI runs from local files: reports and logs, or a runs.jsonl that lists them."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from bot.ci.upload.fields import read_claim
from bot.config.seeds import SeedPattern
from bot.errors import BadInput
from bot.model.results import Report
from bot.model.runs import Origin, Trust
from bot.reports.bundles import read_bundle
from bot.reports.merging import merge

Warn = Callable[[str], None]
Runs = Iterator[tuple[Origin, Report]]

_USUAL_DEFAULTS = ("main", "master", "trunk", "develop")


def runs_in(
    paths: Sequence[Path], patterns: Sequence[SeedPattern], default_branch: str | None, warn: Warn
) -> Runs:
    if missing := [path for path in paths if not path.exists()]:
        raise BadInput(f"{missing[0]} does not exist")
    paths = [path / "runs.jsonl" if (path / "runs.jsonl").is_file() else path for path in paths]
    lists = [path for path in paths if path.suffix.lower() == ".jsonl" and _lists_runs(path)]
    if lists and len(paths) > 1:
        raise BadInput(f"{lists[0]} is a whole history, so give it alone")
    return (
        _listed(lists[0], patterns, default_branch, warn)
        if lists
        else _loose(paths, patterns, warn)
    )


def _lists_runs(path: Path) -> bool:
    """Return whether a .jsonl file lists runs, as opposed to holding `go test -json` output."""
    with path.open("rb") as stream:
        return b'"Action"' not in stream.read(4096)


def _reports_in(path: Path, patterns: Sequence[SeedPattern], warn: Warn) -> list[Report]:
    try:
        with path.open("rb") as stream:
            bundle = read_bundle(stream, str(path), seed_patterns=patterns)
    except OSError as error:
        warn(f"{path}: {error.strerror}")
        return []
    for problem in bundle.problems:
        warn(problem)
    return [report for _, report in bundle.reports]


def _loose(paths: Sequence[Path], patterns: Sequence[SeedPattern], warn: Warn) -> Runs:
    """Yield a run for each file, treating each as one more attempt at the same code."""
    files = [f for p in paths for f in (sorted(p.rglob("*")) if p.is_dir() else [p]) if f.is_file()]
    start, found = datetime.now(UTC), 0
    for file in files:
        if reports := _reports_in(file, patterns, warn):
            found += 1
            when = start + timedelta(milliseconds=found)
            origin = Origin(
                provider="files", run="1", attempt=found, job="local", commit="", finished_at=when
            )
            yield origin, merge(reports)
        elif file in paths:
            warn(f"{file}: no test results in it")
    if not found:
        raise BadInput(f"no test report or log in {', '.join(map(str, paths))}")


def _listed(
    path: Path, patterns: Sequence[SeedPattern], default_branch: str | None, warn: Warn
) -> Runs:
    data = path.read_bytes()
    lines = data.decode(json.detect_encoding(data), errors="replace").split("\n")
    entries = []
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                entries.append(_entry(json.loads(line)))
            except (ValueError, RecursionError) as error:
                raise BadInput(f"{path}, line {number}: not JSON: {error}") from None
            except BadInput as error:
                raise BadInput(f"{path}, line {number}: {error}") from None
    if not entries:
        raise BadInput(f"{path} lists no runs")
    origins = _on_branches([origin for origin, _ in entries], default_branch, warn)
    # Runs with equal results may list the same files, which are then read once.
    uses, kept = Counter(files for _, files in entries), dict[tuple[str, ...], Report | None]()
    for origin, (_, files) in zip(origins, entries, strict=True):
        if files not in kept:
            reports = [r for file in files for r in _reports_in(path.parent / file, patterns, warn)]
            kept[files] = merge(reports) if reports else None
        uses[files] -= 1
        if report := kept[files] if uses[files] else kept.pop(files):
            yield origin, report


def _on_branches(origins: Sequence[Origin], default: str | None, warn: Warn) -> Iterator[Origin]:
    """Fill in each push's branch and trust level.

    A push with no branch gets the one that its run or commit has elsewhere, or the default.
    """
    pushes = [origin for origin in origins if origin.trust == Trust.DEFAULT]
    named = [origin for origin in pushes if origin.branch]
    branches = [origin.branch for origin in named]
    usual = [branch for branch in _USUAL_DEFAULTS if branch in branches]
    default = default or next(iter(usual + branches), "")
    by_run, by_commit = {o.run: o.branch for o in named}, {o.commit: o.branch for o in named}
    if named and len(named) < len(pushes):
        warn(
            f"{len(pushes) - len(named):,} of {len(origins):,} lines have no branch: each is given"
            f" that of another line with its run or commit, or else {default}"
        )
    for origin in origins:
        if origin.trust == Trust.DEFAULT:
            branch = (
                origin.branch or by_run.get(origin.run) or by_commit.get(origin.commit, default)
            )
            trust = Trust.DEFAULT if branch == default else Trust.BRANCH
            origin = replace(origin, branch=branch, trust=trust)
        yield origin


def _entry(fields: object) -> tuple[Origin, tuple[str, ...]]:
    if not isinstance(fields, dict):
        raise BadInput("each line must be a JSON object")
    files, env = fields.get("files"), fields.get("env") or {}
    if not isinstance(files, list) or not all(isinstance(file, str) for file in files):
        raise BadInput("files must be a list of paths")
    pairs = [f"{k}={v}" for k, v in env.items()] if isinstance(env, dict) else env
    if not isinstance(pairs, list):
        raise BadInput("env must be an object of names and values")
    texts = {name: str(value) for name, value in fields.items() if value is not None}
    claim = read_claim(texts | {"commit": "0" * 7}, [str(pair) for pair in pairs])
    if claim.finished_at is None or not texts.get("commit"):
        raise BadInput(f"missing: {'commit' if claim.finished_at else 'finished_at'}")
    proposed = Trust.BRANCH if claim.pull_request else Trust.DEFAULT
    origin = Origin(
        provider="upload",
        run=claim.run,
        attempt=claim.attempt,
        job=claim.job,
        shard=claim.shard,
        commit=texts["commit"],  # offline it only has to tell one commit from another
        head=claim.head,
        branch=claim.branch,
        pull_request=claim.pull_request,
        trust=Trust.FORK if claim.fork else proposed,
        author=texts.get("author", ""),
        runner=claim.runner,
        env=claim.env,
        finished_at=claim.finished_at,
        url=claim.build_url,
    )
    return origin, tuple(files)
