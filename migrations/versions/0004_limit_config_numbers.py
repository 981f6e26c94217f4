"""Lower a stored config's numbers to the limits that a config now has, so that it still opens"""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    repositories = sa.table("repositories", sa.column("id"), sa.column("settings", sa.JSON))
    for id, settings in op.get_bind().execute(sa.select(repositories)).all():
        if (limited := _limited(settings)) != settings:
            update = repositories.update().where(repositories.c.id == id)
            op.get_bind().execute(update.values(settings=limited))


def _limited(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _limited(inner, name) for name, inner in value.items()}
    if isinstance(value, int):
        return min(value, 100_000 if key.endswith("days") else 1_000_000_000)
    return value
