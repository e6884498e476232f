"""What an episode earns."""

import math
from collections.abc import Sequence
from numbers import Real

from explore_envs import World
from explore_envs.errors import unknown
from explore_envs.registry import import_object
from explore_rl.errors import RunError
from explore_rl.recipe import Reward
from explore_rl.rollout.trajectory import Trajectory


def reward(settings: Reward, world: World, trajectory: Trajectory) -> float:
    """ECC for exploring and success (or the partial score) for a task, plus any weighted terms."""
    if trajectory.kind == "explore":
        earned = trajectory.ecc
    else:
        earned = trajectory.score if settings.task == "score" else float(trajectory.won)
    measured = world.measure(trajectory.instance, trajectory.exchanges) if settings.terms else {}
    for name, weight in settings.terms.items():
        value = import_object(name)(trajectory) if ":" in name else measured.get(name) or 0.0
        if not (isinstance(value, Real) and math.isfinite(value)):
            raise RunError(f"The reward term {name} gave {value!r} on {trajectory.instance}, not a finite number.")
        earned += weight * float(value)
    return earned


def check_terms(settings: Reward, examples: Sequence[tuple[World, str]]) -> None:
    """A term is a metric that one of the worlds measures, or the import path of a function of a trajectory."""
    known = {name for world, instance in examples for name in world.measure(instance, [])}
    for name in settings.terms.keys() - known:
        if ":" not in name or not callable(import_object(name)):
            raise unknown("reward term", name, [*sorted(known), "module:function"])
