"""What `serve` and `worker` import, for the process that they are forked from."""

import importlib

from bot.jobs.dispatch import jobs

jobs()
for name in (
    "alembic.command",
    "bot.queue.worker",
    "handlers.cli.serve",
    "handlers.server",
    "handlers.service",
    "handlers.timers",
    "psycopg",
):
    importlib.import_module(name)
