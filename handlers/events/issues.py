from gidgethub.sansio import Event

from bot.jobs import catalog
from bot.queue.tasks import Task
from handlers.events.routing import router, task_for


@router.register("issues", action="closed")
@router.register("issues", action="reopened")
@router.register("issues", action="deleted")
@router.register("issues", action="transferred")
async def issue_changed(event: Event, tasks: list[Task]) -> None:
    tasks.append(task_for(event, catalog.follow_issue(number=int(event.data["issue"]["number"]))))
