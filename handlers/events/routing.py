from typing import Any

from gidgethub.routing import Router
from gidgethub.sansio import Event

from bot.jobs.dispatch import task
from bot.queue.tasks import Task

router = Router()


def task_for(event: Event, job: str, repository: Any = None, /, **args: Any) -> Task:
    """A task for the event's repository, which the bot need not have heard of."""
    repository = repository or event.data["repository"]
    installation = (event.data.get("installation") or {}).get("id")
    seen_as = [str(repository["full_name"]), installation and int(installation)]
    return task(job, int(repository["id"]), seen_as=seen_as, **args)
