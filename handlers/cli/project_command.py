"""`-- COMMAND...`, the project's own test command, after a command's other arguments."""

from typing import Any

import typer
from typer.core import TyperCommand

from bot.errors import BadInput

_KEY = "flakybot.project_command"


class Parser(TyperCommand):
    """A command's module imports this name to take such words."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if "--" in args:
            at = args.index("--")
            args, ctx.meta[_KEY] = args[:at], args[at + 1 :]
            if not ctx.meta[_KEY]:
                raise BadInput("give the project's test command after --")
        return super().parse_args(ctx, args)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- COMMAND...]"]


def words(ctx: typer.Context) -> list[str]:
    return list(ctx.meta.get(_KEY, ()))
