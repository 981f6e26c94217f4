"""The table of browser sessions."""

from datetime import datetime

from sqlmodel import SQLModel

from bot.store.columns import Moment, Words, column


class SignIn(SQLModel, table=True):
    """A browser that is signed in. The row is of no use without the secret in its cookie."""

    __tablename__ = "sign_ins"

    digest: str = column(Words, primary_key=True)  # of that secret
    login: str = column(Words)
    sealed_token: str = column(Words)  # the person's GitHub token, encrypted with that secret
    expires_at: datetime = column(Moment, index=True)
