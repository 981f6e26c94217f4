from typing import Annotated

import typer

from bot.markers.editing import enable
from bot.markers.tree import WorkingTree
from bot.markers.values import Target


def command(
    test: Annotated[str, typer.Argument(help="Its id or name.")],
    file: Annotated[str | None, typer.Option(help="The file that holds the test.")] = None,
    gtest_case: Annotated[
        str | None, typer.Option(metavar="SUITE.CASE", help="Only this case of a ctest target.")
    ] = None,
) -> None:
    """Lift the skip marker from a test of the project in this folder."""
    tree = WorkingTree(".")
    edit = enable(tree, Target(test, file=file, gtest_case=gtest_case))
    print(f"Enabled {edit.scope}. Changed {', '.join(tree.write(edit))}.")
