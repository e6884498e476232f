"""Copies metrics to wandb or TensorBoard, through Accelerate's trackers."""

from uuid import uuid4

from accelerate import Accelerator

from explore_rl.recipe import Recipe
from explore_rl.recipe_file import flatten, resolve
from explore_rl.storage import Json, write_text


def start_trackers(accelerator: Accelerator, recipe: Recipe, step: int) -> None:
    if not (recipe.log_with and accelerator.is_main_process):
        return
    # Kept in the run folder, so that a resumed run continues the same wandb run.
    id_file = recipe.output_dir / ".tracker-id"
    if not id_file.exists():
        write_text(id_file, uuid4().hex)
    wandb = {"name": recipe.output_dir.name, "dir": str(recipe.output_dir), "id": id_file.read_text()}
    config = {key: str(value) if value is None else value for key, value in flatten(resolve(recipe))}
    options = {"wandb": wandb | {"resume": "allow"}, "tensorboard": {"purge_step": step + 1 if step else None}}
    accelerator.init_trackers("explore-rl", config, options)


def track(accelerator: Accelerator, step: int, prefix: str, values: Json) -> None:
    numbers = {key: value for key, value in flatten(values) if isinstance(value, int | float)}
    accelerator.log({f"{prefix}/{key}": value for key, value in numbers.items()}, step=step)
