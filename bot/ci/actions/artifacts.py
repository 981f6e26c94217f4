"""Pick the artifacts that may hold test reports, and work out which job uploaded each.

GitHub names neither the job nor the attempt of an artifact.
"""

import re
from collections.abc import Sequence
from datetime import timedelta

from bot.ci.actions.jobs import JobFindings
from bot.github.actions_values import Artifact

UNNAMED_LIMIT = 20 << 20  # for an artifact whose name does not speak of tests
_CLOCKS_DIFFER = timedelta(seconds=2)

_OF_TESTS = re.compile(r"test|junit|xunit|nunit|surefire|failsafe|trx|result")
_OF_RUNS = re.compile(r"report|\blogs?\b")
_OF_PRODUCTS = re.compile(
    r"\b(?:(?:cibw|wheel|whl|sdist|dist|binar(?:y|ie)|bin|installer|doc|site|page|image|sbom|sarif"
    r"|coverage|htmlcov|lcov|screenshot|video|dockerbuild|apk|exe|dmg|deb|rpm|jar|digest)s?)\b"
)
_SAYS_NOTHING = {"test", "tests", "result", "results", "report", "reports", "junit", "xml", "run"}


def may_hold_reports(name: str) -> bool:
    name = _plain(name)
    return _speaks_of_tests(name) or not _OF_PRODUCTS.search(name)


def worth_its_size(artifact: Artifact) -> bool:
    name = _plain(artifact.name)
    return artifact.size <= UNNAMED_LIMIT or _speaks_of_tests(name) or bool(_OF_RUNS.search(name))


def _plain(name: str) -> str:
    return name.lower().replace("_", "-").replace("latest", "")


def _speaks_of_tests(name: str) -> bool:
    return bool(_OF_TESTS.search(name))


def claimed_by(artifact: Artifact, jobs: Sequence[JobFindings]) -> JobFindings | None:
    """Return the job whose log gives the artifact's id, which also identifies the attempt."""
    claims = [
        found
        for found in jobs
        if found.facts and any(upload.id == artifact.id for upload in found.facts.uploads)
    ]
    return claims[0] if len(claims) == 1 else None


def likely_maker(artifact: Artifact, jobs: Sequence[JobFindings]) -> JobFindings | None:
    """Guess which job uploaded an artifact that no log claims by id. Return None if in doubt."""
    named = [
        found
        for found in jobs
        if found.facts and any(u.name == artifact.name and not u.id for u in found.facts.uploads)
    ]
    if named:  # before upload-artifact v4, several jobs could write to one artifact
        return named[0] if len(named) == 1 else None
    # A log that lists its uploads would have listed this one.
    possible = [f for f in jobs if not (f.facts and f.facts.uploads) and _running(f, artifact)]
    if len(possible) == 1:
        return possible[0]
    if by_name := _named_after(artifact, possible):
        return by_name
    testers = [found for found in possible if found.printed_tests or not found.facts]
    return testers[0] if len(testers) == 1 and testers[0].printed_tests else None


def _running(found: JobFindings, artifact: Artifact) -> bool:
    began, ended, made = found.job.started_at, found.job.completed_at, artifact.created_at
    return not (began and ended and made) or began <= made <= ended + _CLOCKS_DIFFER


def _named_after(artifact: Artifact, jobs: Sequence[JobFindings]) -> JobFindings | None:
    """Return the job whose name matches the artifact's better than every other job's."""
    wanted = _words(artifact.name)

    def beats(one: set[str], other: set[str]) -> bool:
        if one & wanted == other & wanted:  # `ubuntu` fits `ubuntu` better than `ubuntu-arm`
            return bool(one & wanted) and one < other
        return one & wanted > other & wanted

    names = {found: _words(found.job.name) for found in jobs}
    for found, words in names.items():
        if all(beats(words, others) for other, others in names.items() if other is not found):
            return found
    return None


def _words(name: str) -> set[str]:
    # A bare number may be the attempt or the job's index, which counts from 0.
    words = re.findall(r"(?<!\d)\d++(?:\.\d+)+|[a-z]+(?:\d++(?![\d.]))?", name.lower())
    return set(words) - _SAYS_NOTHING


def only_gathers(found: JobFindings, jobs: Sequence[JobFindings]) -> bool:
    """Return whether the job only uploads again what earlier jobs made."""
    if not found.facts or found.printed_tests:
        return False
    began = found.job.started_at
    follows_tests = any(
        (other.printed_tests or other.files)
        and began
        and other.job.completed_at
        and other.job.completed_at <= began
        for other in jobs
        if other is not found
    )
    return found.facts.merges_artifacts or (found.facts.downloads_artifacts and follows_tests)
