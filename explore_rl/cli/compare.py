from pathlib import Path
from typing import Annotated

import typer

from explore_rl.cli.output import JsonFlag
from explore_rl.cli.sweep import Parallel, Values, show_cells


def command(
    policies: Annotated[str, typer.Argument(help="Policies as `eval` takes them, separated by commas.")],
    out: Annotated[Path, typer.Option(help="A folder for the evaluations and their report.")],
    values: Values = None,
    env: str = "alfworld",
    split: str | None = None,
    mode: str = "direct",
    budget: int | None = None,
    max_turns: int | None = None,
    limit: int | None = None,
    seed: int | None = None,
    samples: int | None = None,
    temperature: float | None = None,
    knowledge: str | None = None,
    base_url: str | None = None,
    parallel: Parallel = None,
    as_json: JsonFlag = False,
) -> None:
    """Evaluate every combination of policy and values, with `eval`'s options. Keys under env. are the world's.

    Example: explore-rl compare MODEL env.names=symbolic,semantic rollout.memory=false,true --env gridworld --out cmp
    """
    from explore_rl.experiments.comparison import plan_comparison
    from explore_rl.experiments.runner import run_cells

    options: dict[str, object] = {"split": split, "mode": mode, "budget": budget, "max-turns": max_turns}
    options |= {"limit": limit, "seed": seed, "samples": samples, "temperature": temperature}
    options |= {"knowledge": knowledge, "base-url": base_url}
    cells = plan_comparison(policies, values or [], env, out, options)
    show_cells([cell.folder for cell in cells], run_cells(cells, parallel), as_json)
