"""Identify who sent an upload, and how far to trust what they claim."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime

from bot.ci.upload.fields import Claim
from bot.errors import BadInput, RetryLater
from bot.github.errors import GitHubError
from bot.github.oidc import Issuer, JobIdentity
from bot.jobs.context import Bot
from bot.jobs.repositories import find_repository
from bot.store.tables.repositories import Repository
from bot.store.tokens import find_token, note_use


class Unknown(BadInput):
    """The credential is unknown, revoked or invalid."""


class NotAllowed(BadInput):
    """The credential is valid, but not for this repository."""


@dataclass(frozen=True, kw_only=True)
class Sender:
    name: str  # of the repository, as the credential has it
    repository: Repository | None  # None while GitHub cannot say which that is
    trusted: bool = True
    token_id: int | None = None
    job: JobIdentity | None = None

    def vouches_for(self, claim: Claim) -> Claim:
        """Check `claim` against the credential. What GitHub signed overrides what the job says."""
        names = {self.name.lower(), self.repository.full_name.lower() if self.repository else ""}
        if (job := self.job) is None:
            if claim.repo and claim.repo.lower() not in names:
                raise NotAllowed(f"the token is not for {claim.repo}")
            return claim
        return replace(
            claim,
            repo=job.repository,
            commit=job.commit,
            head=claim.head if job.pull_request else "",
            branch=job.branch,
            pull_request=job.pull_request,
            fork=claim.fork or not job.tests_own_code,
            run=job.run,
            attempt=job.attempt,
        )


def identify(bot: Bot, issuer: Issuer, credential: str) -> Sender:
    if credential.count(".") == 2:
        return _actions_job(bot, issuer, credential)
    with bot.db.read() as session:
        token = find_token(session, credential)
    if token is None:
        raise Unknown("the token is not known; run `flakybot token` with the server's database")
    if token.revoked_at:
        raise Unknown(f"the token was revoked on {token.revoked_at:%Y-%m-%d}")
    try:
        repository = _repository(bot, token.repository_name, token.repository_id)
    except RetryLater:
        # The operator made this token, so its upload may wait here until GitHub is back.
        repository = None
    with bot.db.write() as session:
        note_use(session, token.id, repository.id if repository else None, bot.now())
    return Sender(
        name=token.repository_name, repository=repository, trusted=token.trusted, token_id=token.id
    )


def _actions_job(bot: Bot, issuer: Issuer, credential: str) -> Sender:
    if not bot.settings.public_url:
        raise Unknown("OIDC needs FLAKYBOT_PUBLIC_URL on the server, which is the audience")
    try:
        job = issuer.verify(credential, bot.settings.public_url.rstrip("/"), datetime.now(UTC))
    except BadInput as error:
        raise Unknown(str(error)) from None
    repository = _repository(bot, job.repository, job.repository_id)
    return Sender(name=job.repository, repository=repository, job=job)


def _repository(bot: Bot, name: str, repository_id: int | None) -> Repository:
    """Find the sender's repository, by id if known: a name can pass to another repository."""
    with bot.db.read() as session:
        known = session.get(Repository, repository_id) if repository_id else None
    if known and known.active and known.settings is not None:
        return known
    try:
        found = find_repository(bot, known.full_name if known else name)
    except GitHubError as error:
        raise RetryLater(str(error)) from None
    if found is None or repository_id not in (None, found.id):
        raise NotAllowed(f"the GitHub App is not installed on {name}")
    return found
