"""The pass over one pull request, which goes by its present state whatever the event was."""

from dataclasses import replace
from functools import cache, partial

from bot.github.errors import Gone, NotFound
from bot.github.values import Pull
from bot.jobs import catalog
from bot.jobs.context import Bot
from bot.jobs.excuses.edits import note_edits
from bot.jobs.pull_comments import comment_on_pull
from bot.jobs.skips.fix_checks import check_fix, read_fix_checks
from bot.jobs.steps import run_all
from bot.jobs.verifications import verify_pull
from bot.model.runs import Trust
from bot.store.runs import find_run, revise, trust_pull
from bot.store.tables.repositories import Repository

SECOND_LOOK = 120  # seconds


def update_pull(bot: Bot, repository: Repository, number: int, changed: bool = False) -> None:
    """`changed`: GitHub has announced a change to it. Otherwise a run or a trial has ended."""

    @cache
    def get_pull() -> Pull:
        return bot.repo(repository).pulls.get(number)

    try:
        steps = [trust_merged_runs, link_push_runs, note_edits, verify_pull] if changed else []
        if read_fix_checks(bot, repository, number) or changed:
            steps.append(check_fix)
        actions = [partial(step, bot, repository, get_pull()) for step in steps]
        run_all([*actions, partial(comment_on_pull, bot, repository, number, get_pull)])
    except (NotFound, Gone):
        bot.confirm(repository)  # GitHub also answers 404 when the repository is out of reach
        if changed:  # or briefly, for a pull request that is new
            once = f"pull:{repository.id}:{number}:{bot.now():%Y-%m-%dT%H}"
            task = catalog.update_pull(number=number, changed=True)
            bot.enqueue(task, repository, id=once, delay=SECOND_LOOK)


def trust_merged_runs(bot: Bot, repository: Repository, pull: Pull) -> None:
    """Trust a fork's runs once its pull request has been merged."""
    if pull.merged:
        with bot.change(repository) as (session, repository):
            trust_pull(session, repository, pull.number, bot.now())


def link_push_runs(bot: Bot, repository: Repository, pull: Pull) -> None:
    """Give a pull request the runs that the push of its branch had before it was opened."""
    if pull.from_fork or pull.state != "open":
        return
    with bot.history(repository) as history:
        origins = [record.origin for record in history.index.commit[pull.head]]
    unlinked = (pull.head_branch, Trust.BRANCH, None)
    own = [o for o in origins if (o.branch, o.trust, o.pull_request) == unlinked]
    if not own:
        return
    target = "" if pull.base_branch == repository.default_branch else pull.base_branch
    with bot.change(repository) as (session, repository):
        for row in filter(None, (find_run(session, repository.id, origin) for origin in own)):
            origin = replace(row.facts.origin, pull_request=pull.number, target=target)
            revise(repository, row, replace(row.facts, origin=origin))
