"""Stores values that many runs have in common, such as a set of tests, once each."""

import hashlib
import json
import zlib
from typing import Any

from sqlalchemy import bindparam
from sqlmodel import Session, select

from bot.store.tables.runs import SharedValue

_KNOWN = select(SharedValue.id).filter_by(
    repository_id=bindparam("repository"), digest=bindparam("digest")
)


def share(session: Session, repository_id: int, value: object) -> int:
    data = json.dumps(value, separators=(",", ":"), sort_keys=True).encode()
    digest = hashlib.sha256(data).hexdigest()
    where = {"repository": repository_id, "digest": digest}
    if (found := session.connection().scalar(_KNOWN, where)) is not None:
        return int(found)
    row = SharedValue(repository_id=repository_id, digest=digest, data=zlib.compress(data, 3))
    session.add(row)
    session.flush()
    return row.id


def shared(session: Session, value_id: int) -> Any:
    data = session.exec(select(SharedValue.data).filter_by(id=value_id)).one()
    return json.loads(zlib.decompress(data))
