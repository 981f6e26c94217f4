"""Build `flakybot init`'s report of which CI jobs it copied or skipped, and what it dropped."""

from collections import defaultdict
from collections.abc import Iterator

from bot.init.ci_jobs import CopiedCi, CopiedJob
from bot.init.job_copy import JobCopy
from bot.init.steps import Remarks


def account_of(ci: CopiedCi, has_command: bool) -> Iterator[str]:
    """Yield lines to print. Those with CHECK need a person's hand."""
    needed: dict[str, JobCopy] = {}
    for job in ci.jobs:
        yield from ("", f"Copied {job.copy.source}{_legs(job)}.")
        *others, _ = job.copy.with_needed().values()
        needed |= {other.source: other for other in others}
        if others:
            yield f"  It first runs {', '.join(other.source for other in others)}."
        unhooked = [found.command for found in job.runners if not found.is_hooked]
        if unhooked and not has_command:
            yield f"  A test of `{unhooked[0][:80]}` can be rerun only through rerun.command."
        yield from _remarks(job.copy.remarks)
    for source, copy in needed.items():
        yield from ("", f"Copied {source}, for its outputs or artifacts.")
        yield from _remarks(copy.remarks)
    reasons = defaultdict(list)
    for skipped in ci.skipped:
        if skipped.needs_a_hand:
            yield from ("", f"Not copied: {skipped.source}", f"  CHECK: {skipped.why}.")
        elif skipped.source not in needed:
            reasons[skipped.why].append(skipped.source)
    for why, sources in reasons.items():
        yield from ("", f"Not copied, since {why}:", *(f"  {source}" for source in sources))
    if reasons:
        yield from ("", "If one of those runs tests: flakybot init --update --job 'FILE: JOB'")


def _legs(job: CopiedJob) -> str:
    if job.legs is None:
        return ", whose matrix each rerun works out"
    count = len({str(values) for values in job.legs.values()})
    return f", a matrix of {count}" if count > 1 else ""


def _remarks(remarks: Remarks) -> Iterator[str]:
    yield from (f"  {note}." for note in remarks.notes)
    yield from (f"  Left out {what}." for what in dict.fromkeys(remarks.left_out))
    yield from (f"  CHECK: {what}." for what in dict.fromkeys(remarks.to_check))
