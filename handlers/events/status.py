from gidgethub.sansio import Event

from bot.jobs import catalog
from bot.queue.tasks import Task
from handlers.events.routing import router, task_for


@router.register("status")
async def status_posted(event: Event, tasks: list[Task]) -> None:
    url = event.data.get("target_url") or ""
    # The job decides whether the server is listed. This only spares the queue other services.
    if event.data["state"] != "pending" and ("/job/" in url or "/blue/organizations/" in url):
        tasks.append(task_for(event, catalog.read_build(url=str(url), sha=str(event.data["sha"]))))
