from contextlib import closing
from typing import Annotated

import typer

from explore_envs import load_world
from explore_rl.cli import options
from explore_rl.cli.output import show


def command(
    env: options.EnvArgument,
    split: Annotated[str | None, typer.Option(help="Default: the world's first.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="Instances to check.")] = 5,
    budget: Annotated[int, typer.Option(min=1, help="Turns in which the explorer must reach an ECC of 1.")] = 1000,
    as_json: options.JsonFlag = False,
) -> None:
    """Test a world. It must be deterministic, with reachable checkpoints and ECC that cannot be gamed.

    \b
    Example: explore-rl check gridworld --split test
    """
    from explore_envs.conformance import check_world

    with closing(load_world(env)) as world:
        problems = check_world(world, split, limit, budget)
    show({"problems": problems}, "\n".join(problems) or f"{env} passes.", as_json)
    raise typer.Exit(1 if problems else 0)
