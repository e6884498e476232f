import os

import typer

from explore_rl.cli import options
from explore_rl.cli.output import print_json, print_table, stdout_reserved
from explore_rl.console import notify
from explore_rl.errors import Stopped


def command(
    recipe: options.RecipeArgument,
    overrides: options.Overrides = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Train a recipe. The same command again resumes it.

    \b
    Example: explore-rl train quickstart mix=1:1 output_dir=runs/mine
    """
    from explore_rl.api import train

    try:
        with stdout_reserved():
            folder = train(recipe, *overrides or [])
    except Stopped:
        notify("Stopped. The same command continues from the latest checkpoint.")
        raise typer.Exit(130) from None
    if os.environ.get("RANK", "0") == "0":
        from explore_rl.report.run_tables import progress_table

        table = progress_table(folder)
        if as_json:
            print_json({"output_dir": str(folder.path), "steps": folder.recipe().steps, "held_out": table.records()})
        elif table.rows:
            print_table(table)
