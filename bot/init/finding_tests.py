"""Guess from a workflow step's commands and name whether it runs tests.

Nothing is rewritten on the strength of this. A wrong yes copies a step too many, and a wrong no
leaves a job out, which `init` says.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from bot.errors import BadInput
from bot.workflows.expressions import EMBEDDED, as_text
from bot.workflows.values import Yaml, mapping

LONGEST_COMMAND = 2000  # characters that are looked at
MOST_COMMANDS = 2000  # of one step

_WORD = r"(?<![^\s/\\\"'(])(?:{})(?:\.(?:exe|cmd|bat))?(?![^\s\"')])"
# Runners that flakybot can learn from inside, and those that need `rerun.command`.
_HOOKED = re.compile(
    _WORD.format(
        r"py\.?test|-m unittest|(?:manage\.py|django-admin|-m django) test|go test|gotestsum|ginkgo"
        r"|ctest|cargo(?: [+-]\S+)* (?:test|nextest run|llvm-cov|hack(?: -\S+)* test)"
        r"|jest|vitest|_?mocha|playwright test|jasmine|node(?: -\S+)* --test"
    )
)
_BUILD_TOOL = re.compile(_WORD.format(r"mvnw?|gradlew?"))
_BUILD_GOAL = re.compile(r"[ :](?:\w*[tT]est\w*|verify|check|build|package|install)(?![^\s\"'])")
_UNHOOKED = re.compile(
    _WORD.format(
        r"ruby \S*test\S*|miri test|wasm-pack test|nosetests|nose2|stestr"
        r"|rspec|phpunit|pest|ava|tap|karma|cypress run|prove|bats"
        r"|(?:dotnet|bazel|bazelisk|deno|bun|mix|swift|flutter|dart|sbt|rails|meson|zig) test"
    )
)
_TASK_RUNNER = re.compile(
    _WORD.format(
        r"[gn]?make|just|task|rake|ninja|npm|npx|pnpm|yarn|bun|nx|turbo|lerna|grunt|gulp|composer"
        r"|hatch|pixi|poe|pdm|uvx?|poetry|pipenv|spin|invoke|inv|doit|mise|mage|xtask|cmake"
        r"|(?:cargo|cross)(?: \+\S+)?(?! (?:\+|build|check|clippy|doc|hack|fmt))(?= \S)"
        r"|python[\d.]*|pypy3?|coverage run|node|(?:ba)?sh|pwsh|docker|docker-compose|podman|nix"
        r"|\S{1,200}\.(?:sh|py|ps1|bat|cmd|[mc]?js)|\.{1,2}/\S{1,200}|(?:scripts?|bin|ci|hack)/\S{1,200}"
    )
)
_ENVIRONMENTS = re.compile(_WORD.format("tox|nox"))
_TEST_WORD = re.compile(
    r"(?<![a-z])(?:(?:run|py|unit|go|all|doc)?tests?(?:suite)?|testing|specs?|e2e|unit|integration"
    r"|cov|cover|coverage)(?![a-z])"
)
# Tasks that often run the tests among other things. So may make's default target.
_GENERAL_TASK = re.compile(
    r"(?:make|just|task|npm|pnpm|yarn|bun|poe|pixi|hatch|pdm|mise|xtask)\b.*"
    r" (?:check|verify|ci|all)(?![^\s\"':-])|^g?make(?: \w+=\S*| -j ?\S*)*$"
)
_OTHER_WORK = re.compile(
    r"(?<![a-z])(?:\w*lint\w*|docs?|documentation|types?|typing|type-?check\w*|mypy|pyright|style"
    r"|format\w*|fmt|flake8|ruff|black|prettier|clippy|pre-commit|spell\w*|tsc|tsd|dts"
    r"|size|audit|pep\d+|typescript|licenses?|changelog"
    r"|release|publish|deploy|codeql|reports?|upload|combine|codecov|coveralls)"
    r"(?![a-z])"
)
_ONLY_PREPARES = re.compile(
    r" (?:build|compile|setup|prepare|clean)[:_-](?!and)\S*$"
    r"|\bcoverage (?:xml|html|json|lcov|erase|report|combine)"
)
_RUNS_NOTHING = re.compile(
    r" --?(?:version|help|collect-only|no-run|notest|install-only|list\w*|dry-run|showconfig)\b"
    r"| -D(?:skipTests|maven\.test\.skip)(?!=false)| (?:-x|--exclude-task) test\b"
)
_SETS_UP = re.compile(
    r"^(?:\w+=\S* |(?:sudo|if|then|else|elif|do|!) )*"
    r"(?:echo|printf|cat|cd|pushd|mkdir|cp|mv|rm|ln|ls|export|git|gh|curl|wget|grep|sed|awk|test"
    r"|\[+|chmod|chown|tar|touch|find|which|for|case|source|\.|apt\S*|brew|choco|write-\w+)(?: |$)"
    r"|^\w+=(?:\"[^\"]*\"|\S*)$"
    r"| (?:install|uninstall|i|add|sync|download|pull|venv|lock|fetch|freeze)(?: |$)|npm ci\b"
    r"|docker(?:[ -]compose)?(?: -\S+ \S+)* (?:build|buildx|down|logs)\b"
)
# A runner behind one of these does not get the hooks' variables.
_OUT_OF_REACH = re.compile(
    _WORD.format(
        r"(?:docker|podman)(?:[ -]compose)?(?: -\S+ \S+)* (?:run|exec|up)|cibuildwheel|cross|ssh"
        r"|qemu-system\S*|vagrant|wsl|env -i|sudo(?! -E| --preserve-env)"
    )
)
# In the foreground: a detached container is a service.
_DOCKER_RUN = re.compile(r"^(?:docker|podman)(?:[ -]compose)? run(?!.* (?:-\w*d|--detach)\b)")
_OTHER_MACHINE = re.compile(
    r"vmactions/|cross-platform-actions/|run-on-arch|cibuildwheel|docker-run|^docker://|devcontainers/|tox-github"
    r"|android-emulator"
)
_HANDLES_RESULTS = re.compile(
    r"report|publish|result|summary|comment|annotat|upload|artifact|issue|checkout|setup|install|cache"
    r"|codecov|coveralls"
)


@dataclass(frozen=True)
class Sighting:
    """A command of a step that may run tests."""

    command: str
    is_a_runner: bool = False  # as opposed to a task or script that is named like one
    is_hooked: bool = True
    is_in_reach: bool = True  # not in a container or on a machine of its own


def sightings(step: Yaml, job_name: str = "") -> list[Sighting]:
    """Return the step's commands that may run tests."""
    name, action = as_text(step.get("name")).lower()[:200], as_text(step.get("uses")).lower()[:200]
    if "github-script" in action:
        return []
    found = [
        sighting
        for command in _commands(step)
        if (sighting := _sighting(command, name, job_name.lower()[:200]))
    ]
    is_others = action[:2] not in ("", "./", "$/") and not _HANDLES_RESULTS.search(action)
    is_named_so = _TEST_WORD.search(action.partition("@")[0]) or _says_it_tests(name)
    if (
        not found
        and is_others
        and (
            is_named_so
            or re.search(r"\b[tn]ox\b", action)
            or _is_for_tests_elsewhere(action, job_name)
        )
    ):
        found = [Sighting(action)]
    if not found and is_named_for_tests(job_name):
        contained = (command for command in _commands(step) if _DOCKER_RUN.search(command))
        found = [Sighting(command, is_in_reach=False) for command in contained]
    if not found and _says_it_tests(name):
        found = [
            Sighting(command, is_in_reach=not _OUT_OF_REACH.search(command))
            for command in _commands(step)
            if not (_is_set_up(command) or _names_other_work(job_name.lower()))
        ]
    if _OTHER_MACHINE.search(action) or as_text(step.get("shell")).startswith("wsl"):
        return [Sighting(sighting.command, is_in_reach=False) for sighting in found]
    return found


