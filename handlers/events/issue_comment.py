import re

from gidgethub.sansio import Event

from bot.jobs import catalog
from bot.queue.tasks import Task
from handlers.events.routing import router, task_for

# The job knows the App's name and reads the Markdown. This only spares the queue ordinary talk.
STARTS_WITH_A_MENTION = re.compile(r"^[^\w@\n]{0,20}(?:\d+[.)] +)?@\w", re.MULTILINE)


@router.register("issue_comment", action="created")
async def comment_created(event: Event, tasks: list[Task]) -> None:
    comment, issue = event.data["comment"], event.data["issue"]
    author, body = comment["user"] or {}, comment["body"] or ""
    if author.get("type") == "User" and STARTS_WITH_A_MENTION.search(body):
        # The text goes along: by the time that the job could ask for it, it may have been edited.
        said = {
            "id": int(comment["id"]),
            "body": str(body),
            "author": str(author["login"]),
            "at": str(comment["created_at"]),
            "number": int(issue["number"]),
            "on_pull": issue.get("pull_request") is not None,
        }
        tasks.append(task_for(event, catalog.answer_comment(comment=said)))
