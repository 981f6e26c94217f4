from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer
from sqlalchemy.exc import DatabaseError

from bot.errors import BadInput
from bot.logs import cause
from bot.settings import load_settings
from bot.store.database import Database
from bot.sync.artifact import fetched_database
from bot.templates.words import count
from handlers.cli.personal_token import addresses, one_repository
from handlers.pages.static_site import write_site


def command(
    folder: Annotated[Path, typer.Argument(help="A new or empty folder, or an earlier site's.")],
    repository: Annotated[
        str,
        typer.Option(
            "--from", metavar="OWNER/REPO", help="Fetch the sync workflow's state from GitHub."
        ),
    ] = "",
    private: Annotated[
        bool, typer.Option("--private", help="Include private repositories.")
    ] = False,
) -> None:
    """Write today's pages as a static site, which also opens from the disk.

    It reads the data folder of `sync`, or a server's database. The site has no sign-in.
    """
    settings = load_settings()
    settings = settings.model_copy(update={"github_web_url": addresses().web_url})
    if repository:
        with one_repository(repository) as (_, repo, info), fetched_database(repo, info) as db:
            pages = write_site(settings, db, folder, private)
    else:
        with closing(Database(settings.database)) as db:
            if db.is_sqlite and not Path(db.url.database or "").is_file():
                raise BadInput(f"there is no database at {db.url.database}; add --from OWNER/REPO")
            try:
                pages = write_site(settings, db, folder, private)
            except DatabaseError as error:
                raise BadInput(f"the database at {db.url} cannot be read: {cause(error)}") from None
    print(f"Wrote {count(pages, 'page')}. Open {folder / 'index.html'}")
