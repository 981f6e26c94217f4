from gidgethub.sansio import Event

from bot.jobs import catalog
from bot.jobs.skips.fix_checks import CLAIM
from bot.queue.tasks import Task
from handlers.events.routing import router, task_for


@router.register("push")
async def source_changed(event: Event, tasks: list[Task]) -> None:
    if event.data["ref"] == f"refs/heads/{event.data['repository']['default_branch']}":
        tasks.append(task_for(event, catalog.sync_skips()))


@router.register("pull_request", action="closed")
@router.register("pull_request", action="reopened")
async def proposal_answered(event: Event, tasks: list[Task]) -> None:
    pull = event.data["pull_request"]
    if pull["head"]["ref"].startswith("flakybot/"):
        reopened = int(pull["number"]) if event.data["action"] == "reopened" else None
        tasks.append(task_for(event, catalog.sync_skips(reopened=reopened)))


@router.register("pull_request", action="opened")
@router.register("pull_request", action="edited")
@router.register("pull_request", action="reopened")
@router.register("pull_request", action="synchronize")
async def fix_offered(event: Event, tasks: list[Task]) -> None:
    pull = event.data["pull_request"]
    if CLAIM.search(f"{pull.get('title')}\n{pull.get('body')}"):
        tasks.append(task_for(event, catalog.check_fix(number=int(pull["number"]))))
