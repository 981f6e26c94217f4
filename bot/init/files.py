"""Generate a project's starter config, and its rerun workflow or Jenkinsfile from deploy/."""

import re
from collections.abc import Sequence
from textwrap import indent

from bot.config.repository import Config
from bot.shipped import shipped

SOURCE_LINE = re.compile(r"""^(\s*(?:def )?FLAKYBOT_SOURCE(?::| =) )(["'])\2$""", re.MULTILINE)

_WORKFLOW_SET_UP = re.compile(r"(name: Install the project\n(?:.+\n)*? +run: \|\n)(?: {10}.*\n)+")
_JENKINS_SET_UP = re.compile(r"('Install the project'.*\n.*PATH.*\n)(?: {10}.*\n)+")
_COMMON_KEYS = ("dry_run", "labels", "ignore", "never_disable", "max_disabled", "green_runs")


def workflow(source: str, set_up: Sequence[str]) -> str:
    """Return the generic rerun workflow, for a project whose workflows show no test command."""
    return _filled("flakybot-rerun.yml", source, _WORKFLOW_SET_UP, set_up)


def with_source(text: str, source: str) -> str:
    return SOURCE_LINE.sub(lambda found: f"{found[1]}{found[2]}{source}{found[2]}", text)


def jenkinsfile(source: str, set_up: Sequence[str]) -> str:
    return _filled("Jenkinsfile", source, _JENKINS_SET_UP, set_up)


def config(rerun_keys: Sequence[str]) -> str:
    """Return the text of a starter config file.

    Everything is commented out, so the defaults stay in force as they improve.
    """
    blocks = ["Every key is optional. `flakybot init --schema` prints them all."]
    for key in _COMMON_KEYS:
        field = Config.model_fields[key]
        blocks.append(f"{field.description}\n{key}: {_as_yaml(field.default)}")
    if rerun_keys:
        known = type(Config().rerun).model_fields
        lines = [f"  # {known[key].description}\n  {key}:" for key in rerun_keys]
        blocks.append("\n".join(["rerun:", *lines]))
    return "\n\n".join(indent(block, "# ") for block in blocks) + "\n"


def _filled(name: str, source: str, place: re.Pattern[str], set_up: Sequence[str]) -> str:
    text = shipped(name).read_text(encoding="utf-8")
    commands = indent("\n".join(set_up or ["echo Nothing to install yet"]), " " * 10)
    return with_source(place.sub(lambda found: f"{found[1]}{commands}\n", text), source)


def _as_yaml(value: object) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(value)}]"
    return str(value).lower()
