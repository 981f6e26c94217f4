"""Detect a project's test runner, and the commands that install it and write JUnit XML."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

from bot.model.frameworks import FRAMEWORKS, framework_named

PYTHON_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "pytest.ini", "conftest.py")
REQUIREMENTS = (
    "requirements*.txt",
    "*-requirements.txt",
    "requirements/*.txt",
    "test*/requirements.txt",
)
TEST_FILES = ("test_*.py", "*_test.py", "test*/test_*.py", "test*/*/test_*.py")


@dataclass(frozen=True, kw_only=True)
class Project:
    runner: str  # as people call it
    framework: str = ""
    set_up: tuple[str, ...] = ()  # shell commands
    junit: str  # a command that writes `reports`
    reports: str = "junit.xml"

    @property
    def is_driven(self) -> bool:
        """Whether reruns work without `rerun.command`."""
        return bool(framework_named(self.framework).driver)


# By framework: the package that a package.json names, and the command.
_NODE_JUNIT = {
    "vitest": (
        "vitest",
        "npx vitest run --reporter=default --reporter=junit --outputFile=junit.xml",
    ),
    "jest": ("jest", "npx jest --reporters=default --reporters=jest-junit  # npm i -D jest-junit"),
    "mocha": ("mocha", "npx mocha --reporter xunit --reporter-option output=junit.xml"),
    "playwright": (
        "@playwright/test",
        "PLAYWRIGHT_JUNIT_OUTPUT_NAME=junit.xml npx playwright test --reporter=list,junit",
    ),
}
_NODE_TEST = (
    "node --test --test-reporter=spec --test-reporter-destination=stdout"
    " --test-reporter=junit --test-reporter-destination=junit.xml"
)
_NODE_INSTALL = {
    "pnpm-lock.yaml": ("corepack enable", "pnpm install --frozen-lockfile"),
    "yarn.lock": ("corepack enable", "yarn install"),
    "package-lock.json": ("npm ci",),
    "npm-shrinkwrap.json": ("npm ci",),
}


def recognise(top: Path) -> list[Project]:
    """Return a `Project` for each test runner found in `top`, the likeliest first.

    A pyproject.toml or package.json may be there only for a linter.
    """
    found = [
        Project(
            runner=usual.runner,
            framework=row.id,
            set_up=usual.set_up,
            junit=usual.junit,
            reports=usual.reports,
        )
        for row in FRAMEWORKS.values()
        if (usual := row.project) and any(any(top.glob(pattern)) for pattern in usual.files)
    ]
    found = sorted([*found, *_node(top)], key=lambda project: not project.is_driven)
    has_tests = any(any(top.glob(pattern)) for pattern in TEST_FILES)
    if has_tests or "pytest" in _text(top, *PYTHON_FILES):
        return [_python(top), *found]
    return found or [_python(top)] * any((top / name).exists() for name in PYTHON_FILES)


def _node(top: Path) -> list[Project]:
    """Return the JavaScript test runners that package.json, or a monorepo's packages, name."""
    inner = (one.relative_to(top) for at in ("*", "*/*") for one in top.glob(f"{at}/package.json"))
    own = [str(one) for one in inner if "node_modules" not in one.parts]
    said = _text(top, "package.json", *own) if (top / "package.json").exists() else ""
    install = next((v for k, v in _NODE_INSTALL.items() if (top / k).exists()), ("npm install",))
    found: list[Project] = []
    if re.search(r'\bnode [^"]{0,200}--test\b|"borp"\s*:', said):
        found.append(
            Project(runner="node:test", framework="node", set_up=install, junit=_NODE_TEST)
        )
    for name, (package, junit) in _NODE_JUNIT.items():
        if re.search(rf'"{package}"\s*:', said):
            browsers = ("npx playwright install --with-deps",) * (name == "playwright")
            set_up = (*(() if found else install), *browsers)
            found.append(Project(runner=name.title(), framework=name, set_up=set_up, junit=junit))
    return found


def _python(top: Path) -> Project:
    try:
        pyproject = tomllib.loads(_text(top, "pyproject.toml"))
    except tomllib.TOMLDecodeError:
        pyproject = {}
    extras = pyproject.get("project", {}).get("optional-dependencies", {})
    wanted = []
    if {"project", "build-system"} & pyproject.keys() or (top / "setup.py").exists():
        extra = _for_tests(extras)
        wanted.append(f"-e '.[{extra}]'" if extra else "-e .")
    if group := _for_tests(pyproject.get("dependency-groups", {})):
        wanted.append(f"--group {group}")
    files = {file.relative_to(top).as_posix() for one in REQUIREMENTS for file in top.glob(one)}
    useful = r"(?:tests?/)?(?:(?:dev|test)-)?requirements(?:[-_/](?:dev|tests?|testing|base))?\.txt"
    wanted += [f"-r {name}" for name in sorted(files) if re.fullmatch(useful, name)]
    newer_pip = ("python -m pip install 'pip>=25.1'",) if group else ()  # for --group
    return Project(
        runner="pytest",
        framework="pytest",
        set_up=(*newer_pip, " ".join(["python -m pip install", *wanted, "pytest"])),
        junit="python -m pytest --junitxml=junit.xml",
    )


def _for_tests(names: object) -> str:
    known = names if isinstance(names, dict) else {}
    return next((name for name in ("test", "tests", "testing", "dev") if name in known), "")


def _text(top: Path, *names: str) -> str:
    files = [top / name for name in names if (top / name).is_file()]
    return "\n".join(file.read_text("utf-8-sig", errors="replace") for file in files)
