"""List the supported test frameworks, one row each. To add one, write its modules and a row.

Readers, markers and drivers lie in higher layers, so a row holds only their names, as `module` or
`module:Class`. Each of those layers loads the names from its own folder, in one place.
"""

from bot.model import reproduce_commands
from bot.model.framework_rows import Framework, Language, Tool, UsualProject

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
    id_pattern=r".* .*|(?![Tt]est|.*::)[^._]*",  # a title, or a word that is no function's name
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
    id_pattern=r"[\w:/#-]+|.*\.rs - .*",
    manifest="Cargo.toml",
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
        fail_fast_flags=("-x", "--maxfail"),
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
        fail_fast_flags=("--failfast",),
    ),
    Framework(
        "unittest",
        readers=("django:Django",),
        suite_names=("nose2-junit",),
        trace=r"^Traceback \(most recent call last\)",
        language=PYTHON,
        command=reproduce_commands.unittest,
        errors_come_last=True,
        fail_fast_flags=("--failfast",),
    ),
    Framework(
        "go",
        readers=("gotestsum:Gotestsum", "go:GoJson"),
        trace=r"^ *(?:=== RUN|--- FAIL:) |_test\.go:\d+",
        language=GO,
        driver="go:Go",
        command=reproduce_commands.go,
        shuffled_with=reproduce_commands.go_package,
        project=UsualProject(
            runner="go test",
            files=("go.mod",),
            set_up=("go mod download",),
            junit="go run gotest.tools/gotestsum@v1.13.0 --junitfile junit.xml",
        ),
        fail_fast_flags=("-failfast",),
    ),
    Framework(
        "ginkgo",
        language=GO,
        driver="ginkgo:GinkgoDriver",
        command=reproduce_commands.ginkgo,
        shuffled_with=reproduce_commands.ginkgo_suite,
        error_finder="ginkgo_error",
        fail_fast_flags=("--fail-fast",),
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
        fail_fast_flags=("--gtest_fail_fast",),
    ),
    Framework(
        "ctest",
        readers=("ctest:CTest",),
        language=Language("ctest", "ctest", "ctest", (".cmake",), test_files="."),
        driver="cmake:Ctest",
        command=reproduce_commands.ctest,
        runs_programs=True,
        failure_exit_code=8,
        project=UsualProject(
            runner="CTest",
            files=("CMakeLists.txt",),
            set_up=("cmake -S . -B build", "cmake --build build --parallel"),
            junit="ctest --test-dir build --output-on-failure --output-junit junit.xml",
            reports="build/junit.xml",
        ),
        fail_fast_flags=("--stop-on-failure",),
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
        fail_fast_flags=("--bail",),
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
        fail_fast_flags=("--bail",),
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
        fail_fast_flags=("--max-failures",),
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
        fail_fast_flags=("--bail",),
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
        project=UsualProject(
            runner="Maven",
            files=("pom.xml",),
            junit="mvn -B test",
            reports="**/surefire-reports/TEST-*.xml",
        ),
        keep_going_flag="--fail-at-end",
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
        project=UsualProject(
            runner="Gradle",
            files=("*.gradle*",),
            junit="./gradlew test",
            reports="**/test-results/**/TEST-*.xml",
        ),
        keep_going_flag="--continue",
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
        project=UsualProject(
            runner="cargo",
            files=("Cargo.toml",),
            set_up=("cargo fetch",),
            junit="cargo nextest run  # set profile.default.junit.path in .config/nextest.toml",
            reports="target/nextest/*/*.xml",
        ),
        keep_going_flag="--no-fail-fast",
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
        keep_going_flag="--no-fail-fast",
    ),
    Framework(
        "rspec",
        readers=("ruby:RSpec",),
        suite_names=("rspec",),
        command=reproduce_commands.rspec,
        shuffled_with=reproduce_commands.all_of_rspec,
        one_record_a_test=True,
        error_finder="rspec_error",
        fail_fast_flags=("--fail-fast",),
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
        project=UsualProject(
            runner="dotnet test",
            files=(
                "*.sln*",
                "*.csproj",
            ),
            junit="dotnet test --logger trx",
            reports="**/*.trx",
        ),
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
    """Look up a framework. An empty or unknown name gets a row with no modules or traits."""
    return FRAMEWORKS.get(name, UNKNOWN)


def is_named(name: str) -> bool:
    """Return whether a report or a person named the framework, even one that has no row."""
    return name not in ("", UNKNOWN.id)


def usual_framework(language: str | None) -> Framework:
    """Return a language's first framework, to assume for a test known only from its source."""
    return next((row for row in _ROWS if row.language and row.language.id == language), UNKNOWN)
