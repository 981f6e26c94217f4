"""When the bot proposes a skip unasked. bot/jobs/skips/ then opens the pull request."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from bot.config.repository import Config
from bot.lifecycle.evidence import matches
from bot.model.runs import Trust
from bot.model.verdicts import Role, Sighting
from bot.triage.branches import bears_on_default


def may_skip(test: str, config: Config) -> bool:
    """Whether the config lets the bot propose a skip unasked."""
    allowed = config.disable.auto and config.max_disabled > 0
    return allowed and not matches(test, config.never_disable)


def skip_is_due(test: str, flakes: Sequence[Sighting], config: Config, now: datetime) -> bool:
    """Whether enough recent runs flaked in a way that a skip on the default branch would cure."""
    start = now - timedelta(days=config.disable.within_days)
    runs = {
        sighting.origin.identity
        for sighting in flakes
        if sighting.origin.finished_at >= start
        and sighting.origin.trust != Trust.FORK
        and sighting.role != Role.RERUN
        and not sighting.failure.died
        and _turned_red(sighting)
        and bears_on_default(sighting.origin, config.triage)
    }
    return may_skip(test, config) and len(runs) >= config.disable.after_flakes


def why_harmless(flakes: Sequence[Sighting], config: Config) -> str:
    """`absorbed` or `release`, where none of its flakes in CI would count toward a skip."""
    in_ci = [sighting for sighting in flakes if sighting.role != Role.RERUN]
    if in_ci and not any(bears_on_default(one.origin, config.triage) for one in in_ci):
        return "release"
    return "absorbed" if in_ci and not any(map(_turned_red, in_ci)) else ""


def _turned_red(sighting: Sighting) -> bool:
    return sighting.origin.can_block and not sighting.failure.recovered