def is_named_for_tests(name: str) -> bool:
    return "test" in "".join(_TEST_WORD.findall(name.lower())) and not _OTHER_WORK.search(
        name.lower()
    )


def _is_for_tests_elsewhere(action: str, job_name: str) -> bool:
    return bool(_OTHER_MACHINE.search(action)) and is_named_for_tests(job_name)


def _names_other_work(name: str) -> bool:
    return bool(_OTHER_WORK.search(name)) and "test" not in name


def is_one_command(step: Yaml) -> bool:
    return "run" in step and len(list(_commands(step))) == 1


def _says_it_tests(name: str) -> bool:
    prepares = (
        r"(?:install|set ?up|prepare|build|compile|download|start|create|cache|restore|generate"
        r"|checkout)"
    )
    runs_too = re.search(r"\b(?:and|&) (?:run )?test", name)
    is_for_tests = bool(_TEST_WORD.search(name)) and not _OTHER_WORK.search(name)
    return is_for_tests and bool(runs_too or not re.search(rf"\b{prepares}", name))


def _commands(step: Yaml) -> Iterator[str]:
    given = mapping(step.get("with"))
    scripts = [step.get("run"), *(given.get(key) for key in ("run", "script", "cmd", "runCmd"))]
    tool = re.search(r"cargo|gradle", as_text(step.get("uses")))
    words = [tool and tool[0], *(given.get(key) for key in ("command", "args", "arguments"))]
    scripts.append(" ".join(map(as_text, words)))
    script = EMBEDDED.sub(
        lambda found: "$" + "_".join(re.findall(r"\w+", found[1])), "\n".join(map(as_text, scripts))
    )
    script = re.sub(r"(?m)(?:^| )#.*", "", re.sub(r"[\\`]\r?\n", " ", script))
    commands = [" ".join(command.split()) for command in re.split(r"[\n;|]|&&", script)]
    if len(commands) > 10 * MOST_COMMANDS:
        raise BadInput(f"a step has more than {10 * MOST_COMMANDS:,} commands")
    return (command[:LONGEST_COMMAND] for command in commands[-MOST_COMMANDS:] if command)


