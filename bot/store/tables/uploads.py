"""Tables of upload tokens, and of uploads that await their check."""

from datetime import datetime

from sqlalchemy import LargeBinary
from sqlmodel import SQLModel

from bot.store.columns import Id, Moment, Words, column, row_id


class UploadToken(SQLModel, table=True):
    """A token for `flakybot upload`. It may predate enrolment, so it has no foreign key."""

    __tablename__ = "upload_tokens"

    id: int = row_id()
    digest: str = column(Words, unique=True)  # SHA-256; the token itself is never stored
    repository_name: str = column(Words)  # as it was typed
    repository_id: int | None = column(Id, None)  # once set, the name no longer decides
    trusted: bool = True
    created_at: datetime = column(Moment)
    used_at: datetime | None = column(Moment, None)
    revoked_at: datetime | None = column(Moment, None)


class WaitingUpload(SQLModel, table=True):
    """An upload that has been read and redacted, until its claims are checked against GitHub."""

    __tablename__ = "waiting_uploads"

    key: str = column(Words, primary_key=True)  # a digest of its repository and its run's identity
    data: bytes = column(
        LargeBinary
    )  # bot.jobs.intake.uploads.Upload as JSON, compressed with zlib
