"""Plans a sweep: for each combination of values, a training run and then Explore-then-Act on each of its worlds."""

import json
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from explore_envs import InputError, load_world
from explore_rl.checkpoint_folder import checkpoint_path
from explore_rl.evaluation.protocols import choose_instances, held_out_plan
from explore_rl.evaluation.results import RESULTS
from explore_rl.experiments.grid import as_overrides, combinations, folder_name, parse_axes
from explore_rl.experiments.runner import Cell
from explore_rl.recipe import Mix, Recipe
from explore_rl.recipe_file import load_recipe
from explore_rl.run_folder import RunFolder


def steps_for_task_updates(mix: Mix, task_updates: int) -> int:
    """Exploration comes on top. A mix with no task updates takes that many exploration updates instead."""
    return task_updates + (task_updates // mix.task * mix.explore if mix.task else 0)


def plan_sweep(
    source: str, arguments: Sequence[str], out: Path | None, equal_task_updates: bool, split: str | None
) -> list[Cell]:
    """Every cell is checked here, so that a mistake in the last is refused before the first trains."""
    axes = parse_axes(arguments)
    if named := axes.pop("output_dir", None):
        out = out or Path(",".join(named))
    cells = []
    for choice in combinations(axes):
        recipe = load_recipe(source, as_overrides(choice))
        out = out or Path(f"{recipe.output_dir}-sweep")
        varied = {key: value for key, value in choice.items() if len(axes[key]) > 1}
        folder = out / folder_name({"mix": str(recipe.mix), **varied, "seed": str(recipe.seed)})
        own = {"output_dir": str(folder), "warm_start.cache": str(recipe.warm_start.cache or out / ".warm-starts")}
        if equal_task_updates:
            own["steps"] = str(steps_for_task_updates(recipe.mix, recipe.steps))
        overrides = [*as_overrides(choice), *as_overrides(own)]
        recipe, run = load_recipe(source, overrides), RunFolder(folder)
        run.check_continuable(recipe)
        trained = any(run.final_evaluations(recipe.steps).glob(f"*/{RESULTS}"))
        training = [] if trained else [["train", source, *overrides]]
        evaluations = [_evaluation(recipe, run, index, split) for index in range(len(recipe.env))]
        cells.append(Cell(folder, [*training, *evaluations]))
    if RunFolder(cells[0].folder.parent).exists():
        raise InputError(f"{out} is a run folder. Choose another --out for the sweep.")
    return cells


def _evaluation(recipe: Recipe, run: RunFolder, index: int, split: str | None) -> list[str]:
    env = recipe.env[index]
    with closing(load_world(env.name, **env.options)) as world:
        plan = held_out_plan(recipe, index, world, "explore-then-act")
        plan = plan.model_copy(update={"split": split or plan.split})
        choose_instances(world, plan)
    out = run.final_evaluations(recipe.steps) / folder_name({f"{index}-{env.name}": plan.split})
    options = [f"--{key.replace('_', '-')}={value}" for key, value in plan.model_dump(exclude_none=True).items()]
    sampling = [f"sampler={json.dumps(recipe.sampler.model_dump())}", f"precision={recipe.precision}"]
    return ["eval", str(checkpoint_path(run.path, recipe.steps)), *sampling, *options, f"--out={out}"]
