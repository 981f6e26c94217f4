"""Real JavaScript, Java and Rust runners and formatters, as `.ci/tools` installs them.

`outcomes(runner, folder)` runs a whole suite, and gives each test's outcome by its id in CI.
"""

import io
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from bot.reports.reading import read_report

TOOLS = Path(__file__).parents[1] / ".tools"
NODE_MODULES = TOOLS / "javascript/node_modules"
JARS = Path("/usr/share/java")
JUNIT = [
    *(f"junit-jupiter-{part}" for part in ("api", "engine", "params")),
    *(f"junit-platform-{part}" for part in ("commons", "engine", "launcher")),
    *("opentest4j", "apiguardian-api", "univocity-parsers"),
]
_CONSOLE = [
    *("junit-platform-console", "junit-platform-reporting", "junit-vintage-engine", "junit4"),
    *("opentest4j-reporting-events", "opentest4j-reporting-schema", "picocli", "hamcrest"),
]
_PROGRAMS = {"junit": "javac", "maven": "mvn", "nextest": "cargo-nextest", "kotlin": "kotlinc"}
SCRIPTS = ("jest", "vitest", "mocha", "playwright")

_VERSIONS = {"resources": "3.3.0", "compiler": "3.10.1", "surefire": "2.22.3"}


def maven_files(*libraries, more=""):
    """A build that takes `group:artifact:version` libraries, and its plugins, from Debian."""

    def tags(*values):
        names = ("groupId", "artifactId", "version")
        return "".join(
            f"<{name}>{value}</{name}>" for name, value in zip(names, values, strict=True)
        )

    plugins = (
        tags("org.apache.maven.plugins", f"maven-{n}-plugin", v) for n, v in _VERSIONS.items()
    )
    needs = "".join(f"<dependency>{tags(*one.split(':'))}</dependency>" for one in libraries)
    pom = f"""<project><modelVersion>4.0.0</modelVersion>{tags("shop", "shop", "1")}
  <properties>
    <maven.compiler.source>11</maven.compiler.source>
    <maven.compiler.target>11</maven.compiler.target>
    {more}
  </properties>
  <dependencies>{needs}</dependencies>
  <build><plugins>{"".join(f"<plugin>{one}</plugin>" for one in plugins)}</plugins></build>
</project>
"""
    return {"pom.xml": pom, ".mvn/maven.config": "-o\n-Dmaven.repo.local=/usr/share/maven-repo\n"}


JUPITER = [f"org.junit.jupiter:junit-jupiter-{part}:debian" for part in ("engine", "params")]
GRADLE_FILES = {
    "gradle.properties": "org.gradle.daemon=false\n",
    "settings.gradle": "rootProject.name = 'shop'\ninclude 'cart'\n",
    "cart/build.gradle": f"""plugins {{ id 'java' }}
dependencies {{ testImplementation files({[f"{JARS}/{jar}.jar" for jar in JUNIT]}) }}
test {{ useJUnitPlatform(); systemProperty 'shop.mode', 'ci' }}
""",
}


def need(*tools):
    for tool in tools:
        is_script = tool in (*SCRIPTS, "prettier", "google-java-format")
        is_there = (
            (NODE_MODULES / tool).exists() if is_script else shutil.which(_PROGRAMS.get(tool, tool))
        )
        if not is_there or (
            tool in ("junit", "maven", "gradle") and not (JARS / "junit4.jar").exists()
        ):
            pytest.skip(f"{tool} is not installed; run .ci/tools")


def link_node_modules(folder, packages=NODE_MODULES):
    """Link by link, so that a runner's caches land in the project."""
    if not (folder / "node_modules").exists():
        (folder / "node_modules").mkdir()
        for package in packages.iterdir():
            (folder / "node_modules" / package.name).symlink_to(package)


