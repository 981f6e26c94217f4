"""What `serve` and `worker` import, for the process that they are forked from."""

import importlib

for name in (
    "alembic.command",
    "bot.jobs.dispatch",
    "bot.queue.worker",
    "handlers.cli.serve",
    "handlers.server",
    "handlers.service",
    "handlers.timers",
    "psycopg",
):
    importlib.import_module(name)
