"""Store browser sessions. It takes both the cookie and the database to recover a GitHub token."""

import base64
import hmac
import secrets
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from cryptography.fernet import Fernet
from sqlalchemy import delete
from sqlmodel import Session, col

from bot.store.tables.sign_ins import SignIn

LIFETIME = timedelta(hours=8)  # that of the token which GitHub gives


@dataclass(frozen=True, slots=True)
class Visitor:
    login: str = ""  # known only of a browser
    token: str = field(default="", repr=False)


def begin_sign_in(session: Session, visitor: Visitor, now: datetime) -> str:
    """Store a session, and return the secret for its cookie."""
    secret = secrets.token_urlsafe(32)
    session.exec(delete(SignIn).where(col(SignIn.expires_at) <= now))
    session.add(
        SignIn(
            digest=_digest(secret),
            login=visitor.login,
            sealed_token=_cipher(secret).encrypt(visitor.token.encode()).decode(),
            expires_at=now + LIFETIME,
        )
    )
    return secret


def signed_in(session: Session, secret: str, now: datetime) -> Visitor | None:
    row = session.get(SignIn, _digest(secret))
    if row is None or row.expires_at <= now:
        return None
    return Visitor(row.login, _cipher(secret).decrypt(row.sealed_token).decode())


def end_sign_in(session: Session, secret: str) -> None:
    session.exec(delete(SignIn).where(col(SignIn.digest) == _digest(secret)))


def _derived(secret: str, purpose: bytes) -> bytes:
    return hmac.digest(secret.encode(errors="replace"), purpose, "sha256")


def _digest(secret: str) -> str:
    return _derived(secret, b"sign-in v1 row").hex()


def _cipher(secret: str) -> Fernet:
    return Fernet(base64.urlsafe_b64encode(_derived(secret, b"sign-in v1 key")))
