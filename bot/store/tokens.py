"""Store and look up upload tokens. Only their hashes are kept."""

import hashlib
import secrets
from datetime import datetime

from sqlmodel import Session, and_, col, func, or_, select

from bot.store.tables.repositories import Repository
from bot.store.tables.uploads import UploadToken

PREFIX = "flakybot_"  # lets a secret scanner recognise one


def make_token(session: Session, name: str, trusted: bool, now: datetime) -> str:
    token = PREFIX + secrets.token_hex(24)
    session.add(
        UploadToken(
            digest=_digest(token),
            repository_name=name,
            repository_id=_id_of(session, name),
            trusted=trusted,
            created_at=now,
        )
    )
    return token


def find_token(session: Session, token: str) -> UploadToken | None:
    return session.exec(select(UploadToken).filter_by(digest=_digest(token))).first()


def tokens_of(session: Session, name: str) -> list[UploadToken]:
    """Return a repository's tokens, including those made before it was renamed."""
    known = _id_of(session, name)
    named = func.lower(UploadToken.repository_name) == name.lower()
    followed = and_(known is not None, col(UploadToken.repository_id) == known)
    query = select(UploadToken).where(or_(named, followed))
    return list(session.exec(query.order_by(col(UploadToken.id))))


def note_use(session: Session, token_id: int, repository_id: int | None, now: datetime) -> None:
    """Record a use. The first binds the token to the repository's id, as names can be reused."""
    token = session.get_one(UploadToken, token_id)
    token.repository_id = token.repository_id or repository_id
    token.used_at = now


def _id_of(session: Session, name: str) -> int | None:
    query = select(Repository.id).filter_by(active=True)
    return session.exec(query.where(func.lower(Repository.full_name) == name.lower())).first()


def _digest(token: str) -> str:
    # 192 random bits need no slow hash.
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
