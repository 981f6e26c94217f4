"""Render a digest's summary as GitHub Markdown or as a Slack message."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote

from bot.config.repository import Config
from bot.jobs.digest.summary import Summary
from bot.settings import Settings
from bot.store.health import Week
from bot.store.tables.repositories import Repository
from bot.templates import say
from bot.templates.markdown import Markdown, code

BARS = "▁▂▃▄▅▆▇█"


@dataclass(frozen=True, slots=True)
class DigestLinks:
    """Where a digest is from, and what it can link to."""

    name: str
    repo_url: str
    pages_url: str  # empty if the server has no public address
    config: Config


def links_for(settings: Settings, repository: Repository) -> DigestLinks:
    name, public = repository.full_name, (settings.public_url or "").rstrip("/")
    pages = f"{public}/r/{name}" if public else ""
    return DigestLinks(name, f"{settings.web_url}/{name}", pages, repository.config)


def digest_text(summary: Summary, place: DigestLinks, so_far: bool = False) -> Markdown:
    return say(
        "digest", "quiet" if summary.is_quiet else "weekly", s=summary, place=place, so_far=so_far
    )


def status_text(summary: Summary, place: DigestLinks, this_week: Week, setup: Markdown) -> Markdown:
    return say("digest", "status", s=summary, place=place, this_week=this_week, setup=setup)


def slack_text(summary: Summary, place: DigestLinks) -> str:
    return say(
        "digest",
        "slack",
        s=summary,
        place=place,
        sparkline=_sparkline(summary.weeks),
        code=_slack_code,
        link=_slack_link,
    )


def _sparkline(weeks: Sequence[Week]) -> str:
    shares = [week.share for week in weeks if week.share is not None]
    top = max(shares, default=0)
    if len(shares) < 2 or not top:
        return ""
    return "".join(BARS[round(share / top * (len(BARS) - 1))] for share in shares)


def _slack_code(value: str) -> Markdown:
    """Format `value` as inert code for Slack.

    Slack cannot escape a backtick, and sees mentions and URLs in code.
    """
    plain = code(value.replace("`", "'"), 100)
    inert = re.sub(r"@(?=\w)|:(?=//)", "\\g<0>\u2060", plain)
    return Markdown(inert.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;"))


def _slack_link(label: str, url: str) -> Markdown:
    """Format a Slack link.

    `label` is not escaped: pass only the bot's words or a repository's name.
    """
    return Markdown(f"<{quote(url, safe='%/:')}|{label}>")
