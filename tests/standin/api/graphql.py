"""The few GraphQL operations that have no REST form, told apart by the field that they ask for."""

import re

from tests.standin import shapes
from tests.standin.access import can_see, check_permission, check_token
from tests.standin.git import FOLDER, git
from tests.standin.routing import route
from tests.standin.rules import Refused, found


@route("POST", "/graphql", "web")
@route("POST", "/api/graphql", "web")
def graphql(call):
    if call.request.path.startswith("/api") != call.github.enterprise:
        raise Refused(404, "GraphQL is not served at that address", blame=True)
    call.token = check_token(call.github, call.request)
    if "viewer {" in call.json["query"]:
        return {"data": {"viewer": {"login": call.user}}}
    asked = [answer for field, answer in FIELDS.items() if f"{field}(" in call.json["query"]]
    try:
        return {"data": asked[0](call, call.json["variables"])}
    except Refused as refusal:
        kind = {403: "FORBIDDEN", 404: "NOT_FOUND"}.get(refusal.status, "UNPROCESSABLE")
        return {"data": None, "errors": [{"type": kind, "message": refusal.body["message"]}]}


def visible(call):
    return [repo for repo in call.github.repos if can_see(call.token, repo)]


def repo_of(call, variables, needs):
    name = f"{variables['owner']}/{variables['name']}"
    call.repo = found(repo for repo in visible(call) if name in (repo.full_name, *repo.old_names))
    check_permission(call, needs)
    return call.repo


def auto_merge(call, variables):
    given, pulls = variables["input"], (pull for repo in visible(call) for pull in repo.pulls)
    pull = found(it for it in pulls if shapes.ids(it)["node_id"] == given["pullRequestId"])
    call.repo = pull.repo
    check_permission(call, "contents:write")
    if not pull.repo.allow_auto_merge:
        raise Refused(422, "Pull request Auto merge is not allowed for this repository")
    if pull.merge_state == "clean":
        raise Refused(422, "Pull request Pull request is in clean status")
    if pull.state != "open" or given.get("expectedHeadOid", pull.head) != pull.head:
        raise Refused(422, "Pull request is closed, or its head has moved")
    pull.auto_merge = given.get("mergeMethod", "MERGE").lower()
    return {"enablePullRequestAutoMerge": {"clientMutationId": None}}


def blame(call, variables):
    repo = repo_of(call, variables, "contents:read")
    if not (sha := repo.resolve(variables["ref"])):
        return {"repository": {"object": None}}
    command = ("blame", "--porcelain", sha, "--", variables["path"])
    output = git(*command, cwd=repo.git.folder, check=False).stdout.decode(errors="replace")
    ranges = [
        {
            "startingLine": int(first),
            "endingLine": int(first) + int(count) - 1,
            "commit": {"oid": oid, "committedDate": shapes.stamp(repo.git.commits[oid].date)},
        }
        for oid, first, count in re.findall(r"(?m)^([0-9a-f]{40}) \d+ (\d+) (\d+)$", output)
    ]
    return {"repository": {"object": {"blame": {"ranges": ranges}}}}


def closer(call, variables):
    issues = repo_of(call, variables, "issues:read").issues
    issue = found(it for it in issues if it.number == variables["number"])
    nodes = []
    if any(event.kind == "closed" for event in issue.events):
        by_pull = issue.closing_pull and {"mergeCommit": {"oid": issue.closing_pull.merge_commit}}
        nodes = [{"closer": by_pull or (issue.closing_commit and {"oid": issue.closing_commit})}]
    return {"repository": {"issue": {"timelineItems": {"nodes": nodes}}}}


def folders(call, variables):
    """A mode is a number here, and text in the REST API."""
    trees = repo_of(call, variables, "contents:read").git.trees

    def entry(name, mode, sha):
        kind = "tree" if mode == FOLDER else "blob"
        return {"name": name, "mode": int(mode, 8), "type": kind, "oid": sha}

    asked = re.findall(r"(\w+): object\(oid: \$(\w+)\)", call.json["query"])
    listed = {alias: trees[variables[name]].items() for alias, name in asked}
    return {
        "repository": {
            alias: {"entries": [entry(name, *rest) for name, rest in entries]}
            for alias, entries in listed.items()
        }
    }


FIELDS = {
    "enablePullRequestAutoMerge": auto_merge,
    "blame": blame,
    "timelineItems": closer,
    ": object": folders,
}
