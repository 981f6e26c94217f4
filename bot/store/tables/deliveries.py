"""Tables for finding and redelivering missed webhooks."""

from datetime import datetime

from sqlmodel import SQLModel

from bot.store.columns import Id, Moment, Words, column


class DeliveryLog(SQLModel, table=True):
    """How far an App's delivery log has been read."""

    __tablename__ = "delivery_logs"

    app_id: int = column(Id, primary_key=True, autoincrement=False)
    read_at: datetime = column(Moment)
    read_twice_at: datetime = column(Moment)  # the reading before that one


class MissedDelivery(SQLModel, table=True):
    """An event that GitHub failed to deliver."""

    __tablename__ = "missed_deliveries"

    guid: str = column(Words, primary_key=True)
    delivery_id: int = column(Id)  # of the first attempt
    at: datetime = column(Moment)  # likewise
    tries: int = 0  # redeliveries that were asked for
    asked_at: datetime | None = column(Moment, None)  # of the last
    settled: bool = False  # it has arrived after all, or never will
