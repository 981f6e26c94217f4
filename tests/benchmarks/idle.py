"""An idle service: the CPU that it uses, and how soon a flake becomes an issue.

    python -m tests.benchmarks.idle [--postgres]

The chain runs from the delivery of a green retry, through reading it and two passes, until the
stand-in has the issue. Its peer is the time that those jobs ran: the rest is the queue's.
Needs Linux. The database server's own CPU is not counted.
"""

import argparse
import os
import re
import statistics
import time
from pathlib import Path

from tests.benchmarks.load import deployed, drain, finished, worker_of
from tests.scenarios.story import FILE, SOURCE, job

CHAINS = 7
IDLE_SECONDS = 20


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def chain(github, service, server, number):
    """Seconds until the issue exists, and those that the chain's jobs took."""
    repo = github.create_repo(f"example/shop-{number}", {FILE: SOURCE})
    run = repo.ci(job(fails="test_dot"))
    [red] = finished(github)
    service.deliver(red.event, red.payload)
    drain(service, server)
    run.rerun(job())
    [green] = finished(github)

    started = time.perf_counter()
    service.deliver(green.event, green.payload, f"green-{number}")
    while not any("test_dot" in issue.title for issue in repo.issues):
        assert time.perf_counter() - started < 60, server.log[-3000:]
        time.sleep(0.005)
    took = time.perf_counter() - started
    drain(service, server)
    lines = re.findall(rf"Done in (\S+) s job=(\S+) .*delivery=green-{number}\b", server.log)
    first_runs = {name: float(seconds) for seconds, name in reversed(lines)}
    return took, sum(
        first_runs[name] for name in ("read_workflow_run", "update_repository", "publish")
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", action="store_true")
    with deployed(parser.parse_args().postgres) as (github, service):
        server = service.serve()
        server.wait_for_log("is ready")
        chains = [chain(github, service, server, number) for number in range(CHAINS)]
        took, worked = map(statistics.median, zip(*chains, strict=True))
        print(f"delivery to issue, median of {CHAINS}: {took:.2f} s; its jobs ran {worked:.2f} s")
        print(f"chain to its jobs: {took / worked:.2f}x", flush=True)

        pids = {"server": server.pid, "worker": worker_of(server)}
        before = {name: cpu_seconds(pid) for name, pid in pids.items()}
        time.sleep(IDLE_SECONDS)
        for name, pid in pids.items():
            print(f"idle {name}: {(cpu_seconds(pid) - before[name]) / IDLE_SECONDS:.1%} of a core")


if __name__ == "__main__":
    main()
