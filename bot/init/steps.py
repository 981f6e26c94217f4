"""A CI job's steps for a rerun: composite actions laid open, no secrets, no caches saved."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from bot.workflows.expressions import EMBEDDED, as_text
from bot.workflows.jobs import DEEPEST, Read, Yaml, listed, load, mapping

Note = Callable[[str], None]
Step = dict[str, Any]

_SECRET = re.compile(r"\bsecrets\b")
_OPTIONAL_TOKEN = re.compile(r"(?i)(?:github|repo|gh)?[-_]?token")
_PUBLISHES = re.compile(
    r"actions/(?:upload-artifact|cache/save)|codecov/|coverallsapp/|.*(?:login|credentials|/auth$)"
)
# What stops each action from saving a cache. None: leave the input out.
_NO_SAVING: dict[str, Yaml] = {
    "actions/setup-python": {"cache": None, "cache-dependency-path": None},
    "actions/setup-node": {"cache": None, "cache-dependency-path": None},
    "actions/setup-java": {"cache": None, "cache-dependency-path": None},
    "actions/setup-dotnet": {"cache": None, "cache-dependency-path": None},
    "actions/setup-go": {"cache": False},
    "astral-sh/setup-uv": {"enable-cache": False},
    "swatinem/rust-cache": {"save-if": False},
    "gradle/actions/setup-gradle": {"cache-read-only": True},
    "pdm-project/setup-pdm": {"cache": None},
    "prefix-dev/setup-pixi": {"cache": False},
    "mamba-org/setup-micromamba": {"cache-environment": None, "cache-downloads": None},
}


def action_of(step: Yaml) -> str:
    return as_text(step.get("uses")).partition("@")[0].lower()


def label(step: Yaml) -> str:
    words = step.get("name") or action_of(step) or as_text(step.get("run")).strip()
    return '"' + as_text(words).partition("\n")[0][:60] + '"'


def substituted(value: Any, values: Mapping[str, Any], is_condition: bool = False) -> Any:
    """With each reference such as `inputs.db` replaced by a value, which may hold expressions."""
    if isinstance(value, dict):
        return {key: substituted(inner, values, key == "if") for key, inner in value.items()}
    if isinstance(value, list):
        return [substituted(inner, values) for inner in value]
    if not isinstance(value, str) or not values:
        return value
    names = "|".join(map(re.escape, sorted(values, key=len, reverse=True)))
    reference = re.compile(rf"'[^']*'|(?<![\w.-])({names})(?![\w-])")

    def inside(expression: str) -> str:
        return reference.sub(lambda r: _as_expression(values[r[1]]) if r[1] else r[0], expression)

    def whole(found: re.Match[str]) -> str:
        name = found[1].strip()
        is_plain = name in values and not is_condition
        return as_text(values[name]) if is_plain else "${{" + inside(found[1]) + "}}"

    return inside(value) if is_condition and "${{" not in value else EMBEDDED.sub(whole, value)


def _as_expression(value: Any) -> str:
    if not isinstance(value, str):
        return as_text(value) or "''"
    parts = EMBEDDED.split(value)
    if len(parts) == 3 and not parts[0] + parts[2]:
        return parts[1].strip() if re.fullmatch(r"[\w.\s-]+", parts[1]) else f"({parts[1].strip()})"
    texts = [part.replace("'", "''") for part in parts[::2]]
    if len(parts) == 1:
        return f"'{texts[0]}'"
    pattern = "".join(f"{text}{{{n}}}" for n, text in enumerate(texts[:-1])) + texts[-1]
    return f"format('{pattern}', {', '.join(part.strip() for part in parts[1::2])})"


def laid_open(steps: Any, read: Read, depth: int = 0) -> Iterator[Step]:
    """The steps, with those of each of the repository's composite actions in its place."""
    outputs: dict[str, Any] = {}
    for number, written in enumerate(map(mapping, listed(steps))):
        step = substituted(dict(written), outputs)
        folder, action = _local_action(step, read) if depth < DEEPEST else ("", {})
        if mapping(action.get("runs")).get("using") != "composite":
            yield _as_script(step)
            continue
        inner = [mapping(one) for one in listed(action["runs"].get("steps"))]
        given = {
            name: mapping(one).get("default") for name, one in mapping(action.get("inputs")).items()
        }
        # To a composite action, every input is text.
        values = {
            f"inputs.{k}": as_text(v) for k, v in (given | dict(mapping(step.get("with")))).items()
        }
        values["github.action_path"] = "${{ github.workspace }}/" + folder
        ids = {
            one["id"]: f"{step.get('id', f'step{number}')}-{one['id']}"
            for one in inner
            if "id" in one
        }
        values |= {f"steps.{old}": "${{ steps." + new + " }}" for old, new in ids.items()}
        for name, output in mapping(action.get("outputs")).items():
            outputs[f"steps.{step.get('id')}.outputs.{name}"] = substituted(
                mapping(output).get("value"), values
            )
        own = [
            one | ({"id": ids[one["id"]]} if "id" in one else {})
            for one in substituted(inner, values)
        ]
        for one in laid_open(own, read, depth + 1):
            yield _within(one, step, values["github.action_path"])


