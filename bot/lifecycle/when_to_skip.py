"""When the bot proposes a skip unasked. bot/jobs/skips/ then opens the pull request."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from bot.config.repository import Config
from bot.lifecycle.evidence import matches
from bot.model.runs import Trust
from bot.model.verdicts import Role, Sighting


def may_skip(test: str, config: Config) -> bool:
    """Whether the config lets the bot propose a skip unasked."""
    allowed = config.disable.auto and config.max_disabled > 0
    return allowed and not matches(test, config.never_disable)


def skip_is_due(test: str, flakes: Sequence[Sighting], config: Config, now: datetime) -> bool:
    """Whether enough recent runs flaked. Forks, reruns and a process dying in it do not count."""
    start = now - timedelta(days=config.disable.within_days)
    runs = {
        sighting.origin.identity
        for sighting in flakes
        if sighting.origin.finished_at >= start
        and sighting.origin.trust != Trust.FORK
        and sighting.role != Role.RERUN
        and not sighting.failure.died
    }
    return may_skip(test, config) and len(runs) >= config.disable.after_flakes
