"""The lists in docs/ that come from the code. `python -m tests.references` writes them again."""

import importlib
import json
import re
from pathlib import Path

import typer
from pydantic import BaseModel

from bot.config.repository import Config
from bot.jobs.catalog import JOBS
from bot.queue.tasks import Lane
from bot.settings import Settings
from handlers.cli import COMMANDS

DOCS = Path(__file__).parents[1] / "docs"
BLOCK = re.compile(r"(<!-- from the code: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def entry(name, default, meaning):
    named = f"`{name}` ({value})" if (value := shown(default)) else f"`{name}`"
    return f"- {named}: {' '.join(meaning.split())}\n"


def shown(default):
    if default in (None, (), {}):
        return ""
    if isinstance(default, tuple):
        return f"`[{', '.join(default)}]`"
    return f"`{json.dumps(default) if isinstance(default, bool) else default}`"


def keys(model, prefix=""):
    for name, field in model.model_fields.items():
        default = field.get_default(call_default_factory=True)
        if isinstance(default, BaseModel):
            yield from keys(type(default), f"{name}.")
        else:
            yield entry(prefix + name, default, field.description)


def config():
    return "".join(keys(Config))


def settings():
    def variable(name, field):
        alias = field.validation_alias
        return alias.choices[0] if alias else f"FLAKYBOT_{name.upper()}"

    return "".join(
        entry(variable(name, field), field.default, field.description)
        for name, field in Settings.model_fields.items()
    )


def usage(name):
    app = typer.Typer(add_completion=False)
    app.command(name)(importlib.import_module(f"handlers.cli.{name}".replace("-", "_")).command)
    params = typer.main.get_command(app).params
    given = [(one.metavar or one.name).upper() for one in params if one.param_type_name != "option"]
    flags = [one.opts[0] for one in params if one.param_type_name == "option" and not one.hidden]
    return " ".join([name, *given, *(f"[{flag}]" for flag in flags)])


def commands():
    return "".join(f"- `{usage(name)}`: {does}\n" for name, does in COMMANDS.items())


def jobs():
    def names(lane):
        return ", ".join(f"`{job.name}`" for job in JOBS.values() if job.lane == lane)

    return "".join(f"- {lane}: {names(lane)}\n" for lane in Lane)


def filled(text):
    lists = {"jobs": jobs, "config": config, "settings": settings, "commands": commands}
    return BLOCK.sub(lambda block: block[1] + lists[block[2]]() + block[3], text)


if __name__ == "__main__":
    for page in DOCS.glob("*.md"):
        page.write_text(filled(page.read_text()))
