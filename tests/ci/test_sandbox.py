"""Strangers' files are read in a child process, which a limit can end."""

import gzip
import os
import re
import signal
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from operator import attrgetter

import pytest

from bot.ci import sandbox
from bot.ci.jenkins.builds import read_build
from bot.ci.jenkins.results import collect
from bot.ci.pull_sources import changed_tests_limited
from bot.ci.sandbox import Stopped, merge_limited, run_limited
from bot.errors import RetryLater
from bot.reports.merging import merge
from bot.reports.reading import NotAReport, read_report
from tests.ci.workflow_runs import collected, console, outcomes
from tests.jenkins import Stage
from tests.markers.sources import Memory
from tests.reports.reading import SAMPLES, sample
from tests.standin import Job

# Within every limit of size, and worth a minute of CPU time.
SLOW_LOG = "t.py::test_a FAILED\n" * 900_000
STOPPED = "reading it was stopped at the limit of 2 s of CPU time"


@pytest.fixture
def two_seconds(monkeypatch):
    monkeypatch.setattr(sandbox, "MAX_SECONDS", 2)


def test_every_sample_reads_as_it_does_in_this_process():
    for path in sorted(SAMPLES.iterdir()):
        with path.open("rb") as file:
            report, expected = run_limited(read_report, file), sample(path.name)
        assert (report, report.invocations) == (expected, expected.invocations)
        invocation = attrgetter("invocation")
        assert [*map(invocation, report.results)] == [*map(invocation, expected.results)]


def test_a_child_is_reused():
    assert run_limited(os.getpid) == run_limited(os.getpid) != os.getpid()


def test_the_callers_place_in_a_file_is_kept():
    with tempfile.TemporaryFile() as file:
        file.write(content := console("failed").encode() + b"noise\n" * 100_000)
        file.seek(0)
        start = file.read(10)
        assert len(run_limited(read_report, file).results) == 1
        assert start + file.read() == content


def test_an_error_is_raised_in_the_caller():
    with tempfile.TemporaryFile() as file, pytest.raises(NotAReport, match="it is empty"):
        run_limited(read_report, file)


def test_a_pattern_that_never_ends_is_stopped(monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(Stopped, match="s of CPU time"):
        patch.setattr(sandbox, "BASE_SECONDS", 0.05)
        run_limited(re.findall, "(a+)+b", "a" * 100)
    assert run_limited(len, "next") == 4


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_call_that_wants_too_much_memory_is_stopped():
    with pytest.raises(Stopped, match="limit of 2,048 MB of memory"):
        run_limited(bytes, sandbox.MAX_MEMORY)


def test_a_crash_is_final_and_a_kill_from_outside_is_not():
    with pytest.raises(Stopped, match=r"crashed .* SIGBUS"):
        run_limited(signal.raise_signal, signal.SIGBUS)
    with pytest.raises(RetryLater):
        run_limited(signal.raise_signal, signal.SIGKILL)


def test_a_child_that_leaves_as_it_is_chosen_is_replaced():
    first = run_limited(os.getpid)
    sandbox._idle[-1].channel.shutdown(1)  # it reads the end of its input, and exits
    assert run_limited(os.getpid) != first


def test_a_call_that_is_stuck_holds_up_no_other(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as threads:
        stuck = threads.submit(run_limited, pipe.read_text)
        with pipe.open("w") as writer:  # opens once the child is reading
            writer.write(str(run_limited(len, "four")))
        assert stuck.result() == "4"


def test_merging_is_limited_too(monkeypatch):
    reports, notes = [sample("pytest.xml"), sample("pytest_verbose.log")], []
    assert merge_limited(reports, notes.append) == merge(reports)
    monkeypatch.setattr(sandbox, "MAX_SECONDS", 0.001)
    reports[1].results *= 10_000
    assert merge_limited(reports, notes.append).format == "none"
    assert "2 reports and logs could not be read as one" in notes[0]


def test_a_pull_requests_sources_are_fetched_as_they_are_needed():
    files = {"go.mod": "module m", "a_test.go": "package m\nfunc TestA(t *testing.T) {}", "b": ""}
    source = Memory(files)

    changed = changed_tests_limited(source, ["a_test.go"], lambda _: b"")

    assert [test.test for test in changed.tests] == ["m::TestA"]
    assert source.reads == ["a_test.go", "go.mod"]


def test_a_source_file_that_the_parser_cannot_finish_is_stopped(monkeypatch):
    monkeypatch.setattr(sandbox, "MAX_SECONDS", 0.5)
    source = Memory({"ATest.java": "class ATest { int a = " + "a<" * 200_000 + "}"})

    changed = changed_tests_limited(source, ["ATest.java"], lambda _: b"")

    assert "s of CPU time" in changed.unread[0]


@pytest.mark.slow
def test_a_slow_artifact_or_log_costs_a_run_of_actions_nothing_else(github, two_seconds):
    artifacts = {"junit": {"slow.log.gz": gzip.compress(SLOW_LOG.encode(), 1)}}
    run = github.create_repo().ci(
        Job("a", "failure", console("failed"), artifacts), Job("b", "failure", SLOW_LOG)
    )

    found = collected(run)

    assert outcomes(found) == {"ci / a": ["failed"], "ci / b": []}
    assert found.problems == [
        f"The log of ci / b could not be read: {STOPPED}",
        f"Artifact junit could not be read: {STOPPED}",
    ]


@pytest.mark.slow
def test_a_slow_step_costs_a_build_of_jenkins_nothing_else(jenkins, client, two_seconds):
    stages = [Stage("Slow", SLOW_LOG), Stage("Test", console("failed"))]
    build = jenkins.multibranch("unix").branch("main").ran("a" * 40, stages=stages)

    found = collect(client, read_build(client, client.place(build.url)), "a" * 40)

    assert outcomes(found)["unix / Test"] == ["failed"]
    assert [problem.partition(" cannot be read: ")[2] for problem in found.problems] == [STOPPED]
