import json
import sys
from contextlib import closing
from datetime import UTC, datetime
from typing import Annotated

import typer

from bot.ci.upload.fields import check_repository
from bot.errors import BadInput
from bot.settings import load_settings
from bot.store.database import Database
from bot.store.tables.uploads import UploadToken
from bot.store.tokens import make_token, tokens_of


def command(
    repository: Annotated[str, typer.Argument(metavar="OWNER/REPO")],
    untrusted: Annotated[
        bool, typer.Option("--untrusted", help="For CI that runs forks: its runs count as theirs.")
    ] = False,
    show: Annotated[bool, typer.Option("--list", help="List the repository's tokens.")] = False,
    revoke: Annotated[
        str | None, typer.Option(metavar="ID|all", help="Revoke a token, by its id in --list.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON document.")] = False,
) -> None:
    """Make an upload token and print it, this once.

    Run it with the server's DATABASE_URL, or in the server's folder. It does not call GitHub.
    """
    name, now = check_repository(repository), datetime.now(UTC)
    if untrusted + show + (revoke is not None) > 1:
        raise BadInput("give only one of --untrusted, --list and --revoke")
    with closing(Database(load_settings().database)) as db:
        db.migrate()
        with db.write() as session:
            tokens = tokens_of(session, name)
            if revoke is not None:
                tokens = _revoke(tokens, revoke, name, now)
            made = None if show or revoke else make_token(session, name, not untrusted, now)
    if made:
        print(json.dumps({"token": made}) if as_json else made)
    elif as_json:
        print(json.dumps({"tokens": [_facts(token) for token in tokens]}))
    elif tokens:
        print("\n".join(map(_line, tokens)))
    else:
        print(f"{name} has no tokens.", file=sys.stderr)


def _revoke(tokens: list[UploadToken], which: str, name: str, now: datetime) -> list[UploadToken]:
    chosen = [token for token in tokens if which in ("all", str(token.id))]
    if not chosen and which != "all":
        raise BadInput(f"{name} has no token with that id; --list shows them")
    for token in chosen:
        token.revoked_at = token.revoked_at or now
    return chosen


def _facts(token: UploadToken) -> dict[str, object]:
    times = {name: getattr(token, name) for name in ("created_at", "used_at", "revoked_at")}
    stamps = {name: at and at.isoformat(timespec="seconds") for name, at in times.items()}
    return {"id": token.id, "trusted": token.trusted, **stamps}


def _line(token: UploadToken) -> str:
    level = "trusted" if token.trusted else "untrusted"
    used = f"last used {token.used_at:%Y-%m-%d}" if token.used_at else "never used"
    revoked = f", revoked {token.revoked_at:%Y-%m-%d}" if token.revoked_at else ""
    return f"{token.id}: {level}, made {token.created_at:%Y-%m-%d}, {used}{revoked}"
