import os
from contextlib import ExitStack, closing
from typing import Annotated

import typer

from explore_envs import load_world
from explore_rl.cli.output import JsonFlag, Overrides, print_json, print_table, stdout_reserved
from explore_rl.console import notify


def command(
    recipe: Annotated[str, typer.Argument(help="A YAML file, or the name of a bundled recipe.")],
    overrides: Overrides = None,
    as_json: JsonFlag = False,
) -> None:
    """Train a recipe. The same command again resumes it.

    Example: explore-rl train quickstart mix=1:1 output_dir=runs/even
    """
    from explore_rl.recipe_file import load_recipe
    from explore_rl.run_folder import RunFolder

    settings = load_recipe(recipe, overrides or [])
    folder = RunFolder(settings.output_dir)
    folder.check_continuable(settings)
    with stdout_reserved(), ExitStack() as resources:
        worlds = [resources.enter_context(closing(load_world(env.name, **env.options))) for env in settings.env]
        for world, env in zip(worlds, settings.env, strict=True):
            if env.split not in world.splits:
                world.instances(env.split)  # a mistyped split is refused before torch takes its time to import

        from explore_rl.training.launch import train
        from explore_rl.training.ranks import Stopped

        try:
            train(settings, worlds)
        except Stopped:
            notify(f"Stopped. The same command continues from the latest checkpoint in {folder.path}.")
            raise typer.Exit(130) from None
    if os.environ.get("RANK", "0") == "0":
        from explore_rl.report.run_tables import progress_table

        table = progress_table(folder)
        if as_json:
            print_json({"output_dir": str(folder.path), "steps": settings.steps, "held_out": table.records()})
        elif table.rows:
            print_table(table)
