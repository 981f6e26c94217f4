"""Send the weekly digest to a Slack-compatible webhook.

A webhook cannot be asked whether a message arrived, so one is sent again only when it surely did
not. The address is a secret, and errors quote it: none of their text is logged or raised.
"""

import logging
from datetime import date, timedelta

import requests
from requests.exceptions import InvalidSchema, InvalidURL, MissingSchema
from sqlmodel import col, select
from urllib3.exceptions import ConnectTimeoutError, LocationValueError

from bot.jobs.context import Bot
from bot.jobs.snapshot import Snapshot
from bot.settings import Settings
from bot.store.tables.health import SentDigest
from bot.store.tables.repositories import Repository

log = logging.getLogger(__name__)

TIMEOUT = 10
TRY_FOR = timedelta(days=2)


def webhook_of(settings: Settings, full_name: str) -> str:
    """Return the most specific webhook for a repository.

    An empty entry exempts it from a wider one.
    """
    hooks = {name.lower(): hook for name, hook in settings.slack_webhooks.items()}
    name = full_name.lower()
    found = (hooks[key] for key in (name, f"{name.partition('/')[0]}/*", "*") if key in hooks)
    return next((hook.get_secret_value().strip() for hook in found), "")


def unsent_digest(snapshot: Snapshot) -> date | None:
    """Return the week of the digest that has yet to go to the webhook."""
    repository, config = snapshot.repository, snapshot.config
    if not webhook_of(snapshot.settings, repository.full_name):
        return None
    query = select(col(SentDigest.week)).filter_by(repository_id=repository.id)
    query = query.where(SentDigest.for_slack != "", col(SentDigest.at) > snapshot.now - TRY_FOR)
    return (
        snapshot.session.exec(query).first()
        if config.digest.enabled and not config.dry_run
        else None
    )


def send_to_slack(bot: Bot, repository: Repository) -> None:
    with bot.db.read() as session:
        week = unsent_digest(Snapshot(session, repository, bot.now(), bot.settings))
    if week is None:
        return
    url, key = webhook_of(bot.settings, repository.full_name), (repository.id, week)
    with bot.change(repository) as (session, _):
        row = session.get_one(SentDigest, key)
        text, row.for_slack = row.for_slack, ""
    if not text:
        return  # another worker has it
    trouble, try_again = _post(url, text)
    if trouble:
        then = "it will be tried again" if try_again else "it will not be sent again"
        log.warning("The digest's webhook for %s %s; %s", repository.full_name, trouble, then)
    if try_again:
        with bot.change(repository) as (session, _):
            session.get_one(SentDigest, key).for_slack = text


def _post(url: str, text: str) -> tuple[str, bool]:
    """Send `text`. Returns what went wrong, if anything, and whether it surely did not arrive."""
    message = {"text": text, "unfurl_links": False, "unfurl_media": False}
    try:
        with requests.post(
            url, json=message, timeout=TIMEOUT, allow_redirects=False, stream=True
        ) as response:
            status = response.status_code
    except (InvalidSchema, InvalidURL, MissingSchema, LocationValueError):
        return "is not an http or https address (see FLAKYBOT_SLACK_WEBHOOKS)", True
    except (OSError, ValueError) as error:
        # ConnectTimeoutError also covers a refused connection and an unknown host.
        if any(
            isinstance(getattr(cause, "reason", None), ConnectTimeoutError) for cause in error.args
        ):
            return "could not be reached", True
        return f"gave no answer ({type(error).__name__})", False
    if 300 <= status < 400:
        return f"answered {status}, and redirects are not followed", False
    return ("" if status < 300 else f"answered {status}"), 400 <= status < 500
