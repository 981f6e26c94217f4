"""Read a Jenkins pipeline's stages and their steps from its flow graph.

The console mixes the lines of parallel branches without marking them, so one test's name can be
followed by another's verdict. Each step's own log is read instead. The graph comes with Pipeline
itself, so this needs neither Blue Ocean nor Stage View.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import Any

from bot.ci.jenkins.addresses import BuildPath
from bot.ci.jenkins.builds import of_actions
from bot.ci.jenkins.server import Jenkins

Names = tuple[str, ...]
Node = dict[str, Any]

_TREE = "actions[nodes[id,parents,displayName,iconColor]]"
_BRANCH = "Branch: "
_TRY = "Retry the body up to N times : Body : Start"
_AGENT = "Allocate node : Start"
# Steps that run none of the project's programs, so their logs are not worth a request.
_CHORES = frozenset(
    {
        "Archive JUnit-formatted test results",
        "Archive the artifacts",
        "Check out from version control",
        "Checks if running on a Unix-like node",
        "Delete workspace when build is done",
        "Determine current directory",
        "Error signal",
        "Git",
        "Print Message",
        "Read file from workspace",
        "Recursively delete the current directory from the workspace",
        "Restore files previously stashed",
        "Sleep",
        "Stash some files to be used later in the build",
        "Verify if file exists in workspace",
        "Write file to workspace",
    }
)


@dataclass(slots=True)
class Stage:
    names: Names  # the stages and parallel branches around it, outermost first
    branches: Names = ()  # the parallel branches alone
    steps: list[str] = field(default_factory=list)  # the ids of those that may have run tests
    retried: list[str] = field(default_factory=list)  # those of tries that `retry` repeated
    agent: str = ""  # the id of the `node` step around it, whose log names the machine
    red: bool = False
    aborted: bool = False


def read_stages(jenkins: Jenkins, build: BuildPath) -> list[Stage]:
    """Return a build's stages, or an empty list if it is not a pipeline."""
    nodes = of_actions(jenkins.api(build.path, _TREE), "nodes")
    nodes.sort(key=lambda node: int(node["id"]))
    steps = list(_steps(nodes))
    last_tries = dict(pair for _, blocks in steps for pair in _tries(blocks))
    stages: dict[Names, Stage] = {}
    for step, blocks in steps:
        titles = [block["displayName"] for block in blocks if _is_named(block)]
        stage = Stage(tidy(titles), tuple(t for t in titles if t.startswith(_BRANCH)))
        stage = stages.setdefault(stage.names, stage)
        if all(last_tries[retry] == body for retry, body in _tries(blocks)):
            _add(stage, step, blocks)
        elif step["displayName"] not in _CHORES:
            stage.retried.append(step["id"])
    return list(stages.values())


def tidy(names: Iterable[str]) -> Names:
    """Drop the `Branch: ` prefix from stage names, and collapse repeated names.

    A declarative parallel stage is a branch that holds a stage of the same name.
    """
    return tuple(name for name, _ in groupby(name.removeprefix(_BRANCH) for name in names))


def log_path(build: BuildPath, step: str) -> str:
    return f"{build.path}execution/node/{int(step)}/log/logText/progressiveText"


def _steps(nodes: list[Node]) -> Iterator[tuple[Node, list[Node]]]:
    """Yield each step with the blocks around it."""
    open_after: dict[str, list[Node]] = {}
    for node in nodes:
        blocks = open_after.get((node.get("parents") or [""])[0], [])
        if node["_class"].endswith("StartNode"):
            blocks = [*blocks, node]
        elif node["_class"].endswith("EndNode"):
            blocks = blocks[:-1]
        else:
            yield node, blocks
        open_after[node["id"]] = blocks


def _tries(blocks: list[Node]) -> list[tuple[str, str]]:
    """Return the ids of each `retry` step among the blocks, and of its try."""
    pairs = pairwise(blocks)
    return [(step["id"], body["id"]) for step, body in pairs if body["displayName"] == _TRY]


def _add(stage: Stage, step: Node, blocks: list[Node]) -> None:
    stage.red |= step.get("iconColor") in ("red", "yellow")
    stage.aborted |= step.get("iconColor") == "aborted"
    agents = [block["id"] for block in blocks if block["displayName"] == _AGENT]
    if step["displayName"] not in _CHORES:
        stage.steps.append(step["id"])
        stage.agent = agents[-1] if agents else stage.agent
    elif agents and not stage.agent:
        stage.agent = agents[-1]


def _is_named(block: Node) -> bool:
    """Return whether the block is a stage or a branch, the only ones with their own names."""
    return block["_class"].endswith("StepStartNode") and not block["displayName"].endswith(
        " : Start"
    )
