"""Counts of repositories, tests and pending posts, for /metrics."""

from dataclasses import dataclass
from datetime import datetime

from sqlmodel import Session, col, func, select

from bot.store.tables.posts import Post
from bot.store.tables.repositories import Repository
from bot.store.tables.tests import Test


@dataclass(frozen=True, kw_only=True)
class Figures:
    last_results: dict[str, datetime | None]  # by active repository; the names may be private
    tests: dict[str, int]  # by state
    posts_due: int  # issues and comments that have yet to be sent to GitHub
    bad_configs: int


def figures(session: Session) -> Figures:
    active = session.exec(select(Repository).filter_by(active=True)).all()
    live = [repository.id for repository in active if not repository.config.dry_run]
    due = select(func.count()).where(col(Post.due), col(Post.repository_id).in_(live))
    return Figures(
        last_results={repository.full_name: repository.last_result_at for repository in active},
        tests=dict(session.exec(select(Test.state, func.count()).group_by(Test.state)).all()),
        posts_due=session.exec(due).one(),
        bad_configs=sum(bool(repository.config_error) for repository in active),
    )
