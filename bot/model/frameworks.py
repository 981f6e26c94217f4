"""The test frameworks, one row each. To add one, write its modules and give it a row.

Readers, markers and drivers lie in higher layers, so a row holds only their names, as `module` or
`module:Class`. Each of those layers loads the names from its own folder, in one place.
"""

from collections.abc import Callable
from dataclasses import dataclass

from bot.model import reproduce_commands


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
    # Its frameworks find tests by the same ids, so the one that the server names is always right.
    frameworks_are_alike: bool = False
    has_several_drivers: bool = False  # a file's suffix does not tell which one runs it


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
    variable_flag: str = ""  # without which its tests do not see a variable
    one_record_a_test: bool = False  # in JUnit XML, so a second with that name is a namesake's
    # Each test is a program of its own: it shares no process with other tests, is handed no
    # flags, and tells its error only in its output.
    runs_programs: bool = False


_PYTHON_VERSION = r"(?<![\d.])(?:py(?:thon)?-?)?(3\.\d{1,2})(?![\d])|\bc?py(3\d{1,2})\b"
_NODE_VERSION = r"node(?:\.?js)?\W{0,2}v?(\d{2})\b|\b(\d{2})\.x\b"

PYTHON = Language(
    "python",
    "Python",
    "python.locating",
    (".py",),
    tool=Tool("python", ("python --version", "python3 --version"), _PYTHON_VERSION),
)
JAVASCRIPT = Language(
    "javascript",
    "JavaScript",
    "javascript.locating",
    (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts"),
    tool=Tool("node", ("node --version",), _NODE_VERSION, version=r"\d+"),
    has_several_drivers=True,
)
JVM = Language(
    "java",
    "JUnit",
    "jvm.locating",
    (".java", ".kt"),
    tool=Tool("java", ("java -version",), r"(?:java|jdk)\W{0,2}(\d{1,2})\b", version=r"\d+"),
    has_several_drivers=True,
)
GO = Language(
    "go",
    "Go",
    "go.locating",
    (".go",),
    tool=Tool("go", ("go env GOVERSION",), r"(?<![\d.])(1\.[1-9]\d)(?!\d)"),
    test_files=r"_test\.go\Z",
)
RUST = Language(
    "rust",
    "Rust",
    "rust.locating",
    (".rs",),
    tool=Tool("rust", ("rustc --version",), r"(?<![\d.])(1\.\d{2,3})(?!\d)"),
    test_files=".",  # unit tests stand beside the code
    frameworks_are_alike=True,
    has_several_drivers=True,
)
_CPP_SUFFIXES = (".cc", ".cpp", ".cxx", ".c++", ".cu", ".mm", ".h", ".hpp")

# Where two readers or traces fit the same text, the earlier row has it.
_ROWS = (
    Framework(
        "pytest",
        readers=("pytest_plugins:PytestWithPlugins",),
        suite_names=("pytest", "pytest tests"),
        trace=r"^E {3}|^\S+\.py:\d+: ",
        language=PYTHON,
        driver="pytest:PytestDriver",
        command=reproduce_commands.pytest,
        shuffled_with=reproduce_commands.all_of_pytest,
        has_xfail=True,
        dump_hides_class=True,
        errors_come_last=True,
    ),
    Framework(
        "nose",
        readers=("django:Django",),
        suite_names=("nosetests",),
        trace=r'[/\\]nose[/\\]case\.py"',
        language=PYTHON,
        command=reproduce_commands.nose,
        errors_come_last=True,
    ),
    Framework(
        "django",
        built_on="unittest",
        readers=("django:Django",),
        trace=r'[/\\]django[/\\](?:test|db)[/\\]\w[^"\n]{0,100}\.py", line ',
        language=PYTHON,
        driver="unittest:DjangoDriver",
        command=reproduce_commands.django,
        shuffled_with=reproduce_commands.all_of_django,
        errors_come_last=True,
    ),
    Framework(
        "unittest",
        readers=("django:Django",),
        suite_names=("nose2-junit",),
        trace=r"^Traceback \(most recent call last\)",
        language=PYTHON,
        command=reproduce_commands.unittest,
        errors_come_last=True,
    ),
    Framework(
        "go",
        readers=("gotestsum:Gotestsum", "go:GoJson"),
        trace=r"^ *(?:=== RUN|--- FAIL:) |_test\.go:\d+",
        language=GO,
        driver="go:Go",
        command=reproduce_commands.go,
        shuffled_with=reproduce_commands.go_package,
    ),
    Framework(
        "ginkgo",
        language=GO,
        driver="ginkgo:GinkgoDriver",
        command=reproduce_commands.ginkgo,
        shuffled_with=reproduce_commands.ginkgo_suite,
        error_finder="ginkgo_error",
    ),
    Framework(
        "gtest",
        readers=("gtest:GTest",),
        suite_names=("AllTests",),
        language=Language("gtest", "gtest", "gtest", _CPP_SUFFIXES),
        driver="cmake:Gtest",
        command=reproduce_commands.gtest,
        shuffled_with=reproduce_commands.gtest_program,
        needs_suite_in_title=True,
    ),
    Framework(
        "ctest",
        readers=("ctest:CTest",),
        language=Language("ctest", "ctest", "ctest", (".cmake",), test_files="."),
        driver="cmake:Ctest",
        command=reproduce_commands.ctest,
        runs_programs=True,
        failure_exit_code=8,
    ),
    Framework(
        "jest",
        readers=("jest:Jest",),
        suite_names=("jest tests",),
        trace=r"node_modules[/\\]jest-",
        language=JAVASCRIPT,
        driver="javascript:JestDriver",
        command=reproduce_commands.jest,
        shuffled_with=reproduce_commands.jest_file,
        one_record_a_test=True,
        xml_omits_file=True,
        xml_ids_need_work=True,
    ),
    Framework(
        "vitest",
        readers=("vitest:Vitest",),
        suite_names=("vitest tests",),
        xml_hides_errors=True,
        language=JAVASCRIPT,
        driver="javascript:VitestDriver",
        command=reproduce_commands.vitest,
        shuffled_with=reproduce_commands.vitest_file,
        one_record_a_test=True,
        error_finder="script_error",
    ),
    Framework(
        "playwright",
        readers=("playwright:Playwright",),
        xml_hides_errors=True,
        language=JAVASCRIPT,
        driver="javascript:PlaywrightDriver",
        command=reproduce_commands.playwright,
        one_record_a_test=True,
        error_finder="playwright_error",
        suite_attributes="name timestamp hostname tests failures skipped time errors",
        xml_ids_need_work=True,
    ),
    Framework(
        "mocha",
        readers=("cypress:Cypress",),
        suite_names=("Mocha Tests",),
        language=JAVASCRIPT,
        driver="javascript:MochaDriver",
        command=reproduce_commands.mocha,
        one_record_a_test=True,
        error_finder="mocha_error",
        exits_with_count=True,
        xml_ids_need_work=True,
    ),
    Framework(
        "node",
        readers=("node:NodeSpec",),
        language=JAVASCRIPT,
        driver="node:NodeDriver",
        command=reproduce_commands.node,
        shuffled_with=reproduce_commands.node_file,
        one_record_a_test=True,
        flags_come_first=True,
        error_finder="node_error",
        suite_attributes="name time disabled errors tests failures skipped hostname",
        xml_ids_need_work=True,
    ),
    Framework(
        "jasmine",
        language=JAVASCRIPT,
        driver="javascript:JasmineDriver",
        command=reproduce_commands.jasmine,
        shuffled_with=reproduce_commands.all_of_jasmine,
    ),
    Framework(
        "cypress",
        readers=("cypress:Cypress",),
        built_on="mocha",
        language=JAVASCRIPT,
        command=reproduce_commands.cypress,
        error_finder="mocha_error",
    ),
    Framework(
        "maven",
        readers=("maven:Maven",),
        language=JVM,
        driver="jvm:MavenDriver",
        command=reproduce_commands.maven,
        shuffled_with=reproduce_commands.maven_class,
    ),
    Framework(
        "gradle",
        readers=("gradle:Gradle",),
        counts_tasks=True,
        trace=r"^[ \t]*+at (?:\S+/)?org\.gradle\.",
        language=JVM,
        driver="jvm:GradleDriver",
        command=reproduce_commands.gradle,
        shuffled_with=reproduce_commands.gradle_class,
        suite_attributes="name tests skipped failures errors timestamp hostname time",
    ),
    Framework(
        "cargo",
        readers=("cargo:Cargo",),
        language=RUST,
        driver="cargo:CargoDriver",
        command=reproduce_commands.cargo,
        shuffled_with=reproduce_commands.cargo_target,
        error_finder="rust_error",
        failure_exit_code=101,
    ),
    Framework(
        "nextest",
        readers=("nextest:Nextest",),
        suite_names=("nextest-run",),
        language=RUST,
        driver="cargo:NextestDriver",
        command=reproduce_commands.nextest,
        one_record_a_test=True,
        error_finder="rust_error",
        failure_exit_code=100,
    ),
    Framework(
        "rspec",
        readers=("ruby:RSpec",),
        suite_names=("rspec",),
        command=reproduce_commands.rspec,
        shuffled_with=reproduce_commands.all_of_rspec,
        one_record_a_test=True,
        error_finder="rspec_error",
    ),
    Framework(
        "minitest",
        readers=("ruby:Minitest",),
        command=reproduce_commands.minitest,
        shuffled_with=reproduce_commands.all_of_minitest,
        error_finder="minitest_error",
    ),
    Framework(
        "dotnet",
        readers=("dotnet:DotNetTest",),
        command=reproduce_commands.dotnet,
        error_finder="dotnet_error",
    ),
    Framework(
        "bazel",
        readers=("bazel:Bazel",),
        command=reproduce_commands.bazel,
        runs_programs=True,
        variable_flag="--test_env",
        failure_exit_code=3,
    ),
)

FRAMEWORKS = {row.id: row for row in _ROWS}
LANGUAGES = {row.language.id: row.language for row in _ROWS if row.language}
TOOLS = {language.tool.name: language.tool for language in LANGUAGES.values() if language.tool}
UNKNOWN = Framework("unknown")


def framework_named(name: str) -> Framework:
    """Its row. An empty or unknown name gets one with no modules and no traits."""
    return FRAMEWORKS.get(name, UNKNOWN)


def is_named(name: str) -> bool:
    """Whether a report or a person said which framework it is, even one that has no row."""
    return name not in ("", UNKNOWN.id)


def usual_framework(language: str | None) -> Framework:
    """The one to assume for a test known only from its source: the language's first row."""
    return next((row for row in _ROWS if row.language and row.language.id == language), UNKNOWN)
