from gidgethub.sansio import Event

from bot.ci.actions.runs import RAN_NOTHING
from bot.jobs import catalog
from bot.queue.tasks import Task
from handlers.events.routing import router, task_for


@router.register("workflow_run", action="completed")
async def run_completed(event: Event, tasks: list[Task]) -> None:
    run = event.data["workflow_run"]
    run_id, cause = int(run["id"]), str(run.get("event") or "")
    if cause == "workflow_dispatch":
        tasks.append(task_for(event, catalog.watch_trials(run=run_id)))
    if run.get("conclusion") not in RAN_NOTHING:
        attempt = int(run.get("run_attempt") or 1)
        tasks.append(
            task_for(event, catalog.read_workflow_run(run=run_id, attempt=attempt, event=cause))
        )
