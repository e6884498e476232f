from contextlib import closing
from typing import Annotated

import typer

from explore_envs import load_world
from explore_rl.cli.output import EnvArgument, JsonFlag, print_json


def command(
    env: EnvArgument,
    split: Annotated[str | None, typer.Option(help="Default: the world's first.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="Instances to check.")] = 5,
    budget: Annotated[int, typer.Option(min=1, help="Turns in which the explorer must reach an ECC of 1.")] = 1000,
    as_json: JsonFlag = False,
) -> None:
    """Test a world for determinism, reachable checkpoints, and ECC that cannot be gamed.

    Example: explore-rl check gridworld --split test
    """
    from explore_envs.conformance import check_world

    with closing(load_world(env)) as world:
        problems = check_world(world, split, limit, budget)
    print_json({"problems": problems}) if as_json else print("\n".join(problems) or f"{env} passes.")
    raise typer.Exit(1 if problems else 0)
