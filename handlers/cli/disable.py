from typing import Annotated

import typer

from bot.markers.editing import disable
from bot.markers.tree import WorkingTree
from bot.markers.values import Target
from bot.model.names import without_case


def command(
    test: Annotated[str, typer.Argument(help="Its id or name. With parameters, only that case.")],
    issue: Annotated[str, typer.Option(metavar="URL", help="The issue that tracks the test.")],
    platform: Annotated[str | None, typer.Option(help="Only on linux, windows or macos.")] = None,
    xfail: Annotated[
        bool, typer.Option("--xfail", help="Let a pytest test run without failing the build.")
    ] = False,
    file: Annotated[str | None, typer.Option(help="The file that holds the test.")] = None,
    gtest_case: Annotated[
        str | None, typer.Option(metavar="SUITE.CASE", help="Only this case of a ctest target.")
    ] = None,
) -> None:
    """Add a skip marker to a test of the project in this folder."""
    tree = WorkingTree(".")
    cases = [test] if without_case(test) != test or "/" in test.rpartition("::")[2] else []
    edit = disable(tree, Target(test, "", file, cases, platform, gtest_case), issue, xfail=xfail)
    changed = ", ".join(tree.write(edit))
    done = f"Marked {edit.scope} as xfail" if edit.xfail else f"Disabled {edit.scope}"
    print(f"{done}. Changed {changed}.")
    for note in edit.notes:
        print(note)
