"""The App, its installations and deliveries, and who may do what."""

import time
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

from tests.standin import shapes
from tests.standin.access import LEVELS, can_see, is_installed
from tests.standin.routing import Reply, route
from tests.standin.rules import Refused, found


@route("GET", "/app", "jwt")
def app(call):
    """Dated by the story's clock. Other replies go by the real one, as tokens and limits do."""
    date = format_datetime(call.github.clock(), usegmt=True)
    return Reply(shapes.app(call.github), headers={"Date": date})


@route("GET", "/app/installations", "jwt")
def installations(call):
    everywhere = list(call.github.installations.values())
    return call.page(everywhere, lambda it: shapes.installation(call.github, it))


def installation_of(call):
    wanted = call.number("installation_id")
    return found(it for it in call.github.installations.values() if it.id == wanted)


@route("GET", "/app/installations/{installation_id}", "jwt")
def installation(call):
    return shapes.installation(call.github, installation_of(call))


@route("GET", "~/installation", "jwt")
def repository_installation(call):
    return shapes.installation(call.github, found([call.repo.installation]))


@route("POST", "/app/installations/{installation_id}/access_tokens", "jwt")
def access_token(call):
    github, it = call.github, installation_of(call)
    if it.suspended_at:
        raise Refused(403, "This installation has been suspended")
    permissions = {"metadata": "read"} | (call.json.get("permissions") or github.permissions)
    for name, level in permissions.items():
        if LEVELS.index(level) > LEVELS.index(github.permissions.get(name, None)):
            raise Refused(422, "The permissions requested are not granted to this installation.")
    ids = call.json.get("repository_ids")
    if set(ids or ()) - {repo.id for repo in it.repos}:
        raise Refused(422, "There is at least one repository that is not accessible.")
    expires = time.time() + 3600
    details = {"installation": it, "permissions": permissions, "repository_ids": ids}
    token = github.issue_token("ghs", github.bot, expires=expires, **details)
    expires_at = shapes.stamp(datetime.fromtimestamp(expires, UTC))
    return Reply({"token": token, "expires_at": expires_at, "permissions": permissions}, 201)


@route("GET", "/installation/repositories", "token")
def installed_repositories(call):
    if not call.token.installation:
        raise Refused(403, "You must authenticate with an installation access token")
    repos = [repo for repo in call.github.repos if is_installed(call.token, repo)]
    return call.page(repos, shapes.repository, "repositories")


@route("GET", "/app/hook/config", "jwt")
def hook_config(call):
    url = call.github.hook_url or ""
    return {"url": url, "content_type": "json", "secret": "********", "insecure_ssl": "0"}


def recent_deliveries(github):
    oldest = github.clock() - timedelta(days=7 if github.enterprise else 3)
    return [sent for sent in reversed(github.delivery_log) if sent.at >= oldest]


def sent_shape(sent):
    payload = sent.delivery.payload
    failure = (
        f"Invalid HTTP Response: {sent.status}" if sent.status else "failed to connect to host"
    )
    return {
        "id": sent.id,
        "guid": sent.delivery.guid,
        "delivered_at": shapes.stamp(sent.at),
        "redelivery": sent.redelivery,
        "duration": 0.1,
        "status": "OK" if 200 <= sent.status < 300 else failure,
        "status_code": sent.status,
        "event": sent.delivery.event,
        "action": sent.delivery.action,
        "installation_id": payload["installation"]["id"],
        "repository_id": payload.get("repository", {}).get("id"),
    }


@route("GET", "/app/hook/deliveries", "jwt")
def deliveries(call):
    codes = {"failure": range(400, 600), "success": range(200, 400), None: range(600)}
    log = [
        sent
        for sent in recent_deliveries(call.github)
        if sent.status in codes[call.query.get("status")]
        if sent.id <= float(call.query.get("cursor", "inf"))
    ]
    log = call.shorten(log) if call.shorten else log
    shown, rest = log[: call.page_size], log[call.page_size :]
    headers = {"Link": call.link("next", cursor=rest[0].id)} if rest else {}
    return Reply([sent_shape(sent) for sent in shown], headers=headers)


def sent_of(call):
    wanted = call.number("delivery_id")
    return found(sent for sent in recent_deliveries(call.github) if sent.id == wanted)


@route("GET", "/app/hook/deliveries/{delivery_id}", "jwt")
def delivery(call):
    sent = sent_of(call)
    return sent_shape(sent) | {
        "request": {"headers": sent.delivery.headers, "payload": sent.delivery.payload},
        "response": {"headers": {}, "payload": None},
    }


@route("POST", "/app/hook/deliveries/{delivery_id}/attempts", "jwt")
def redeliver(call):
    call.github.queue(sent_of(call).delivery)
    return Reply({}, 202)


@route("GET", "~", "metadata:read")
def repository(call):
    shape = shapes.repository(call.repo)
    if call.token and not call.token.installation:
        admin = call.repo.collaborators.get(call.user) == "admin"
        push = call.repo.may_write(call.user)
        shape["permissions"] = {"admin": admin, "push": push, "pull": True}
    return shape


@route("GET", "~/collaborators/{username}/permission", "metadata:read")
def permission(call):
    repo, login = call.repo, call.args["username"]
    roles = {name.lower(): role for name, role in repo.collaborators.items()}
    role = roles.get(login.lower(), "none" if repo.private else "read")
    return {
        "permission": {"maintain": "write", "triage": "read"}.get(role, role),
        "role_name": role,
        "user": shapes.user(call.github, login) | {"role_name": role},
    }


@route("GET", "/user", "token")
def user(call):
    if call.token.installation:
        raise Refused(403, "Resource not accessible by integration", blame=True)
    return {
        **shapes.user(call.github, call.user),
        **shapes.dates(call.github.started_at),
        **dict.fromkeys(["bio", "blog", "company", "email", "hireable", "location", "name"]),
        **dict.fromkeys(["followers", "following", "public_gists", "public_repos"], 0),
    }


@route("GET", "/user/repos", "token")
def own_repositories(call):
    repos = [repo for repo in call.github.repos if call.user in repo.collaborators]
    return call.page([repo for repo in repos if can_see(call.token, repo)], shapes.repository)


@route("GET", "/rate_limit", "nothing")
def rate_limit(call):
    if call.github.enterprise:
        raise Refused(404, "Rate limiting is not enabled.")
    rate = call.github.rate
    return {"resources": {"core": rate, "search": rate}, "rate": rate}
