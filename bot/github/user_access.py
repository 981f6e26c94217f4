"""Check which repositories a visitor's own GitHub token can read.

Each function raises Unauthorized for an invalid token.
"""

from github.Auth import Token

from bot.errors import BadInput
from bot.github.api import Api, Credentials
from bot.github.errors import Forbidden, Gone, NotFound
from bot.github.repo import with_token
from bot.github.transport import Transport

MOST_LISTED = 2000


def readable_id(api_url: str, token: str, full_name: str) -> int | None:
    """Return the id of the repository that has or had this name, if the token may read it."""
    try:
        return with_token(api_url, token, full_name).info().id
    except (BadInput, Forbidden, Gone, NotFound):
        return None


def private_ids(api_url: str, token: str) -> frozenset[int]:
    api = Api(Transport(api_url), Credentials(Token(token)))
    try:
        found = api.listing("/user/repos", limit=MOST_LISTED, visibility="private", sort="pushed")
    except Forbidden:  # a workflow's token, which is nobody's
        return frozenset()
    return frozenset(one["id"] for one in found)