def _local_action(step: Yaml, read: Read) -> tuple[str, Yaml]:
    uses = as_text(step.get("uses"))
    folder = uses.removeprefix("./").rstrip("/")
    for path in (
        f"{folder}/action.{end}".lstrip("/") for end in ("yml", "yaml") if uses[:2] == "./"
    ):
        if data := read(path):
            return folder, load(path, data)
    return "", {}


def _as_script(step: Step) -> Step:
    """An action that only runs a command, with retries or a display, becomes that command."""
    action, given = action_of(step), mapping(step.get("with"))
    command = given.get("command") or given.get("run")
    if not command or not re.search(r"retry|xvfb|actions-rs/cargo", action):
        return step
    prefix = "xvfb-run " if "xvfb" in action else "cargo " if "cargo" in action else ""
    script = f"{prefix}{command} {given.get('args', '')}".strip()
    return {k: v for k, v in step.items() if k not in ("uses", "with")} | {"run": script}


def _within(step: Step, outer: Yaml, action_path: str) -> Step:
    env = {**mapping(outer.get("env")), **mapping(step.get("env"))}
    if "GITHUB_ACTION_PATH" in as_text(step.get("run")):
        step = step | {"run": step["run"].replace("GITHUB_ACTION_PATH", "ACTION_PATH")}
        env["ACTION_PATH"] = action_path
    conditions = [
        EMBEDDED.sub(r"\1", as_text(one["if"])).strip() for one in (outer, step) if "if" in one
    ]
    joined = (
        " && ".join(f"({one})" for one in conditions) if conditions[1:] else "".join(conditions)
    )
    more = {
        "env": env,
        "if": joined,
        "working-directory": "run" in step and step.get("working-directory", "."),
    }
    return step | {key: value for key, value in more.items() if value}


def uses_a_secret(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(uses_a_secret, value.values() if isinstance(value, dict) else value))
    return any(map(_SECRET.search, EMBEDDED.findall(as_text(value))))


def without_secrets(values: Any, where: str, note: Note) -> Any:
    """A mapping such as `env` or `services`, without each entry that holds a secret."""
    if not isinstance(values, dict):
        return values
    kept = {}
    for key, value in values.items():
        if uses_a_secret(value) and (key == "credentials" or not isinstance(value, dict)):
            note(f"{key} of {where}, which is a secret")
        elif (value := without_secrets(value, where, note)) != {}:
            kept[key] = value
    return kept


def made_safe(step: Step, note: Note) -> Step | None:
    """None where the whole step has to go."""
    action, given = action_of(step), dict(mapping(step.get("with")))
    is_checkout = action == "actions/checkout"
    needed = [
        value for key, value in given.items() if not (_OPTIONAL_TOKEN.fullmatch(key) or is_checkout)
    ]
    if uses_a_secret([needed, step.get("run")]) or _SECRET.search(as_text(step.get("if"))):
        note(f"the step {label(step)}, which needs a secret")
        return None
    if _PUBLISHES.match(action):
        note(f"the step {label(step)}, which uploads or logs in")
        return None
    if action == "actions/cache":
        step = step | {"uses": "actions/cache/restore@" + step["uses"].partition("@")[2]}
        given.pop("save-always", None)
    given |= _NO_SAVING.get(action, {})
    if is_checkout:
        given["persist-credentials"] = False
        if given.get("repository", "${{").startswith("${{"):
            given |= {"ref": "${{ inputs.commit }}", "repository": None}
    step = step | {"with": {key: value for key, value in given.items() if value is not None}}
    safe: Step = without_secrets(step, f"the step {label(step)}", note)
    return safe
