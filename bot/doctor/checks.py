"""Define the result of a `flakybot doctor` check, and turn a check's exception into one."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum

from bot.errors import RetryLater
from bot.github.errors import RateLimited
from bot.jobs.survey.gaps import words_for
from bot.logs import cause
from bot.model.survey import Gap


class Severity(StrEnum):
    OK = "ok"
    WARNING = "warning"  # it works, but less well than it could
    PROBLEM = "problem"


@dataclass(frozen=True, slots=True)
class Check:
    name: str  # scripts read it from --json, so never rename one
    status: Severity
    message: str
    mend: str = ""


def ok(name: str, message: str) -> Check:
    return Check(name, Severity.OK, message)


def warning(name: str, message: str, mend: str) -> Check:
    return Check(name, Severity.WARNING, message, mend)


def problem(name: str, message: str, mend: str) -> Check:
    return Check(name, Severity.PROBLEM, message, mend)


def of_gap(name: str, gap: Gap, status: Severity = Severity.PROBLEM) -> Check:
    words = words_for(gap)
    return Check(name, status, words["problem"], words["mend"])


def guarded(name: str, checks: Iterable[Check], mend: str) -> Iterator[Check]:
    """Yield `checks`, turning any exception into a problem, so that later checks still run."""
    try:
        yield from checks
    except RateLimited as limit:
        yield problem(name, cause(limit), f"Try again in {limit.seconds / 60 + 1:.0f} minutes.")
    except RetryLater as error:
        yield problem(name, cause(error), "Check FLAKYBOT_GITHUB_API_URL and the network.")
    except Exception as error:
        yield problem(name, cause(error), mend)
