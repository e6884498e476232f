"""Plans a comparison: an evaluation for each combination of policy and settings."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from explore_envs import load_world
from explore_rl.experiments.grid import as_flags, as_overrides, combinations, folder_name, parse_axes
from explore_rl.experiments.runner import Cell
from explore_rl.recipe import Agent
from explore_rl.recipe_file import build


def plan_comparison(
    policies: str, arguments: Sequence[str], env: str, out: Path, options: Mapping[str, object]
) -> list[Cell]:
    """`env.*` keys are the world's options, other keys are `eval`'s overrides, and `options` are its flags."""
    axes = parse_axes([f"policy={policies}", *arguments])
    cells = []
    for choice in combinations(axes):
        policy = choice.pop("policy")
        varied = {key: value for key, value in choice.items() if len(axes[key]) > 1}
        name = folder_name({"policy": policy.replace("scripted:", "scripted-"), **varied})
        own = {key.removeprefix("env."): choice.pop(key) for key in axes if key.startswith("env.")}
        build(Agent, {}, as_overrides(choice))
        spec = load_world(env, **own).spec
        command = ["eval", policy, *as_overrides(choice), *as_flags({**options, "env": spec, "out": out / name})]
        cells.append(Cell(out / name, [command]))
    return cells
