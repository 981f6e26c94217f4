"""GET /healthz and GET /metrics."""

import asyncio
import hmac
import logging
import shutil
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from prometheus_client.core import Metric
from sqlalchemy.exc import SQLAlchemyError

from bot.jobs.context import Bot
from bot.logs import cause
from bot.queue.backlog import read_backlog
from bot.queue.database import live_workers, sqlite_file
from bot.queue.durable import DurableQueue
from bot.store.figures import figures
from handlers.metrics import Scrape, gauge, of_queue, of_store

PATIENCE = 5  # seconds
LEAST_FREE = 1 << 20  # bytes

log = logging.getLogger(__name__)


def add_routes(app: web.Application, bot: Bot) -> None:
    # Their own threads: busy uploads must not fail a probe, nor probes hold up an upload.
    threads = ThreadPoolExecutor(2, "health")

    async def ask(question: Any, *args: Any) -> Any:
        """None if the database does not answer."""
        try:
            answer = asyncio.wrap_future(threads.submit(question, bot, *args))
            return await asyncio.wait_for(answer, PATIENCE)
        except (SQLAlchemyError, TimeoutError) as error:
            log.warning("The database does not answer: %s", cause(error))
            return None

    async def healthz(_: web.Request) -> web.Response:
        """Healthy without workers too: a balancer that dropped us would lose deliveries."""
        if health := await ask(check):
            return web.json_response(health, status=200 if health["status"] == "ok" else 503)
        return web.json_response({"status": "the database does not answer"}, status=503)

    async def metrics(request: web.Request) -> web.Response:
        found = await ask(measure, may_see_names(bot, request))
        up = gauge("database_up", "Whether the database answers.", found is not None)
        return web.Response(
            body=await asyncio.to_thread(Scrape([up, *(found or [])]).text),
            headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4},
        )

    app.router.add_get("/healthz", healthz)
    app.router.add_get("/metrics", metrics)


def check(bot: Bot) -> dict[str, Any]:
    bot.db.ping()
    file = sqlite_file(bot.settings.database)
    if file and shutil.disk_usage(file.parent).free < LEAST_FREE:  # reads would still succeed
        return {"status": "the database's disk is full"}
    health: dict[str, Any] = {"status": "ok", "registered": bot.settings.registered}
    if isinstance(bot.queue, DurableQueue):
        health["workers"] = len(live_workers(bot.queue.engine))
    return health


def measure(bot: Bot, with_names: bool) -> list[Metric]:
    with bot.db.read() as session:
        metrics = list(of_store(figures(session), bot.now(), with_names))
    if isinstance(bot.queue, DurableQueue):
        metrics += of_queue(read_backlog(bot.queue))
    return metrics


def may_see_names(bot: Bot, request: web.Request) -> bool:
    if not (token := bot.settings.metrics_token):
        return False
    offered = request.headers.get("Authorization", "").encode(errors="replace")
    return hmac.compare_digest(offered, f"Bearer {token.get_secret_value()}".encode())
