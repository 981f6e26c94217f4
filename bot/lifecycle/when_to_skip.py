"""Decide when the bot proposes a skip unasked. bot/jobs/skips/ then opens the pull request."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import TypeVar

from bot.config.repository import Config
from bot.lifecycle.evidence import matches
from bot.model.runs import Failure, Origin, Trust
from bot.model.standing import Standing
from bot.model.verdicts import Role, Sighting
from bot.triage.branches import bears_on_default
from bot.triage.history import History
from bot.triage.index import first_since

Flake = TypeVar("Flake", bound=Hashable)  # the tests of one issue, which one pull request skips

_NOTABLE_SHARE = 0.1  # of the red runs that flakes cause


def may_skip(test: str, config: Config) -> bool:
    """Whether the config lets the bot propose a skip unasked."""
    allowed = config.disable.auto and config.max_disabled > 0
    return allowed and not matches(test, config.never_disable)


def waits_for_fix(standing: Standing, config: Config, now: datetime) -> bool:
    """Return whether a proven fix takes the place of the test's skip, as it does for a while."""
    offer, wait = standing.offer, timedelta(days=config.fix.wait_days)
    return config.fix.auto and offer is not None and now - offer.since < wait


def skip_is_due(test: str, flakes: Sequence[Sighting], config: Config, now: datetime) -> bool:
    """Return whether enough recent runs flaked in a way that a skip would cure."""
    runs = {
        flake.origin.identity
        for flake in flakes
        if flake.role != Role.RERUN and _skip_would_cure(flake.origin, flake.failure, config, now)
    }
    return may_skip(test, config) and len(runs) >= config.disable.after_flakes


def red_runs_caused(history: History, key: str, config: Config, now: datetime) -> float:
    """Count the recent runs that a skip would have saved. Tests that fail together share one."""
    failing = history.index.accused[key]
    recent = failing[first_since(failing, now - timedelta(days=config.disable.within_days + 1)) :]
    return sum(
        1 / len(record.accused)
        for record in recent
        for failure in record.failures[key][:1]
        if _skip_would_cure(record.origin, failure, config, now)
        and not history.causes.explains(failure)
    )


def worth_a_skip(
    due: Collection[Flake], caused: Mapping[Flake, float], is_busy: bool
) -> list[Flake]:
    """Return the due skips to propose now, those that save the most red runs first.

    `caused` has the red runs of every flake that could be skipped. A skip that saves a small share
    of them waits until it is the best one left, and maintainers are not busy with another.
    """
    enough = _NOTABLE_SHARE * sum(caused.values())
    if not is_busy:
        enough = min(enough, max(caused.values(), default=0))
    worth = [flake for flake in due if caused[flake] >= enough]
    return sorted(worth, key=lambda flake: -caused[flake])


def _skip_would_cure(origin: Origin, failure: Failure, config: Config, now: datetime) -> bool:
    return (
        origin.finished_at >= now - timedelta(days=config.disable.within_days)
        and origin.trust != Trust.FORK
        and not failure.died
        and _turned_red(origin, failure)
        and bears_on_default(origin, config.triage)
    )


def why_harmless(flakes: Sequence[Sighting], config: Config) -> str:
    """Return `absorbed` if no flake turned CI red, `release` if all were on release branches."""
    in_ci = [sighting for sighting in flakes if sighting.role != Role.RERUN]
    if in_ci and not any(bears_on_default(flake.origin, config.triage) for flake in in_ci):
        return "release"
    is_harmful = any(_turned_red(flake.origin, flake.failure) for flake in in_ci)
    return "absorbed" if in_ci and not is_harmful else ""


def _turned_red(origin: Origin, failure: Failure) -> bool:
    return origin.can_block and not failure.recovered
