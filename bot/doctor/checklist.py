"""Runs every check in order, grouped by subject. Nothing is written, here or on GitHub."""

from collections.abc import Iterator
from datetime import datetime

from bot.doctor.app import check_deliveries, check_grants, check_webhook
from bot.doctor.checks import Check, guarded, of_gap, ok, problem, warning
from bot.doctor.repository import ACCESS, check_repository
from bot.doctor.storage import START, check_database, check_queue
from bot.errors import BadInput
from bot.github.app import GitHubApp
from bot.github.app_values import Installation
from bot.github.errors import NotFound, Unauthorized
from bot.github.values import RepoInfo
from bot.jobs.survey.gaps import installation_gaps
from bot.settings import Settings
from bot.store.tables.repositories import Repository

SERVER, APP = "Server", "GitHub App"
MOST_REPOSITORIES = 100  # of one installation
CREDENTIALS = (
    "Check FLAKYBOT_APP_ID, that the private key is one of that App's, and this machine's clock."
)


class Checklist:
    def __init__(self, settings: Settings, now: datetime, only: str | None = None) -> None:
        self._settings, self._now, self._only = settings, now, only
        self._known: dict[int, Repository] = {}
        self._github: GitHubApp | None = None
        self._installations: list[Installation] = []

    def checks(self) -> Iterator[tuple[str, Check]]:
        settings, database = self._settings, "Check DATABASE_URL, and that the database is up."
        yield from _about(SERVER, "database", check_database(settings, self._known), database)
        yield from _about(SERVER, "queue", check_queue(settings), f"{database} {START}")
        yield from _about(APP, "credentials", self._sign_in(), CREDENTIALS)
        if (github := self._github) is None:
            return
        hook = "Make the webhook active in the App's settings, with an address and a secret."
        yield from _about(APP, "webhook", check_webhook(settings, github), hook)
        yield from _about(APP, "deliveries", check_deliveries(github), hook)
        yield from _about(APP, "installations", self._list_installations(github), CREDENTIALS)
        for installation in self._installations:
            infos: list[RepoInfo] = []
            checks = self._installation(github, installation, infos)
            yield from _about(installation.account, "installation", checks, ACCESS)
            for info in infos:
                repo, stored = (
                    github.repo(installation.id, info.full_name),
                    self._known.get(info.id),
                )
                checks = check_repository(settings, repo, info, stored, installation, self._now)
                yield from _about(info.full_name, "repository", checks, ACCESS)

    def _sign_in(self) -> Iterator[Check]:
        settings = self._settings
        if not (settings.app_id or settings.private_key or settings.private_key_file):
            mend = (
                "Run `flakybot serve` and open the /setup address that it prints, "
                "or set FLAKYBOT_APP_ID and FLAKYBOT_PRIVATE_KEY_FILE."
            )
            yield problem("credentials", "No App is registered.", mend)
            return
        try:
            github = GitHubApp(settings)
            app = github.identity()
        except BadInput as error:
            mend = "Use the id and a .pem key from the App's settings on GitHub."
            yield problem("credentials", f"{error}.", mend)
        except (Unauthorized, NotFound) as error:
            yield problem("credentials", f"{error}.", CREDENTIALS)
        else:
            self._github = github
            yield ok("credentials", f"GitHub knows the App as {app.slug}.")
            yield from check_grants(app)

    def _list_installations(self, github: GitHubApp) -> Iterator[Check]:
        if self._only:
            self._installations = list(filter(None, [github.installation_for(self._only)]))
        else:
            self._installations = github.installations()
        if not self._installations:
            message = (
                f"The App is not installed {f'on {self._only}' if self._only else 'anywhere'}."
            )
            mend = f"Install it at {github.identity().url}/installations/new"
            yield problem("installations", message, mend)

    def _installation(
        self, github: GitHubApp, installation: Installation, infos: list[RepoInfo]
    ) -> Iterator[Check]:
        """Check one installation, and fill `infos` with its repositories to check next."""
        if installation.suspended:
            yield problem("installation", "It is suspended.", f"Unsuspend it at {installation.url}")
            return
        gaps = installation_gaps(installation)
        yield from (of_gap(gap.kind, gap) for gap in gaps)
        if not gaps:
            yield ok("installation", "It has accepted every permission and event.")
        if self._only:
            listed = [github.repo(installation.id, self._only).info()]
        else:
            listed = [info for info in github.repositories(installation.id) if not info.archived]
        infos += listed[:MOST_REPOSITORIES]
        if not listed:
            mend = f"Choose some at {installation.url}"
            yield warning("installation", "It has no repository that is in use.", mend)
        elif len(listed) > len(infos):
            message = f"Only {len(infos)} of its {len(listed):,} repositories are checked."
            yield warning("installation", message, "For another, run `flakybot doctor OWNER/REPO`.")


def _about(
    subject: str, name: str, checks: Iterator[Check], mend: str
) -> Iterator[tuple[str, Check]]:
    return ((subject, check) for check in guarded(name, checks, mend))
