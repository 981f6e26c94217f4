"""Webhook events -> tasks. A handler only chooses a job and picks its ids out of the payload.

Deliveries come late, twice and out of order, so jobs ask GitHub for the present state.
"""

from dataclasses import replace

from gidgethub.routing import Router
from gidgethub.sansio import Event

from bot.ci.actions.runs import RAN_NOTHING
from bot.errors import BadInput
from bot.github.values import Comment, Issue
from bot.jobs import catalog
from bot.jobs.commands.comment import STARTS_WITH_A_MENTION, answering
from bot.jobs.excuses.check import is_checked
from bot.jobs.skips.fix_checks import CLAIM
from bot.markers.files import may_hold_tests
from bot.queue.tasks import Task

router = Router()


async def tasks_for(event: Event) -> list[Task]:
    tasks: list[Task] = []
    try:
        await router.dispatch(event, tasks)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise BadInput(f"this is no {event.event} event: {type(error).__name__} {error}") from None
    # A name and not a position, because the router calls handlers in no fixed order.
    return [
        replace(
            task,
            id=task.id or f"{event.delivery_id}:{task.job}:{task.repository}",
            delivery=event.delivery_id,
        )
        for task in tasks
    ]


def task_for(event: Event, task: Task) -> Task:
    """The task, for the event's repository, which the bot need not have heard of."""
    repository = event.data["repository"]
    installation = (event.data.get("installation") or {}).get("id")
    seen_as = [str(repository["full_name"]), installation and int(installation)]
    return replace(task, repository=int(repository["id"]), args={"seen_as": seen_as, **task.args})


@router.register("workflow_run", action="completed")
async def run_completed(event: Event, tasks: list[Task]) -> None:
    run = event.data["workflow_run"]
    run_id, cause = int(run["id"]), str(run.get("event") or "")
    if cause == "workflow_dispatch":
        tasks.append(task_for(event, catalog.collect_trials(run=run_id)))
    if run.get("conclusion") not in RAN_NOTHING:
        attempt = int(run.get("run_attempt") or 1)
        tasks.append(
            task_for(event, catalog.read_workflow_run(run=run_id, attempt=attempt, event=cause))
        )


@router.register("workflow_run")
async def run_moved(event: Event, tasks: list[Task]) -> None:
    run = event.data["workflow_run"]
    default_branch = event.data["repository"].get("default_branch")
    is_news = event.data.get("action") != "in_progress" or (run.get("run_attempt") or 1) > 1
    if is_news and is_checked(run.get("event"), run.get("head_branch"), default_branch):
        tasks.append(task_for(event, catalog.update_check(head=str(run["head_sha"]))))


@router.register("check_run", action="rerequested")
@router.register("check_suite", action="rerequested")
async def rerun_pressed(event: Event, tasks: list[Task]) -> None:
    """GitHub sends these to an App with `checks: write` unasked, and only for its own checks."""
    head = str(event.data[event.event]["head_sha"])
    tasks.append(task_for(event, catalog.update_check(head=head, rerun=True)))


@router.register("status")
async def status_posted(event: Event, tasks: list[Task]) -> None:
    url = event.data.get("target_url") or ""
    # The job decides whether the server is listed. This only spares the queue other services.
    if event.data["state"] != "pending" and ("/job/" in url or "/blue/organizations/" in url):
        tasks.append(task_for(event, catalog.read_build(url=str(url), sha=str(event.data["sha"]))))


@router.register("issue_comment", action="created")
async def comment_created(event: Event, tasks: list[Task]) -> None:
    comment, issue = event.data["comment"], event.data["issue"]
    author, body = comment["user"] or {}, comment["body"] or ""
    if author.get("type") == "User" and STARTS_WITH_A_MENTION.search(body):
        said, where = Comment.from_json(comment), Issue.from_json(issue)
        if not (said.id and said.author and where.number):
            raise ValueError("it lacks an id, an author or an issue's number")
        tasks.append(task_for(event, answering(said, where)))


@router.register("issues", action="closed")
@router.register("issues", action="reopened")
@router.register("issues", action="deleted")
@router.register("issues", action="transferred")
async def issue_changed(event: Event, tasks: list[Task]) -> None:
    number = int(event.data["issue"]["number"])
    tasks.append(task_for(event, catalog.publish(changed_issue=number)))


@router.register("installation")
@router.register("installation_repositories")
@router.register("installation_target")
async def installation_changed(event: Event, tasks: list[Task]) -> None:
    data = event.data
    is_new = data.get("action") == "created"
    added = [
        int(repository["id"])
        for repository in data.get("repositories" if is_new else "repositories_added") or ()
    ]
    tasks.append(
        catalog.update_installations(installation=int(data["installation"]["id"]), added=added)
    )


@router.register("repository")
async def repository_changed(event: Event, tasks: list[Task]) -> None:
    tasks.append(task_for(event, catalog.update_source(changed=True)))


@router.register("push")
async def pushed(event: Event, tasks: list[Task]) -> None:
    if event.data["ref"] == f"refs/heads/{event.data['repository']['default_branch']}":
        commits = event.data.get("commits") or ()
        added, modified = (
            [path for commit in commits for path in commit.get(how) or ()]
            for how in ("added", "modified")
        )
        task = catalog.update_source(
            changed=True,
            files_moved=any(map(may_hold_tests, added)),
            ci_changed=any(path.startswith(".github/") for path in added + modified),
        )
        tasks.append(task_for(event, task))


@router.register("pull_request")
async def pull_changed(event: Event, tasks: list[Task]) -> None:
    pull, action = event.data["pull_request"], event.data.get("action")
    number = int(pull["number"])
    if (
        action in ("opened", "reopened", "synchronize")
        or (action == "closed" and pull.get("merged"))
        or (action == "edited" and CLAIM.search(f"{pull.get('title')}\n{pull.get('body')}"))
    ):
        tasks.append(task_for(event, catalog.update_pull(number=number, changed=True)))
    if action in ("closed", "reopened") and pull["head"]["ref"].startswith("flakybot/"):
        reopened = number if action == "reopened" else None
        tasks.append(task_for(event, catalog.update_source(changed=True, reopened=reopened)))
