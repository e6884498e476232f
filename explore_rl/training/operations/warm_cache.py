"""Lets runs that would have the same warm start share one."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from explore_rl.checkpoint_folder import MANIFEST, checkpoint_path
from explore_rl.recipe import Recipe
from explore_rl.recipe_file import resolve
from explore_rl.seeds import derive_seed
from explore_rl.storage import read_record, staged, write_record

_UNRELATED = {"mix", "steps", "loss", "reward", "sampler", "eval", "log_with", "save_every", "keep_checkpoints"}


def _entry(recipe: Recipe, cache: Path) -> Path:
    settings = {key: value for key, value in resolve(recipe).items() if key not in {*_UNRELATED, "output_dir"}}
    for section, keys in {"optimizer": "learning_rate epochs", "rollout": "groups group_size temperature"}.items():
        settings[section] = {key: value for key, value in settings[section].items() if key not in keys.split()}
    return cache / f"{derive_seed(json.dumps(settings, sort_keys=True)):016x}"


@contextmanager
def shared_warm_start(recipe: Recipe) -> Iterator[None]:
    """Give the run a cached `checkpoint-0` before the block, or cache the one that the block makes.

    Other runs that need the same one wait meanwhile.
    """
    own = checkpoint_path(recipe.output_dir, 0)
    if not (recipe.warm_start.cache and recipe.warm_start.steps) or own.exists():
        yield
        return
    cached = _entry(recipe, recipe.warm_start.cache)
    with FileLock(cached.with_suffix(".lock")):
        if cached.exists():
            with staged(own) as copy:
                shutil.copytree(cached, copy)
                write_record(copy / MANIFEST, read_record(copy / MANIFEST) | {"recipe": resolve(recipe)})
        yield
        if not cached.exists():
            with staged(cached) as copy:
                shutil.copytree(own, copy)
