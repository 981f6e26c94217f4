"""A burst of deliveries against the real service, beside a handler that only checks signatures.

    python -m tests.benchmarks.load [--postgres] [--memory] [--deliveries N] [--rate N]

Each delivery is a whole `workflow_run` payload that becomes a job of its own, though all name one
small run, which the job finds already read. During the burst the worker also downloads and reads
large reports from the GitHub stand-in. --memory then sends ten more bursts, lets every job of each
finish, and compares the processes' resident memory. With --rate, deliveries come at that many a
second, as from GitHub, and do not wait for earlier answers.
"""

import argparse
import asyncio
import hmac
import multiprocessing
import os
import re
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager

import aiohttp
from aiohttp import web

from handlers.startup import listen
from tests.postgres import Postgres
from tests.processes import Service, signed, wait_for
from tests.standin import GitHub, Job

CONCURRENCY = 20
REPORT_TESTS = 50_000
SPAWN = multiprocessing.get_context("spawn")


def serve_bare(listener, secret):
    os.setsid()  # like the service: on a busy machine, Linux shares the CPU out by session

    async def check(request):
        signature = (
            "sha256=" + hmac.new(secret.encode(), await request.read(), "sha256").hexdigest()
        )
        good = hmac.compare_digest(signature, request.headers["X-Hub-Signature-256"])
        return web.Response(status=202 if good else 401)

    app = web.Application()
    app.router.add_post("/webhook", check)
    web.run_app(app, sock=listener, access_log=None, print=None)


def burst(url, body, secret, deliveries, rate=None):
    """Deliveries a second, and the 99th percentile of their times. Any refusal is an error."""
    waiting = [signed("workflow_run", body, secret) for _ in range(deliveries)]
    times = []

    async def send(session, after=0):
        await asyncio.sleep(after)
        started = time.perf_counter()
        async with session.post(f"{url}/webhook", data=body, headers=waiting.pop()) as answer:
            text = await answer.text()
            assert answer.status == 202 and "ignored" not in text, text
        times.append(time.perf_counter() - started)

    async def send_in_turn(session, count):
        for _ in range(count):
            await send(session)

    async def send_all():
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
            if rate:
                senders = [send(session, n / rate) for n in range(deliveries)]
            else:
                shares = [len(range(n, deliveries, CONCURRENCY)) for n in range(CONCURRENCY)]
                senders = [send_in_turn(session, share) for share in shares]
            await asyncio.gather(*senders)

    started = time.perf_counter()
    asyncio.run(send_all())
    return deliveries / (time.perf_counter() - started), statistics.quantiles(times, n=100)[98]


def bare_burst(sender, body, secret, deliveries):
    with listen("127.0.0.1", 0) as listener:
        bare = SPAWN.Process(target=serve_bare, args=(listener, secret), daemon=True)
        bare.start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        try:
            # The first one waits for the handler to start.
            return [sender.submit(burst, url, body, secret, n).result() for n in (200, deliveries)][
                1
            ]
        finally:
            bare.terminate()


def green_job(tests):
    cases = "".join(
        f'<testcase classname="tests.test_{n // 100}" name="test_{n}" time="0.01"/>'
        for n in range(tests)
    )
    return Job("linux", artifacts={"junit": {"junit.xml": f"<testsuite>{cases}</testsuite>"}})


def finished(github):
    """The deliveries so far that announce a finished run. Takes all from the outbox."""
    taken = github.take(())
    return [one for one in taken if (one.event, one.action) == ("workflow_run", "completed")]


def megabytes(pid):
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) / 1024


def worker_of(server):
    return int(re.findall(r"-(\d+)-\w+ is ready", server.log)[0])


def drain(service, server):
    """Wait for as long as jobs keep ending."""
    while left := service.metric("flakybot_jobs", state=["waiting", "running"]):
        time.sleep(min(2, left / 100))
        wait_for(lambda: service.metric("flakybot_jobs", state=["waiting", "running"]) != left)
    assert service.metric("flakybot_jobs_set_aside") == 0, server.log[-3000:]