def _is_set_up(command: str) -> bool:
    return bool(_SETS_UP.search(command.lower()) or _RUNS_NOTHING.search(command))


def _sighting(command: str, step_name: str, job_name: str) -> Sighting | None:
    is_in_reach = not _OUT_OF_REACH.search(command)
    if (tool := _BUILD_TOOL.search(command)) and not _RUNS_NOTHING.search(command):
        rest = command[tool.end() :]
        # With options alone, the build's default goal runs.
        has_goal = _BUILD_GOAL.search(rest) or "$" in rest or not re.search(r" [^-]", rest)
        if has_goal and not _SETS_UP.search(command[: tool.end()]):
            return Sighting(command, True, True, is_in_reach)
    if _is_set_up(command):
        return None
    if (is_hooked := bool(_HOOKED.search(command))) or _UNHOOKED.search(command):
        return Sighting(command, True, is_hooked, is_in_reach)
    if not (runner := _ENVIRONMENTS.search(command) or _TASK_RUNNER.search(command)):
        return None
    words = command[runner.start() :].lower()
    is_general = runner.re is _ENVIRONMENTS or bool(_GENERAL_TASK.search(words))
    words = re.sub(r" --?(?!test)\S+| \w+=\S*", "", words)
    tasks = [word for word in re.split(r"[ ,]", words) if not _OTHER_WORK.search(word)]
    if any(map(_TEST_WORD.search, tasks)):
        is_likely = not _ONLY_PREPARES.search(words)
    else:
        is_other_work = _OTHER_WORK.search(words) or any(
            map(_names_other_work, (step_name, job_name))
        )
        is_likely = is_general and not is_other_work
    return Sighting(command, is_in_reach=is_in_reach) if is_likely else None
