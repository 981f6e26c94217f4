"""Check the GitHub App's permissions, events, webhook and deliveries."""

from collections.abc import Iterator

from bot.doctor.checks import Check, ok, problem, warning
from bot.github.app import GitHubApp
from bot.github.app_values import Delivery, Identity
from bot.jobs.survey.gaps import missing_events, missing_permissions
from bot.settings import Settings
from bot.templates.words import count

DELIVERIES = 300
_REFUSED = {
    0: "Check that the server is running, and that GitHub can reach it.",
    401: "Make FLAKYBOT_WEBHOOK_SECRET the same as the secret in the App's settings.",
    404: "Make the App's webhook address end in /webhook, and have the proxy pass it on.",
    413: "Let the proxy pass bodies of 25 MB.",
    503: "Check FLAKYBOT_WEBHOOK_SECRET and the database; the server's log says which.",
}


def check_grants(app: Identity) -> Iterator[Check]:
    for name, lacking in (
        ("permissions", missing_permissions(app.permissions)),
        ("events", missing_events(app.events)),
    ):
        if lacking:
            mend = 'Add them under "Permissions and events" in the App\'s settings.'
            yield problem(name, f"The App lacks these {name}: {', '.join(lacking)}.", mend)
        else:
            yield ok(name, f"The App has all the {name} that it needs.")


def check_webhook(settings: Settings, github: GitHubApp) -> Iterator[Check]:
    hook, found = github.hook_config(), []
    wanted = f"{settings.public_url.rstrip('/')}/webhook" if settings.public_url else ""
    there = "in the App's settings"
    if not hook.url or (wanted and hook.url != wanted):
        address = wanted or "this server's public address, followed by /webhook"
        message = f"GitHub delivers to {hook.url or 'no address'}."
        mend = f"Set the webhook's address {there} to {address}."
        # A relay in between is unusual, but works; the deliveries tell whether it does.
        found.append((warning if hook.url else problem)("webhook", message, mend))
    if not settings.webhook_secret:
        mend = f"Set it to the webhook's secret {there}."
        found.append(problem("webhook", "FLAKYBOT_WEBHOOK_SECRET is not set.", mend))
    if not hook.has_secret:
        mend = f"Put the value of FLAKYBOT_WEBHOOK_SECRET {there}."
        found.append(problem("webhook", "GitHub signs no delivery: the App has no secret.", mend))
    if hook.insecure_ssl:
        message = "GitHub does not check the server's certificate."
        found.append(warning("webhook", message, f"Enable SSL verification {there}."))
    yield from found or [ok("webhook", f"GitHub delivers to {hook.url}.")]


def check_deliveries(github: GitHubApp) -> Iterator[Check]:
    attempts = github.deliveries(limit=DELIVERIES)
    if not attempts:
        mend = "Check that the webhook is active in the App's settings, then push a commit."
        yield warning("deliveries", "GitHub has sent nothing in the last days.", mend)
        return
    arrived = {one.guid for one in attempts if one.succeeded}
    events = {one.guid for one in attempts}
    lost = [one for one in attempts if one.guid not in arrived]
    if not lost:
        yield ok("deliveries", f"The last {count(len(events), 'delivery', 'deliveries')} arrived.")
        return
    message = f"{len(events - arrived)} of the last {len(events)} failed, {_last(lost[0])}."
    if attempts[0].succeeded:
        mend = (
            'The latest one arrived. Redeliver the others under "Advanced" in the App\'s settings.'
        )
        yield warning("deliveries", message, mend)
    else:
        mend = _REFUSED.get(lost[0].status_code, "Look in the logs of the proxy and the server.")
        yield problem("deliveries", message, mend)


def _last(delivery: Delivery) -> str:
    return f"the last at {delivery.delivered_at:%Y-%m-%d %H:%M} UTC: {delivery.status}"
