"""The tables of docs/ that come from the code. `python -m tests.references` writes them again."""

import importlib
import json
import re
from pathlib import Path

import typer
from pydantic import BaseModel

from bot.config.repository import Config
from bot.jobs.catalog import JOBS
from bot.jobs.dispatch import FOR_A_REPOSITORY, FOR_THE_SERVER
from bot.settings import Settings
from handlers.cli import COMMANDS

DOCS = Path(__file__).parents[1] / "docs"
BLOCK = re.compile(r"(<!-- from the code: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def table(head, rows):
    lines = [head, ["---"] * len(head), *rows]
    cells = ([" ".join(cell.split()).replace("|", r"\|") for cell in line] for line in lines)
    return "".join(f"| {' | '.join(line)} |\n" for line in cells)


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
            yield f"`{prefix}{name}`", shown(default), field.description


def config():
    return table(["Key", "Default", "Meaning"], keys(Config))


def settings():
    def variable(name, field):
        alias = field.validation_alias
        return alias.choices[0] if alias else f"FLAKYBOT_{name.upper()}"

    rows = (
        (f"`{variable(name, field)}`", shown(field.default), field.description)
        for name, field in Settings.model_fields.items()
    )
    return table(["Variable", "Default", "Meaning"], rows)


def usage(name):
    app = typer.Typer(add_completion=False)
    app.command(name)(importlib.import_module(f"handlers.cli.{name}".replace("-", "_")).command)
    params = typer.main.get_command(app).params
    given = [(one.metavar or one.name).upper() for one in params if one.param_type_name != "option"]
    flags = [one.opts[0] for one in params if one.param_type_name == "option" and not one.hidden]
    return f"`{' '.join([name, *given])}`", COMMANDS[name], " ".join(f"`{flag}`" for flag in flags)


def commands():
    return table(["Command", "Does", "Options"], map(usage, COMMANDS))


def jobs():
    def row(job):
        function = (FOR_A_REPOSITORY | FOR_THE_SERVER)[job.name]
        file = function.__module__.removeprefix("bot.jobs.").replace(".", "/")
        return f"`{job.name}`", job.lane, job.declared.__doc__, f"`{file}.py`"

    return table(["Job", "Lane", "Does", "In `bot/jobs/`"], map(row, JOBS.values()))


def filled(text):
    tables = {"jobs": jobs, "config": config, "settings": settings, "commands": commands}
    return BLOCK.sub(lambda block: block[1] + tables[block[2]]() + block[3], text)


if __name__ == "__main__":
    for page in DOCS.glob("*.md"):
        page.write_text(filled(page.read_text()))
