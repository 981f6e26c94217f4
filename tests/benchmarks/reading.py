"""How fast reports and logs are read, beside a peer in the same run.

python -m tests.benchmarks.reading [xml] [million] [log] [release] [flood] [sandbox] [start]

Each measure is the CPU time and peak memory of a process of its own.
"""

import gc
import gzip
import io
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

TOP = Path(__file__).parents[2]
RELEASE = "bf7e0d1"
MB = 1024 * 1024
STAMP = "2026-01-05T10:11:12.1234567Z "
NOISE = [
    "[ 42%] Building CXX object src/CMakeFiles/core.dir/operator/tensor/matrix_op_{n}.cc.o",
    "INFO:root:Epoch[3] Batch [{n}]\tSpeed: 5812.11 samples/sec\taccuracy=0.982812",
    "  Downloading package_{n}-1.2.3-py3-none-any.whl (62 kB)",
    "/usr/lib/python3/site.py:{n}: DeprecationWarning: this call will go away in a later release",
    "    return self.forward(inputs, state={n})",
    "",
]


def write_xml(path, count):
    """One test in 500 fails, one in 50 is skipped, and a third have parameters."""
    with path.open("w") as file:
        file.write(f'<?xml version="1.0"?><testsuites><testsuite name="pytest" tests="{count}">')
        for n in range(count):
            name = f"test_op_{n}[float32-{n % 7}]" if n % 3 == 0 else f"test_op_{n}"
            file.write(f'<testcase classname="tests.test_{n // 100}.TestOp" name="{name}" ')
            if n % 500 == 1:
                trace = f"def {name}():\n&gt;   assert {n} == 0\nE   assert {n} == 0"
                file.write(f'time="0.5"><failure message="assert">{trace}</failure></testcase>')
            elif n % 50 == 2:
                file.write('time="0"><skipped message="needs a GPU"/></testcase>')
            else:
                file.write(f'time="{n % 997 / 1000}"/>')
        file.write("</testsuite></testsuites>")


