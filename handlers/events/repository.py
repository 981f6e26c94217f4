from gidgethub.sansio import Event

from bot.jobs import catalog
from bot.queue.tasks import Task
from handlers.events.routing import router, task_for


@router.register("repository")
async def repository_changed(event: Event, tasks: list[Task]) -> None:
    tasks.append(task_for(event, catalog.refresh()))


@router.register("push")
async def pushed(event: Event, tasks: list[Task]) -> None:
    if event.data["ref"] == f"refs/heads/{event.data['repository']['default_branch']}":
        tasks.append(task_for(event, catalog.refresh()))


@router.register("pull_request", action="closed")
async def pull_closed(event: Event, tasks: list[Task]) -> None:
    pull = event.data["pull_request"]
    if pull.get("merged"):
        tasks.append(task_for(event, catalog.trust_merged_pull(number=int(pull["number"]))))
