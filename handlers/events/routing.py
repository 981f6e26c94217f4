from dataclasses import replace

from gidgethub.routing import Router
from gidgethub.sansio import Event

from bot.queue.tasks import Task

router = Router()


def task_for(event: Event, task: Task) -> Task:
    """The task, for the event's repository, which the bot need not have heard of."""
    repository = event.data["repository"]
    installation = (event.data.get("installation") or {}).get("id")
    seen_as = [str(repository["full_name"]), installation and int(installation)]
    return replace(task, repository=int(repository["id"]), args={"seen_as": seen_as, **task.args})