def run(folder, *command, check=False, env=None):
    done = subprocess.run(
        [*map(str, command)],
        cwd=folder,
        env=os.environ | {"NO_COLOR": "1"} | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    assert not (check and done.returncode), done.stdout[-3000:]
    return done


def outcomes(runner, folder, *arguments):
    """Tests of one id get their outcomes joined, as in `passed+skipped`."""
    if runner in SCRIPTS:
        link_node_modules(folder)
    found = {}
    for test, outcome in _RUNS[runner](folder, *arguments):
        found[test] = "+".join(sorted([*filter(None, found.get(test, "").split("+")), outcome]))
    assert found
    return found


def _read(*documents):
    reports = (read_report(io.BytesIO(document)) for document in documents)
    return [(one.test, str(one.outcome)) for report in reports for one in report.results]


def _script(runner, folder, *arguments, env=None):
    (folder / "report").unlink(missing_ok=True)
    done = run(folder, f"node_modules/.bin/{runner}", *arguments, env=env)
    assert (folder / "report").exists(), done.stdout
    return (folder / "report").read_bytes()


def _jest(folder, *arguments):
    report = json.loads(_script("jest", folder, "--json", "--outputFile=report", *arguments))
    return [
        (
            f"{os.path.relpath(file['name'], folder)}::{one['fullName']}",
            one["status"].replace("pending", "skipped"),
        )
        for file in report["testResults"]
        for one in file["assertionResults"]
    ]


def _vitest(folder, *arguments):
    return _read(
        _script("vitest", folder, "run", "--reporter=junit", "--outputFile=report", *arguments)
    )


def _mocha(folder, *arguments):
    report = json.loads(_script("mocha", folder, "-R", "json", "-O", "output=report", *arguments))
    kinds = {"passes": "passed", "pending": "skipped", "failures": "failed"}
    return [(one["fullTitle"], outcome) for key, outcome in kinds.items() for one in report[key]]


def _playwright(folder, *arguments):
    env = {"PLAYWRIGHT_JUNIT_OUTPUT_FILE": str(folder / "report")}
    return _read(_script("playwright", folder, "test", "--reporter=junit", *arguments, env=env))


def _cargo(folder, *arguments):
    done = run(folder, "cargo", "test", "--offline", "--no-fail-fast", "--tests", *arguments)
    assert "test result" in done.stdout, done.stdout
    return _read(done.stdout.encode())


def _junit(folder, *jars):
    classes = folder / "target/classes"
    shutil.rmtree(folder / "target", ignore_errors=True)
    path = [
        classes,
        *folder.glob("src/*/resources"),
        *(JARS / f"{j}.jar" for j in (*JUNIT, *_CONSOLE, *jars)),
    ]
    if kotlin := list(folder.glob("src/**/*.kt")):
        home = Path(shutil.which("kotlinc")).resolve().parents[1]
        path += [
            next(home.rglob(f"{n}.jar"))
            for n in ("kotlin-stdlib", "kotlin-test", "kotlin-test-junit5")
        ]
    joined = os.pathsep.join(map(str, path))
    compiler = ["kotlinc"] if kotlin else ["javac", "-encoding", "UTF-8", "-proc:none"]
    sources = kotlin or folder.glob("src/**/*.java")
    run(folder, *compiler, "-nowarn", "-cp", joined, "-d", classes, *sources, check=True)
    scan = [f"--scan-classpath={classes}", "--details=none", "--reports-dir=target/reports"]
    run(folder, "java", "-cp", joined, "org.junit.platform.console.ConsoleLauncher", *scan)
    return _read(*(file.read_bytes() for file in folder.glob("target/reports/*.xml")))


_RUNS = {
    "jest": _jest,
    "vitest": _vitest,
    "mocha": _mocha,
    "playwright": _playwright,
    "cargo": _cargo,
    "junit": _junit,
}


def reformat(folder, paths):
    """Runs each file's usual formatter over it, and gives the paths that it changed."""
    before = {path: (folder / path).read_bytes() for path in paths}
    if paths[0].endswith(".rs"):
        command = ["rustfmt", "--edition=2021"]
    elif paths[0].endswith(".java"):
        command = ["java", "-jar", next(NODE_MODULES.glob("google-java-format/lib/*.jar")), "-i"]
    else:
        command = [NODE_MODULES / ".bin/prettier", "--write"]
    run(folder, *command, *paths, check=True)
    return [path for path in paths if (folder / path).read_bytes() != before[path]]
