import json
from contextlib import closing
from dataclasses import asdict
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Annotated

import typer
from sqlalchemy.exc import DatabaseError
from sqlmodel import Session, col, func, select

from bot.ci.upload.fields import check_repository
from bot.errors import BadInput
from bot.jobs.digest.summary import summarise
from bot.jobs.digest.text import digest_text, links_for
from bot.logs import cause
from bot.settings import load_settings
from bot.store.database import Database
from bot.store.health import day_of, week_of
from bot.store.tables.repositories import Repository

WHERE = "run this with the server's DATABASE_URL, or in the server's folder"


def command(
    repository: Annotated[str, typer.Argument(metavar="OWNER/REPO")],
    weeks_ago: Annotated[
        int, typer.Option(min=0, max=520, metavar="N", help="Show an earlier week: 1 is the last.")
    ] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON document.")] = False,
) -> None:
    """Print this week's digest so far, as Markdown, and post nothing.

    Run it with the server's DATABASE_URL, or in the server's folder. It does not call GitHub.
    """
    name, now, settings = check_repository(repository), datetime.now(UTC), load_settings()
    with closing(Database(settings.database)) as db:
        if db.is_sqlite and not Path(db.url.database or "").is_file():
            raise BadInput(f"there is no database at {db.url.database}; {WHERE}")
        try:
            with db.read() as session:
                found = _repository(session, name)
                config = found.config.digest
                week = week_of(config, day_of(config, now) - timedelta(weeks=weeks_ago))
                summary = summarise(session, found, now, week)
        except DatabaseError as error:
            raise BadInput(f"the database at {db.url} cannot be read: {cause(error)}") from None
    text = digest_text(summary, links_for(settings, found), so_far=not weeks_ago)
    document = {"repository": found.full_name, **asdict(summary), "markdown": text}
    print(json.dumps(document, default=_as_text) if as_json else text)


def _repository(session: Session, name: str) -> Repository:
    query = select(Repository).where(func.lower(Repository.full_name) == name.lower())
    found = session.exec(query.order_by(col(Repository.active).desc())).first()
    if found is None:
        raise BadInput(f"{name} is not in the database; install the App on it, and {WHERE}")
    return found


def _as_text(moment: date) -> str:
    return moment.isoformat()