def write_log(path, size):
    """An Actions log of `pytest -v -s` in which each test prints 120 lines."""
    noise = "".join(f"{STAMP}{line.format(n=n)}\n" for n in range(20) for line in NOISE)
    with path.open("w") as file:
        file.write(f"{STAMP}=========== test session starts ===========\n")
        for n in range(size // len(noise)):
            seed = f"Setting test np/mx/python random seeds, use MXNET_TEST_SEED={n} to reproduce."
            file.write(f"{STAMP}tests/test_{n // 100}.py::test_op_{n} {seed}\n{noise}")
            file.write(f"{STAMP}{'FAILED' if n % 500 == 1 else 'PASSED'}\n")
        file.write(f"{STAMP}=========== 1 failed, 1 passed in 1.00s ===========\n")


def write_verbose_log(path, size):
    """`pytest -v`, a line a test."""
    with path.open("w") as file:
        file.write(f"{STAMP}=========== test session starts ===========\n")
        for n in range(size // 300):
            file.write(f"{STAMP}tests/test_{n // 100}.py::TestOp::test_op_{n} PASSED      [ 42%]\n")
        file.write(f"{STAMP}=========== 1 passed in 1.00s ===========\n")


def write_build_log(path, size):
    """A long build, then a short run of pytest."""
    write_verbose_log(path, 30_000)
    noise = "".join(f"{STAMP}{line.format(n=n)}\n" for n in range(20) for line in NOISE)
    path.write_text(noise * (size // len(noise)) + path.read_text())


def ours():
    from bot.model.runs import Origin
    from bot.reports.reading import read_report
    from bot.triage.facts import to_run

    origin = Origin(provider="upload", run="1", job="a", commit="0", finished_at=datetime.now(UTC))

    def read(path):
        with path.open("rb") as stream:
            report = read_report(stream)
        to_run(report=report, origin=origin)
        return len(report.results)

    return read


def reading_alone():
    from bot.reports.reading import read_report

    def read(path):
        with path.open("rb") as stream:
            return len(read_report(stream).results)

    return read


def junitparser():
    from junitparser import JUnitXml

    def read(path):
        suites = JUnitXml.fromfile(str(path))
        return len([(c.classname, c.name, c.result) for suite in suites for c in suite])

    return read


def bare_loop():
    def read(path):
        count = 0
        with path.open(encoding="utf-8") as lines:
            for _ in lines:
                count += 1
        return count

    return read


def measure(reader, path, rounds=1, source=TOP):
    """`source` is the folder whose `bot` does the reading."""
    command = [sys.executable, "-P", __file__, "--child", reader.__name__, str(path)]
    env = os.environ | {"PYTHONPATH": str(source)}
    return min(json.loads(subprocess.check_output(command, env=env)) for _ in range(rounds))


def unpack_release(folder, commit=RELEASE):
    archive = subprocess.check_output(["git", "archive", commit], cwd=TOP)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)


def beside_the_release(folder):
    """Three kinds of pytest log, read in turn by today's code and by the last release's."""
    unpack_release(folder)
    log = folder / "job.log"
    for write in (write_log, write_verbose_log, write_build_log):
        write(log, 30 * MB)
        rounds = [[measure(reading_alone, log, 1, at) for at in (TOP, folder)] for _ in range(5)]
        (own, _, count), (old, _, same) = map(min, zip(*rounds, strict=True))
        assert count == same
        print(f"{write.__doc__} {own:.2f} s, {RELEASE} {old:.2f} s, ratio {own / old:.2f}")


def flood():
    from bot.reports.bundles import read_bundle

    packed = gzip.compress(b"ok\n.\nF\n1\n" * 25_000_000, 1)
    started = time.process_time()
    [problem] = read_bundle(io.BytesIO(packed), "flood.gz").problems
    took = time.process_time() - started
    print(f"100 million lines in {len(packed) / MB:.1f} MB: {took:.2f} s. {problem}")


def sandboxed(xml):
    """The CPU time of a read, in this process and its child together."""
    from bot.ci.sandbox import run_limited
    from bot.reports.reading import read_report

    def used():
        return time.process_time() + run_limited(time.process_time)

    def milliseconds(read, rounds):
        started = used()
        for _ in range(rounds):
            with xml.open("rb") as file:
                read(file)
        return 1000 * (used() - started) / rounds

    gc.set_threshold(100_000)
    for count, rounds in ((1, 1), (100, 200), (100_000, 2)):
        write_xml(xml, count)
        here = milliseconds(read_report, rounds)
        there = milliseconds(lambda file: run_limited(read_report, file), rounds)
        print(f"{count:,} results: {there:.1f} ms in the sandbox, {here:.1f} ms without it")


def child(name, path):
    gc.set_threshold(100_000)  # as the server does
    read = globals()[name]()
    started = time.process_time()
    count = read(Path(path))
    seconds = time.process_time() - started
    print(json.dumps([seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, count]))


def main(wanted, folder):
    xml, log = folder / "report.xml", folder / "job.log"
    if wanted & {"xml", "million"}:
        write_xml(xml, 100_000)
        (own, _, count), (peer, _, same) = measure(ours, xml, 3), measure(junitparser, xml, 3)
        assert count == same
        print(f"100,000 results: {own:.2f} s, junitparser {peer:.2f} s, ratio {own / peer:.2f}")
    if "million" in wanted:
        write_xml(xml, 1_000_000)
        seconds, memory, _ = measure(ours, xml, 3)
        print(
            f"1,000,000 results: {seconds:.1f} s, {seconds / own:.1f} times that, {memory:.0f} MB"
        )
    if "log" in wanted:
        write_log(log, 500 * MB)
        (seconds, memory, count), (peer, _, _) = measure(ours, log), measure(bare_loop, log)
        print(
            f"500 MB log of {count:,} tests: {seconds:.1f} s in {memory:.0f} MB, "
            f"bare loop {peer:.2f} s, ratio {seconds / peer:.1f}"
        )
    if "release" in wanted:
        beside_the_release(folder)
    if "flood" in wanted:
        flood()
    if "sandbox" in wanted:
        sandboxed(xml)
    if "start" in wanted:
        write_xml(xml, 10)
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.check_output([Path(sys.executable).with_name("flakybot"), "parse", xml])
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        print(f"flakybot parse on a small file: {sum(after[:2]) - sum(before[:2]):.2f} s")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        child(*sys.argv[2:])
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(
                set(sys.argv[1:])
                or {"xml", "million", "log", "release", "flood", "sandbox", "start"},
                Path(scratch),
            )
