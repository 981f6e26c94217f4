from contextlib import closing
from typing import Annotated

import typer

from bot.errors import BadInput
from bot.github.errors import REFUSALS
from bot.github.one_token import NO_INSTALLATION
from bot.model import sync_workflow
from bot.settings import load_settings
from bot.store.copying import copy_repository
from bot.store.database import Database
from bot.store.tables.repositories import Repository
from bot.sync.artifact import fetched_database
from handlers.cli.personal_token import one_repository


def command(
    repository: Annotated[str, typer.Argument(metavar="OWNER/REPO")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Drop what the server has stored for it already.")
    ] = False,
) -> None:
    """Move a repository from the sync workflow to a server, with all that the bot knows of it.

    Run it with the server's DATABASE_URL or in the server's folder, and a token in GITHUB_TOKEN,
    before you install the App there. It disables the workflow, so that only one bot acts.
    """
    with (
        closing(Database(load_settings().database)) as server,
        one_repository(repository) as (_, repo, info),
    ):
        server.migrate()
        with server.read() as session:
            known = session.get(Repository, info.id)
        if known and not replace:
            raise BadInput(
                f"the server knows {info.full_name} already. --replace drops what it has stored;"
                " any issue that it has opened twice is then yours to close"
            )
        with fetched_database(repo, info) as state:
            copy_repository(
                state,
                server,
                installation=known.installation if known else NO_INSTALLATION,
                active=bool(known and known.active),  # until the App is installed
                changed=True,
                renames=known.renames + 1 if known else 0,  # so a worker reads its history anew
            )
        print(f"Copied the state of {info.full_name} to {server.url}.")
        try:
            repo.actions.disable_workflow(sync_workflow.FILE)
            print("Disabled the sync workflow.")
        except REFUSALS as error:
            print(f"CHECK: the sync workflow still runs, and two bots would double issues: {error}")
    print(f"Delete {sync_workflow.PATH}, and run `flakybot init --update`.")
    if not (known and known.active):
        print("Then install the App on the repository.")
