"""Group one repository's issue, pull request, git and Actions clients into a `Repo`.

Nothing is asked of GitHub until a method is called.
"""

from github.Auth import Token

from bot.github.actions import Actions
from bot.github.api import Credentials
from bot.github.budget import Need
from bot.github.errors import NotFound
from bot.github.git import Git
from bot.github.issues import IssuesApi
from bot.github.pulls import Pulls
from bot.github.repo_api import RepoApi
from bot.github.transport import Transport
from bot.github.values import RepoInfo

_PERMISSIONS = {"maintain": "write", "push": "write", "triage": "read", "pull": "read"}


class Repo:
    def __init__(self, api: RepoApi) -> None:
        self._api = api
        self.issues = IssuesApi(api)
        self.pulls = Pulls(api)
        self.git = Git(api)
        self.actions = Actions(api)

    @property
    def full_name(self) -> str:
        return self._api.full_name

    @property
    def rate_remaining(self) -> int | None:
        """Return the API calls left this hour, as of the last reply, or None if not known."""
        return self._api.credentials.rate_remaining

    def has_calls_for(self, need: Need) -> bool:
        return self._api.credentials.has_calls_for(need)

    def info(self) -> RepoInfo:
        """Fetch the repository's details.

        Follows a rename or a transfer. Compare `id`: an old name can be taken again.
        """
        return self._api.info()

    def permission(self, user: str) -> str:
        """Return a user's permission on the repository: admin, write, read or none."""
        try:
            granted = self._api.repository.get_collaborator_permission(user)
        except NotFound:
            return "none"
        return _PERMISSIONS.get(granted, granted or "none")


def with_token(api_url: str, token: str, full_name: str) -> Repo:
    """Return a client for a repository that uses a person's token."""
    credentials = Credentials(Token(token.strip()) if token.strip() else None)
    return Repo(RepoApi(Transport(api_url), credentials, full_name, None))
