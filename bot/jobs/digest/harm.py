"""Compute the failures and time that flaky tests cost one CI run. See docs/digest.md."""

from collections import Counter
from collections.abc import Callable, Sequence

from bot.ci.providers import PROVIDERS
from bot.config.digest import Digest
from bot.model.runs import Run
from bot.store.health import day_of
from bot.store.totals import Count, Share
from bot.triage.pulls import is_unexplained
from bot.triage.records import Record

Flaked = Callable[[str, Record], bool]
LONGEST_JOB = 24 * 3600  # an uploaded report can claim any time


def ran_tests(run: Run) -> bool:
    return bool(run.ran or run.unnamed_passes or run.failures)


def count_of(jobs: Sequence[Record], flaked: Flaked, config: Digest) -> Count | None:
    """Return the harm to one CI attempt.

    None if it ran no tests, or was cancelled before it failed.
    """
    red = [job for job in jobs if _is_red(job)]
    stopped = [job for job in jobs if job.origin.cancelled]
    if not any(ran_tests(job.run) for job in jobs) or (stopped and not red):
        return None
    failures = Counter(test for job in jobs for test in job.accused if flaked(test, job))
    culprits = {job: _culprits(job, flaked) for job in red}
    lost: dict[str, int] = {}
    if red and all(culprits.values()):
        provider = PROVIDERS.get(jobs[0].origin.provider)
        wasted = jobs if provider and not provider.retries_single_jobs else red + stopped
        lost = _time_lost(wasted, culprits)
    return Count(
        day=day_of(config, max(job.origin.finished_at for job in jobs)),
        pull_request=max(job.origin.pull_request or 0 for job in jobs) or None,
        red=bool(red),
        flaked=bool(lost),
        seconds=sum(lost.values()),
        shares={
            test: Share(count, test in lost, lost.get(test, 0)) for test, count in failures.items()
        },
    )


def _is_red(job: Record) -> bool:
    if job.origin.cancelled or job.origin.optional:
        return False
    if job.origin.red is not None:
        return job.origin.red
    failed = any(not failure.recovered for failure in job.run.failures)
    return failed or is_unexplained(job, tests_failed=False)


def _culprits(job: Record, flaked: Flaked) -> list[str]:
    """Return the flaky tests that made a job red. Empty if it would have failed without them."""
    failed = {failure.test for failure in job.run.failures if not failure.recovered}
    heads = {job.spread.blamed_on.get(test, test) for test in failed}
    if is_unexplained(job, bool(failed)):
        return []
    explained = heads <= job.accused and all(flaked(test, job) for test in heads)
    return sorted(heads) if explained else []


def _time_lost(wasted: Sequence[Record], culprits: dict[Record, list[str]]) -> dict[str, int]:
    """Split the wasted jobs' time among the flaky tests, in whole seconds that add up."""
    everyone = sorted({test for tests in culprits.values() for test in tests})
    lost = dict.fromkeys(everyone, 0)
    for job in wasted:
        tests = culprits.get(job, everyone)
        each, left = divmod(round(min(job.origin.seconds, LONGEST_JOB)), len(tests))
        for place, test in enumerate(tests):
            lost[test] += each + (place < left)
    return lost
