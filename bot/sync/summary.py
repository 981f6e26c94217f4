"""Write what a sync did and what to fix first, for the summary of its job."""

from bot.jobs.digest.status_issue import recent_summary
from bot.jobs.digest.text import links_for
from bot.jobs.survey.gaps import words_for
from bot.store.posts import STATUS, find_post
from bot.store.tables.repositories import Repository
from bot.store.tables.survey import Backfill, SurveyRow
from bot.sync.run import SyncBot
from bot.templates import render

MINOR = ("store ", "commit ", "point branch ", "react ")  # steps towards another write


def summary_text(bot: SyncBot, repository: Repository) -> str:
    with bot.db.read() as session:
        summary, _ = recent_summary(session, repository, bot.now())
        status = find_post(session, repository.id, STATUS)
        survey = session.get(SurveyRow, repository.id)
        backfill = session.get(Backfill, repository.id)
    writes = dict.fromkeys(bot.outcome.writes)
    return render(
        "sync",
        outcome=bot.outcome,
        writes=[write for write in writes if write.error or not write.what.startswith(MINOR)],
        repository=repository,
        s=summary,
        place=links_for(bot.settings, repository),
        status=status.number if status and not status.lost else None,
        gaps=[words_for(gap) for gap in survey.gaps] if survey else [],
        past_left=len(backfill.left or ()) if backfill else 0,
    )
