"""The two kinds of process, `serve` and `worker`, from start to stop."""

import asyncio
import gc
import logging
import os
import secrets
import signal
import socket
import sys
import threading
from functools import partial
from typing import NoReturn

from bot.jobs.context import Bot, open_bot
from bot.logs import hide_secrets, start_logging
from bot.queue.durable import DurableQueue
from bot.queue.migrate import migrate_queue
from bot.queue.timing import Timing
from bot.settings import Settings, load_settings
from handlers.startup import checked_settings
from handlers.supervisor import keep_a_worker

SIGNALS = (signal.SIGTERM, signal.SIGINT)
GRACE = 5  # seconds to close down after draining

log = logging.getLogger(__name__)


def open_all(settings: Settings, migrate: bool = True) -> tuple[Bot, DurableQueue]:
    start_logging(settings)
    queue = DurableQueue(settings.database, settings.database_connections)
    bot = open_bot(settings, queue)
    if migrate:
        bot.db.migrate()
        migrate_queue(settings.database)
    return bot, queue


def serve(settings: Settings, timing: Timing, listener: socket.socket, workers: int) -> NoReturn:
    bot, _ = open_all(settings)
    asyncio.run(serve_until_stopped(bot, timing, listener, workers))
    leave()


async def serve_until_stopped(
    bot: Bot, timing: Timing, listener: socket.socket, workers: int
) -> None:
    stop = asyncio.Event()
    for number in SIGNALS:
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    kept = [asyncio.create_task(keep_a_worker(stop)) for _ in range(workers)]
    await asyncio.sleep(0)  # so that they load while we do

    from aiohttp import web

    from handlers.server import make_app
    from handlers.timers import recover_after_restart

    app = make_app(bot)
    token = None if bot.settings.registered else secrets.token_urlsafe(24)
    if token:
        from handlers import setup

        setup.add_routes(app, bot.settings, token, partial(take_credentials, bot))
    # No access log: addresses carry one-time tokens.
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=timing.drain)
    await runner.setup()
    await web.SockSite(runner, listener, backlog=1024).start()
    gc.freeze()  # or each full collection would stop everything to walk through the libraries
    announce(bot.settings, listener, token)
    await asyncio.to_thread(recover_after_restart, bot)

    await stop.wait()
    log.info("Stopping: finishing requests and jobs, for up to %.0f s", timing.drain)
    leave_within(timing.drain + GRACE)
    await asyncio.gather(runner.cleanup(), *kept)


def take_credentials(bot: Bot) -> None:
    bot.register(load_settings())
    hide_secrets(bot.settings)


def announce(settings: Settings, listener: socket.socket, token: str | None) -> None:
    host, port = listener.getsockname()[:2]
    address = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    log.info("Listening on %s", address)
    if token:
        local = f"http://localhost:{port}" if host in ("0.0.0.0", "::") else address
        base = (settings.public_url or local).rstrip("/")
        # Printed, since the log hides tokens.
        print(f"To register the GitHub App, open {base}/setup?token={token}", flush=True)


def work(settings: Settings, timing: Timing, supervised: bool) -> NoReturn:
    from bot.jobs.dispatch import perform
    from bot.queue.worker import Worker
    from handlers.timers import start_timers

    bot, queue = open_all(settings, migrate=not supervised)
    if supervised:
        threading.Thread(target=leave_with_parent, daemon=True).start()
    elif not settings.registered:
        log.warning("Waiting for the GitHub App's credentials; see `flakybot serve`")
    stop = threading.Event()
    for number in SIGNALS:
        signal.signal(number, lambda *_: stop.set())
    while not bot.settings.registered:
        if stop.wait(timing.poll * 4):
            leave()
        if checked_settings().registered:
            take_credentials(bot)

    # A thread that waits for the interpreter may hold SQLite's write lock all that time.
    sys.setswitchinterval(0.001)
    worker = Worker(queue, partial(perform, bot), timing)
    worker.start()
    timers = start_timers(bot)
    gc.freeze()
    gc.set_threshold(100_000)  # or each report that is read would be walked through several times
    log.info("Worker %s is ready", worker.name)

    while not stop.wait(1):  # a signal that another thread catches does not end the wait
        pass
    leave_within(timing.drain + GRACE)
    timers.shutdown(wait=False)
    worker.stop()
    log.info("Worker %s has stopped", worker.name)
    leave()


def leave_with_parent() -> None:
    sys.stdin.buffer.read()
    leave(1)


def leave_within(seconds: float) -> None:
    """With the database away, closing down would wait for it."""
    timer = threading.Timer(seconds, leave)
    timer.daemon = True
    timer.start()


def leave(code: int = 0) -> NoReturn:
    """Python would wait for the threads of jobs that other workers now own."""
    os._exit(code)
