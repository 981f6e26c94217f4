"""Hide each stored cause until a diagnosis with today's controls has found it again"""

import json
import re
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

# As an issue has it: the summary, the command, and two lines on the usual fix.
CAUSE = re.compile(r"(?ms)^\*\*Cause: .*?^- [^\n]*\n- [^\n]*\n*")


def upgrade() -> None:
    connection = op.get_bind()

    def run(statement: str, **values: object) -> Any:
        return connection.execute(sa.text(statement), values)

    tests = run("SELECT id, issue_id, diagnosed FROM tests WHERE diagnosed IS NOT NULL").all()
    for test, issue, text in tests:
        diagnosed = json.loads(text)
        if not any(map(diagnosed["explanation"].get, ("found", "second"))):
            continue
        unconfirmed = json.dumps(diagnosed | {"confirmed": False})
        run("UPDATE tests SET diagnosed = :text WHERE id = :id", text=unconfirmed, id=test)
        for (stored,) in run("SELECT streak FROM probings WHERE test_id = :id", id=test).all():
            streak = json.dumps(json.loads(stored) | {"trigger": "none"})
            run("UPDATE probings SET streak = :text WHERE test_id = :id", text=streak, id=test)
        for (evidence,) in run("SELECT evidence FROM issues WHERE id = :id", id=issue).all():
            rewrite = "UPDATE issues SET evidence = :text, stale = :stale WHERE id = :id"
            run(rewrite, text=CAUSE.sub("", evidence, count=1), stale=True, id=issue)
