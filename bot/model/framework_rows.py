"""Define the dataclasses that describe a test framework and its language, for frameworks.py."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Tool:
    """A language's interpreter or compiler, whose version CI's matrices vary."""

    name: str  # sent in answers, so it never changes
    version_commands: tuple[str, ...]  # the first that works is used
    in_job_name: str  # a pattern that finds its version in a job's name, in lower case
    version: str = r"\d+\.\d+"  # the part of a version that sets two jobs apart


@dataclass(frozen=True)
class Language:
    """Source files in which skips are written one way. Several frameworks may share them."""

    id: str
    title: str
    marker: str  # a module in bot/markers/
    suffixes: tuple[str, ...]
    tool: Tool | None = None
    # A pattern for the paths that hold its tests, in place of the usual `test` and `spec`.
    test_files: str = ""
    id_pattern: str = ".*"  # what an id without a file looks like, to rule the language out quickly
    manifest: str = ""  # the file that marks a package, whose folder may start an id
    # Its frameworks find tests by the same ids, so the one that the server names is always right.
    frameworks_are_alike: bool = False
    has_several_drivers: bool = False  # a file's suffix does not tell which one runs it


@dataclass(frozen=True, kw_only=True)
class UsualProject:
    """How `flakybot init` recognises a project of a framework, and what it assumes of one."""

    runner: str  # as people call it
    files: tuple[str, ...]  # patterns, of which one fits a file at the project's top
    set_up: tuple[str, ...] = ()  # shell commands
    junit: str  # a command that writes `reports`
    reports: str = "junit.xml"


@dataclass(frozen=True)
class Framework:
    id: str  # stored with results and tests, and sent to the runner, so it never changes
    readers: tuple[str, ...] = ()  # of its console, in bot/reports/logs/
    suite_names: tuple[str, ...] = ()  # what it calls the suite in JUnit XML
    # For JUnit XML with no such name: the attributes of its suites, in order.
    suite_attributes: str = ""
    trace: str = ""  # a pattern that tells its failures in JUnit XML with no such name
    built_on: str = ""  # the framework that its JUnit XML is taken for
    error_finder: str = ""  # in bot/reports/runner_errors.py, if it wraps errors in its own words
    failure_exit_code: int = 1  # when tests failed, and nothing worse happened
    language: Language | None = None  # None: its skips are edited by hand
    project: UsualProject | None = None  # init looks deeper for Python's and JavaScript's
    driver: str = ""  # in bot/runner/drivers/; without one, reruns need `rerun.command`
    command: Callable[[str, str | None, bool], list[str]] | None = None  # reproduces a failure
    # Runs all the tests that are shuffled together with this one, so that a seed gives their order.
    shuffled_with: Callable[[str, str | None], list[str]] | None = None

    has_xfail: bool = False  # a test can be marked to run, and be allowed to fail
    dump_hides_class: bool = False  # a test that crashed is named without its class
    errors_come_last: bool = False  # its console tells no error until the run ends
    needs_suite_in_title: bool = False  # a test's own name, such as `Basic`, says little
    xml_omits_file: bool = False  # its JUnit XML names a test by its title alone
    xml_ids_need_work: bool = False  # a record's class and name alone do not make its id
    exits_with_count: bool = False  # its exit code is the number of failures
    xml_hides_errors: bool = False  # its JUnit XML leaves out errors outside tests
    counts_tasks: bool = False  # its console counts no tests in a green run
    flags_come_first: bool = False  # its command takes no flag after a file
    keep_going_flag: str = ""  # without which a failure ends its run
    fail_fast_flags: tuple[str, ...] = ()  # with which a failure ends its run
    variable_flag: str = ""  # without which its tests do not see a variable
    one_record_a_test: bool = False  # in JUnit XML, so a second with that name is a namesake's
    # Each test is a program of its own: it shares no process with other tests, is handed no
    # flags, and tells its error only in its output.
    runs_programs: bool = False
