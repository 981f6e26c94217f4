"""Pull requests."""

from tests.standin import git_shapes, shapes
from tests.standin.access import check_permission
from tests.standin.api.issues import edit, in_state, ordered
from tests.standin.routing import Reply, route
from tests.standin.rules import Refused, found

PULL = "~/pulls/{pull_number}"
READ, WRITE = "pull_requests:read", "pull_requests:write"


def pull_of(call):
    return found(pull for pull in call.repo.pulls if pull.number == call.number("pull_number"))


@route("GET", "~/pulls", READ)
def pulls(call):
    head = call.query.get("head", "")
    matching = [
        pull
        for pull in in_state(call, call.repo.pulls)
        # Without its owner, the filter is ignored. It misses a fork that was renamed.
        if ":" not in head or head == f"{pull.head_repo.owner}:{pull.branch}"
        if ":" not in head or pull.head_repo is call.repo or not pull.head_repo.old_names
        if call.query.get("base", pull.base) == pull.base
    ]
    direction = "desc" if call.query.get("sort", "created") == "created" else "asc"
    return call.page(ordered(call, matching, direction), shapes.listed_pull)


@route("POST", "~/pulls", WRITE)
def create_pull(call):
    new = call.json
    if call.token.is_workflow and not call.repo.actions_may_open_pulls:
        raise Refused(403, "GitHub Actions is not permitted to create or approve pull requests.")
    pull = call.repo.open_pull(
        title=new["title"],
        body=new.get("body"),
        branch=new["head"].removeprefix(f"{call.repo.owner}:"),
        base=new["base"],
        draft=new.get("draft", False),
        by=call.user,
    )
    return Reply(shapes.pull(pull), 201)


@route("GET", PULL, READ)
def pull(call):
    return shapes.pull(pull_of(call))


@route("PATCH", PULL, WRITE)
def edit_pull(call):
    pull = pull_of(call)
    edit(pull, call.json, call.user)
    return shapes.pull(pull)


@route("GET", f"{PULL}/files", READ)
def files(call):
    return call.page(git_shapes.changed_files(call.repo, pull_of(call).changes), dict, most=3000)


@route("GET", f"{PULL}/commits", READ)
def commits(call):
    return call.page(pull_of(call).commits, lambda it: git_shapes.commit(call.repo, it), most=250)


@route("POST", f"{PULL}/requested_reviewers", WRITE)
def request_reviews(call):
    pull, people = pull_of(call), call.json.get("reviewers", [])
    if pull.author in people:
        raise Refused(422, "Review cannot be requested from pull request author.")
    if not call.repo.collaborators.keys() >= set(people):
        raise Refused(422, "Reviews may only be requested from collaborators.")
    if call.json.get("team_reviewers") and "members" not in (
        call.token.permissions or call.github.permissions
    ):
        raise Refused(422, "Could not resolve to a node with the global id of the team.")
    pull.reviewers = sorted({*pull.reviewers, *people})
    pull.team_reviewers = sorted({*pull.team_reviewers, *call.json.get("team_reviewers", [])})
    for login in people:
        reviewer = shapes.user(call.github, login)
        pull.announce("review_requested", call.user, requested_reviewer=reviewer)
    return Reply(shapes.listed_pull(pull), 201)


@route("PUT", f"{PULL}/merge", READ)
def merge(call):
    check_permission(call, "contents:write")
    pull = pull_of(call)
    if call.json.get("sha", pull.head) != pull.head:
        raise Refused(409, "Head branch was modified. Review and try the merge again.")
    sha = pull.merge(squash=call.json.get("merge_method") == "squash", by=call.user)
    return {"sha": sha, "merged": True, "message": "Pull Request successfully merged"}
