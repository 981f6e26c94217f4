from gidgethub.sansio import Event

from bot.jobs import catalog
from bot.queue.tasks import Task
from handlers.events.routing import router


@router.register("installation")
@router.register("installation_repositories")
@router.register("installation_target")
async def installation_changed(event: Event, tasks: list[Task]) -> None:
    data = event.data
    is_new = data.get("action") == "created"
    added = [
        int(one["id"]) for one in data.get("repositories" if is_new else "repositories_added") or ()
    ]
    tasks.append(
        catalog.follow_installation(installation=int(data["installation"]["id"]), added=added)
    )
