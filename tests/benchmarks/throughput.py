"""Distinct runs from delivery to issue, through real processes, beside the last release.

    python -m tests.benchmarks.throughput [--postgres] [--workers 2] [--runs 100] [--alone]

Each run has a commit of its own and 8 jobs: 6 print pytest's dots for 1,000 tests and upload JUnit
XML, and 2 lint. Every fifth run fails one of four tests, which passes on the retry. All are
delivered at once, and the clock stops when the four issues are there and no job is left. The
stand-in answers at once and shares the machine, so the workers' CPU time is given too.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

from tests.benchmarks.load import deployed, finished
from tests.benchmarks.reading import RELEASE, unpack_release
from tests.processes import wait_for
from tests.scenarios.story import FILE, SOURCE, TESTS, job
from tests.standin import Job, contract

SUITE = [*TESTS, *(f"test_{n}" for n in range(1000 - len(TESTS)))]
FLAKY = SUITE[-4:]


def tested(name, fails=()):
    dots = "".join("F" if test in fails else "." for test in SUITE)
    lines = [f"{dots[at : at + 72]} [ 50%]" for at in range(0, len(dots), 72)]
    ending = [f"FAILED {FILE}::{test} - AssertionError" for test in fails]
    ending.append(f"=== {'1 failed, ' * len(fails)}{len(SUITE) - len(fails)} passed in 9.00s ===")
    opening = ["Collecting a-package"] * 300 + ["=== test session starts ==="]
    log = "\n".join([*opening, f"{FILE} {lines[0]}", *lines[1:], *ending])
    return job(name, fails, tests=SUITE, log=log)


def cpu_seconds(processes):
    stats = (Path(f"/proc/{one.pid}/stat").read_text().rpartition(")")[2] for one in processes)
    return sum(int(n) for one in stats for n in one.split()[11:13]) / os.sysconf("SC_CLK_TCK")


def measure(options, source=None):
    with deployed(options.postgres) as (github, service):
        if source:
            service.env["PYTHONPATH"] = source
        repo = github.create_repo(files={FILE: SOURCE})
        service.serve("--workers", "0")
        workers = [service.worker() for _ in range(options.workers)]
        for delivery in github.take(()):
            service.deliver(delivery.event, delivery.payload)
        service.wait_until_idle()
        green = [tested(f"test ({n})") for n in range(6)] + [Job("lint"), Job("types")]
        for n in range(options.runs):
            repo.commit({"NEWS": str(n)})
            if n % 5:
                repo.ci(*green)
            else:
                repo.ci(tested(green[0].name, [FLAKY[n // 5 % 4]]), *green[1:]).rerun(green[0])
        deliveries, calls = finished(github), len(github.requests)
        started, cpu = time.perf_counter(), cpu_seconds(workers)
        for delivery in deliveries:
            service.deliver(delivery.event, delivery.payload)
        service.wait_until_idle()
        seconds, cpu = time.perf_counter() - started, cpu_seconds(workers) - cpu
        wait_for(lambda: sum(one.title.startswith("Flaky") for one in repo.issues) == len(FLAKY))
        assert not service.metric("flakybot_jobs_set_aside"), service.log[-3000:]
        calls = len(github.requests) - calls
    print(
        f"{RELEASE if source else 'today'}: {options.runs / seconds:.2f} runs/s; a run takes "
        f"{cpu / options.runs * 1000:.0f} ms of CPU and {calls / options.runs:.1f} requests",
        flush=True,
    )
    return seconds, cpu


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--postgres", action="store_true")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--alone", action="store_true", help="without the release")
    options = parser.parse_args()
    contract.SPEC = Path("none")  # checking each reply would cost more than making it
    seconds, cpu = measure(options)
    if not options.alone:
        with tempfile.TemporaryDirectory() as folder:
            unpack_release(folder)
            old_seconds, old_cpu = measure(options, folder)
        print(f"{old_seconds / seconds:.2f} times the rate, in {cpu / old_cpu:.2f} of the CPU time")


if __name__ == "__main__":
    main()
