"""POST /webhook: verify, keep what is relevant, store it, and only then answer."""

import asyncio
import logging
import re
import time
from concurrent.futures import ThreadPoolExecutor

import gidgethub
from aiohttp import web
from gidgethub.sansio import Event

from bot.errors import BadInput
from bot.jobs.context import Bot
from bot.logs import about, cause
from bot.queue.tasks import Queue, Task
from handlers.events import tasks_for
from handlers.metrics import ANSWER_SECONDS, DELIVERIES

MAX_BODY = 25 * 1024 * 1024  # GitHub sends nothing bigger
SMALL_BODY = 256 * 1024  # quicker to verify here than to hand to a thread
READ_SECONDS = 30
STORE_SECONDS = 8  # GitHub hangs up after ten
SIGNATURE = re.compile(r"sha256=[0-9a-f]{64}")
PLAIN_WORD = re.compile(r"[!-~]{1,100}")

log = logging.getLogger(__name__)


class BadDelivery(Exception):
    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class Batches:
    """Deliveries that arrive during one commit share the next."""

    def __init__(self, queue: Queue) -> None:
        self.queue = queue
        self.thread = ThreadPoolExecutor(1, "deliveries")
        self.waiting: dict[asyncio.Future[None], list[Task]] = {}
        self.writer: asyncio.Task[None] | None = None

    async def store(self, tasks: list[Task]) -> None:
        stored = asyncio.get_running_loop().create_future()
        self.waiting[stored] = tasks
        if not self.writer or self.writer.done():
            self.writer = asyncio.create_task(self._write())
        try:
            async with asyncio.timeout(STORE_SECONDS):
                await stored
        finally:
            self.waiting.pop(stored, None)

    async def close(self, _: web.Application) -> None:
        self.thread.shutdown(wait=False)

    async def _write(self) -> None:
        while self.waiting:
            batch, self.waiting = self.waiting, {}
            tasks = [task for tasks in batch.values() for task in tasks]
            commit = asyncio.wrap_future(self.thread.submit(self.queue.put, *tasks))
            await asyncio.wait([commit])
            error = commit.exception()
            for stored in batch:
                if stored.done():  # it timed out
                    continue
                if error:
                    stored.set_exception(error)
                else:
                    stored.set_result(None)


def add_routes(app: web.Application, bot: Bot) -> None:
    batches = Batches(bot.queue)

    async def receive(request: web.Request) -> web.Response:
        started = time.monotonic()
        with about(delivery=header(request, "X-GitHub-Delivery")):
            try:
                status, answer = 202, await accept(request, bot, batches)
            except BadDelivery as refusal:
                status, answer = refusal.status, str(refusal)
                level = logging.ERROR if status >= 500 else logging.WARNING
                why = f" ({cause(refusal.__cause__)})" if refusal.__cause__ else ""
                log.log(level, "Refused a delivery with %d: %s%s", status, answer, why)
        DELIVERIES.labels(answer if status == 202 else str(status)).inc()
        ANSWER_SECONDS.observe(time.monotonic() - started)
        return web.Response(status=status, text=answer + "\n")

    app.router.add_post("/webhook", receive)
    app.on_cleanup.append(batches.close)


async def accept(request: web.Request, bot: Bot, batches: Batches) -> str:
    if not bot.settings.webhook_secret:
        raise BadDelivery(503, "no webhook secret is set yet")
    event = await read_event(request, bot.settings.webhook_secret.get_secret_value())
    try:
        tasks = await tasks_for(event)
    except BadInput as error:
        raise BadDelivery(400, str(error)) from None
    if not tasks:
        return "ignored"
    try:
        await batches.store(tasks)
    except Exception as error:
        raise BadDelivery(503, "the delivery could not be stored") from error
    log.info("Stored %s", event.event)
    return "stored"


def header(request: web.Request, name: str) -> str:
    """Empty unless it is fit for a log line."""
    value = request.headers.get(name, "")
    return value if PLAIN_WORD.fullmatch(value) else ""


async def read_event(request: web.Request, secret: str) -> Event:
    too_big = BadDelivery(413, f"the body is over {MAX_BODY >> 20} MB")
    if (request.content_length or 0) > MAX_BODY:
        raise too_big
    if not SIGNATURE.fullmatch(header(request, "X-Hub-Signature-256")):
        raise BadDelivery(401, "X-Hub-Signature-256 is missing or malformed")
    body = bytearray()
    try:
        async with asyncio.timeout(READ_SECONDS):
            async for chunk in request.content.iter_any():
                body += chunk
                if len(body) > MAX_BODY:
                    raise too_big
    except TimeoutError:
        raise BadDelivery(408, f"the body took over {READ_SECONDS} s to arrive") from None
    except (web.RequestPayloadError, ConnectionError):
        raise BadDelivery(400, "the body is cut short or wrongly encoded") from None
    if len(body) <= SMALL_BODY:
        return verify(request, bytes(body), secret)
    return await asyncio.to_thread(verify, request, bytes(body), secret)


def verify(request: web.Request, body: bytes, secret: str) -> Event:
    unnamed = BadDelivery(400, "X-GitHub-Event or X-GitHub-Delivery is missing or malformed")
    try:
        event = Event.from_http(request.headers, body, secret=secret)
    except gidgethub.ValidationFailure:
        raise BadDelivery(401, "the signature does not match the webhook secret") from None
    except KeyError:
        raise unnamed from None
    except (gidgethub.BadRequest, LookupError, RecursionError):
        raise BadDelivery(
            400, "the body is not JSON, or its Content-Type does not say so"
        ) from None
    if not (header(request, "X-GitHub-Event") and header(request, "X-GitHub-Delivery")):
        raise unnamed
    if not isinstance(event.data, dict):
        raise BadDelivery(400, "the body is not a JSON object")
    return event
