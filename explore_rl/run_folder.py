"""The layout of a run folder, and the rules for continuing in one."""

import re
from collections.abc import Iterable
from pathlib import Path

from explore_envs import InputError
from explore_rl.checkpoint_folder import saved_steps
from explore_rl.recipe import Recipe
from explore_rl.recipe_file import dump_recipe, flatten, load_recipe, resolve
from explore_rl.storage import Json, append_record, read_records, remove, write_records, write_text

# The keys that do not alter learning.
MAY_CHANGE = re.compile(
    r"steps|output_dir|save_every|keep_checkpoints|(log_with|sampler|eval)(\..*)?|env\.\d+\.eval_split"
    r"|optimizer\.batch_tokens|warm_start\.cache"
)
# These alter learning only through informed rollouts.
ABOUT_KNOWLEDGE = ("prompts.summary", "prompts.knowledge", "rollout.max_summary_tokens", "rollout.knowledge")
UNTRAINED = "untrained"


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._recipe, self._metrics = path / "recipe.yaml", path / "metrics.jsonl"

    def exists(self) -> bool:
        return self._recipe.is_file() and self._metrics.is_file()

    def recipe(self) -> Recipe:
        return load_recipe(self._recipe)

    def metrics(self) -> list[Json]:
        return list(read_records(self._metrics))

    def evaluations(self, step: int | str) -> Path:
        """Where the monitoring results of a step go, or those of the UNTRAINED model."""
        return self.path / "evals" / (f"step-{step:06}" if isinstance(step, int) else step)

    def final_evaluations(self, step: int) -> Path:
        """Where a sweep's evaluations of the last checkpoint go."""
        return self.path / "evals" / f"final-{step:06}"

    def check_continuable(self, recipe: Recipe) -> None:
        """Refuse to write among files that are not a run's, or to continue a run as another."""
        if not self._metrics.is_file():
            if self.path.is_file() or any(not entry.name.startswith(".") for entry in self.path.glob("*")):
                raise InputError(f"{self.path} is neither empty nor a run folder. Choose another output_dir.")
        elif steps := saved_steps(self.path):
            before, now = dict(flatten(resolve(self.recipe()))), dict(flatten(resolve(recipe)))
            unused = () if recipe.mix.informed or recipe.warm_start.mix.informed else ABOUT_KNOWLEDGE
            changes = [
                f"{key} ({before.get(key)!r} there, {now.get(key)!r} here)"
                for key in sorted(before.keys() | now.keys())
                if before.get(key) != now.get(key) and not MAY_CHANGE.fullmatch(key) and key not in unused
            ]
            if changes:
                raise InputError(f"{self.path} holds a run with another {'; '.join(changes)}. Choose a new output_dir.")
            if recipe.steps < steps[-1]:
                raise InputError(f"{self.path} is already at step {steps[-1]}, beyond steps={recipe.steps}.")

    def rewind(self, recipe: Recipe, step: int | None) -> list[Json]:
        """Drop what was logged after the snapshot of `step`, since it will be played again. Returns the rows kept."""
        rows = [row for row in self.metrics() if row["step"] <= (step or 0)]
        write_records(self._metrics, rows)
        write_text(self._recipe, dump_recipe(recipe))
        for entry in [*self.path.glob("trajectories/step-*"), *self.path.glob("evals/*-[0-9]*[0-9]")]:
            if step is None or int(entry.stem.partition("-")[2]) > step:
                remove(entry)
        if step is None:
            remove(self.evaluations(UNTRAINED))
        for leftover in self.path.glob("**/.*.partial"):
            remove(leftover)
        return rows

    def trajectories(self, step: int) -> Path:
        return self.path / "trajectories" / f"step-{step:06}.jsonl"

    def log_step(self, row: Json, trajectories: Iterable[Json]) -> None:
        write_records(self.trajectories(row["step"]), trajectories)
        append_record(self._metrics, row)
