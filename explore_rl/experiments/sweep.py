"""A sweep: for each combination of values, a training run and then Explore-then-Act on each of its worlds."""

import json
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from explore_envs import InputError, load_world
from explore_rl.checkpoint_folder import checkpoint_path, saved_steps
from explore_rl.evaluation.plan import Plan, choose_instances, held_out_plan
from explore_rl.evaluation.results import RESULTS
from explore_rl.experiments.grid import as_flags, as_overrides, combinations, folder_name, parse_axes
from explore_rl.experiments.runner import Cell, run_cells
from explore_rl.recipe import Mix, Recipe
from explore_rl.recipe_file import load_recipe
from explore_rl.report.sources import steps_at_equal_tokens
from explore_rl.run_folder import RunFolder

Equal = Literal["steps", "task-updates", "tokens"]


@dataclass(frozen=True, slots=True)
class SweptRun:
    recipe: Recipe
    arguments: list[str]  # of `explore-rl train`
    plans: dict[str, Plan]  # by the name of the evaluation's folder

    @property
    def folder(self) -> RunFolder:
        return RunFolder(self.recipe.output_dir)

    def training(self) -> list[list[str]]:
        finished = any(self.folder.final_evaluations(self.recipe.steps).glob(f"*/{RESULTS}"))
        return [] if finished else [["train", *self.arguments]]

    def evaluations(self, step: int) -> list[list[str]]:
        recipe, commands = self.recipe, []
        sampling = [f"sampler={json.dumps(recipe.sampler.model_dump())}", f"precision={recipe.precision}"]
        for name, plan in self.plans.items():
            flags = as_flags(plan.model_dump() | {"out": self.folder.final_evaluations(step) / name})
            commands.append(["eval", str(checkpoint_path(recipe.output_dir, step)), *sampling, *flags])
        return commands


def steps_for_task_updates(mix: Mix, task_updates: int) -> int:
    """Exploration comes on top. Informed updates are task updates, and a mix with neither takes as many of its own."""
    if not (per_cycle := mix.task + mix.informed):
        return task_updates
    cycles, left = divmod(task_updates, per_cycle)
    return task_updates + mix.explore * (cycles + (left >= max(mix.task, 1)))


def plan_sweep(
    source: str, arguments: Sequence[str], out: Path | None, equal: Equal = "steps", splits: Sequence[str] = ()
) -> list[SweptRun]:
    """Every run is checked here, so that a mistake in the last is refused before the first trains."""
    axes = parse_axes(arguments)
    if named := axes.pop("output_dir", None):
        out = out or Path(",".join(named))
    runs = []
    for choice in combinations(axes):
        recipe = load_recipe(source, as_overrides(choice))
        out = out or Path(f"{recipe.output_dir}-sweep")
        varied = {key: value for key, value in choice.items() if len(axes[key]) > 1 and key != "mix"}
        folder = out / folder_name({"mix": str(recipe.mix), **varied, "seed": str(recipe.seed)})
        own = {"output_dir": str(folder), "warm_start.cache": str(recipe.warm_start.cache or out / ".warm-starts")}
        if equal != "steps":
            own["steps"] = str(steps_for_task_updates(recipe.mix, recipe.steps))
        overrides = [*as_overrides(choice), *as_overrides(own)]
        recipe = load_recipe(source, overrides)
        RunFolder(folder).check_continuable(recipe)
        runs.append(SweptRun(recipe, [source, *overrides], _plans(recipe, splits)))
    if len({run.folder.path for run in runs}) < len(runs):
        raise InputError("Two of the values given mean the same run.")
    if RunFolder(runs[0].folder.path.parent).exists():
        raise InputError(f"{out} is a run folder. Choose another --out for the sweep.")
    return runs


def run_sweep(runs: Sequence[SweptRun], equal: Equal, parallel: int | None) -> dict[str, str]:
    """Returns why each failed run failed, by its name."""
    if equal != "tokens":
        return run_cells(
            [Cell(run.folder.path, run.training() + run.evaluations(run.recipe.steps)) for run in runs], parallel
        )
    failures = run_cells([Cell(run.folder.path, run.training()) for run in runs if run.training()], parallel)
    trained = [run for run in runs if run.folder.path.name not in failures]
    cells = [
        Cell(run.folder.path, run.evaluations(max(step for step in saved_steps(run.folder.path) if step <= limit)))
        for run, limit in zip(trained, steps_at_equal_tokens([run.folder for run in trained]), strict=True)
    ]
    return failures | run_cells(cells, parallel)


def _plans(recipe: Recipe, splits: Sequence[str]) -> dict[str, Plan]:
    plans = {}
    for index, env in enumerate(recipe.env):
        with closing(load_world(env.name, **env.options)) as world:
            monitored = held_out_plan(recipe, index, world, "explore-then-act")
            for split in splits or [monitored.split]:
                plan = monitored.model_copy(update={"split": split})
                choose_instances(world, plan)
                plans[folder_name({f"{index}-{env.name}": split})] = plan
    return plans
