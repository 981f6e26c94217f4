"""Who is calling, which repository they mean, and whether they may."""

import re
import time

import jwt

from tests.standin.routing import REPO
from tests.standin.rules import Refused, found, not_found

LEVELS = [None, "read", "write"]


def credential(request):
    return request.headers.get("Authorization", "").partition(" ")[2]


def check_jwt(github, request):
    try:
        claims = jwt.decode(
            request.headers.get("Authorization", "").removeprefix("Bearer "),
            jwt.Key.load(github.key.public_key(), "RS256"),
            ["RS256"],
            options={"require": ["exp", "iat", "iss"], "verify_iss": False},
        )
    except jwt.InvalidTokenError:
        raise Refused(401, "A JSON web token could not be decoded") from None
    if claims["exp"] > time.time() + 600:
        raise Refused(401, "'Expiration time' claim ('exp') is too far in the future")
    if str(claims["iss"]) not in (str(github.app_id), github.client_id):
        raise Refused(404, "Integration not found")


def check_token(github, request):
    token = github.tokens.get(credential(request))
    if not token or token.expires < time.time():
        raise Refused(401, "Bad credentials" if credential(request) else "Requires authentication")
    if token.installation and token.installation.suspended_at:
        raise Refused(403, "This installation has been suspended")
    return token


def by_name(github, path):
    """`/repositories/ID/...` is another way to write `/repos/OWNER/NAME/...`."""
    if not (match := re.match(r"/repositories/(\d+)", path)):
        return path
    repo = found(repo for repo in github.repos if repo.id == int(match[1]))
    return f"/repos/{repo.full_name}{path[match.end() :]}"


def is_installed(token, repo):
    ids = token.repository_ids
    return repo in token.installation.repos and (ids is None or repo.id in ids)


def can_see(token, repo):
    if not repo.private:
        return True
    if token and token.installation:
        return is_installed(token, repo)
    return bool(token) and token.login in repo.collaborators


def find_repo(call, jwt_only):
    github, request = call.github, call.request
    name = f"{call.args['owner']}/{call.args['repo']}".lower()
    repos = [repo for repo in github.repos if jwt_only or can_see(call.token, repo)]
    for repo in repos:
        if repo.full_name.lower() == name:
            return repo
    repo = found(repo for repo in repos if name in map(str.lower, repo.old_names))
    path = re.sub("^/repos/[^/]+/[^/]+", f"/repositories/{repo.id}", request.path)
    query = request.headers.get("X-Query")
    raise moved(request, github.api_url + path + (f"?{query}" if query else ""))


def moved(request, url):
    status = 301 if request.method == "GET" else 307
    return Refused(status, "Moved Permanently", headers={"Location": url})


def check_permission(call, needs):
    names, _, level = needs.partition(":")
    token, repo = call.token, call.repo
    if token and token.installation:
        accepted = "; ".join(f"{name}={level}" for name in names.split("|"))
        held = max(LEVELS.index(token.permissions.get(name)) for name in names.split("|"))
        lacking = held < LEVELS.index(level)
        if lacking or (level == "write" and not is_installed(token, repo)):
            headers = {"X-Accepted-GitHub-Permissions": accepted}
            message = "Resource not accessible by integration"
            raise Refused(403, message, headers=headers, blame=lacking)
    elif level == "write" and not repo.may_write(call.user):
        raise not_found()
    if level == "write" and repo.archived:
        raise Refused(403, "Repository was archived so is read-only.")


def admit(call, route):
    github, request, needs = call.github, call.request, route.needs
    if needs == "jwt":
        check_jwt(github, request)
    elif needs not in ("web", "nothing") and (credential(request) or not needs.endswith(":read")):
        call.token = check_token(github, request)
    if route.template.startswith(REPO):
        call.repo = find_repo(call, needs == "jwt")
    if ":" in needs:
        check_permission(call, needs)