def measure_memory(service, server, send, deliveries):
    worker = worker_of(server)
    sizes = []
    for _ in range(10):
        started = time.perf_counter()
        send()
        drain(service, server)
        sizes.append((megabytes(server.pid), megabytes(worker)))
        rate = deliveries / (time.perf_counter() - started)
        print(
            f"after {len(sizes) * deliveries:6} more: server {sizes[-1][0]:.0f} MB,"
            f" worker {sizes[-1][1]:.0f} MB, {rate:.0f} jobs/s",
            flush=True,
        )
    server_ratio, worker_ratio = (
        last / first for first, last in zip(sizes[0], sizes[-1], strict=True)
    )
    print(f"memory, last burst to first: server {server_ratio:.2f}x, worker {worker_ratio:.2f}x")


def run(github, service, sender, deliveries, memory, pace):
    small, large = (github.create_repo(f"example/{name}") for name in ("small", "large"))
    small.ci(green_job(10))
    [sample] = finished(github)
    body, secret = sample.body, github.settings["webhook_secret"]

    bare_rate, bare_p99 = bare_burst(sender, body, secret, deliveries)
    print(f"bare aiohttp: {bare_rate:.0f} deliveries/s, p99 {bare_p99 * 1000:.0f} ms", flush=True)

    def send():
        return sender.submit(burst, service.url, body, secret, deliveries, pace).result()

    def reports_fetched():
        download = re.compile(rf"{large.full_name}/actions/artifacts/\d+/zip")
        return len({one.path for one in list(github.requests) if download.search(one.path)})

    server = service.serve()
    server.wait_for_log("is ready")
    service.deliver(sample.event, sample.payload)
    drain(service, server)
    # Only now, or the backfill of a new repository would read them before the burst.
    big = green_job(REPORT_TESTS)
    reports = 6 + deliveries // 150
    for _ in range(reports):
        large.ci(big)
    for delivery in finished(github):
        service.deliver(delivery.event, delivery.payload)
    before = wait_for(reports_fetched, lambda: server.log)
    rate, p99 = send()
    after = reports_fetched()
    assert after < reports, "the reports ran out before the burst did"
    print(f"flakybot:     {rate:.0f} deliveries/s, p99 {p99 * 1000:.0f} ms")
    how = f"{pace} a second" if pace else f"{CONCURRENCY} at once"
    print(f"  {deliveries} of {len(body)} bytes, {how}, all stored")
    print(f"  reports of {REPORT_TESTS} tests: {before} begun before, {after - before} during")
    if not pace:
        print(f"rate, flakybot to bare: {rate / bare_rate:.2f}x", flush=True)
    drain(service, server)
    ran = set(re.findall(r"Done in .* delivery=(\S+)", server.log))
    assert len(ran) >= deliveries + reports, f"only {len(ran)} deliveries became a job that ran"
    print("  each ran as a job", flush=True)
    if memory:
        measure_memory(service, server, send, deliveries)


@contextmanager
def deployed(postgres):
    """The stand-in, and a service with the queue's default timings."""
    with ExitStack() as stack:
        github = stack.enter_context(GitHub())
        env = github.environment | {"FLAKYBOT_QUEUE_POLL": "", "FLAKYBOT_QUEUE_BACKOFF": ""}
        if postgres:
            env["DATABASE_URL"] = stack.enter_context(Postgres(durable=True)).create()
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        yield github, stack.enter_context(Service(folder, env))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", action="store_true")
    parser.add_argument("--memory", action="store_true")
    parser.add_argument("--deliveries", type=int, default=5000, help="in each burst")
    parser.add_argument("--rate", type=int, help="deliveries a second")
    options = parser.parse_args()
    # The sender has a process of its own, so that the stand-in's threads do not slow it.
    with deployed(options.postgres) as (github, service), ProcessPoolExecutor(1, SPAWN) as sender:
        run(github, service, sender, options.deliveries, options.memory, options.rate)


if __name__ == "__main__":
    main()
