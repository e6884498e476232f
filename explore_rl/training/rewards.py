"""What an episode earns."""

from collections.abc import Sequence

from explore_envs import World
from explore_envs.errors import unknown
from explore_rl.recipe import Reward
from explore_rl.rollout.trajectory import Trajectory


def reward(settings: Reward, world: World, trajectory: Trajectory) -> float:
    """ECC for exploring and success (or the partial score) for a task, plus any weighted metrics of the world."""
    if trajectory.kind == "explore":
        earned = trajectory.ecc
    else:
        earned = trajectory.score if settings.task == "score" else float(trajectory.won)
    measured = world.measure(trajectory.instance, trajectory.exchanges) if settings.terms else {}
    return earned + sum(weight * (measured.get(name) or 0.0) for name, weight in settings.terms.items())


def check_terms(settings: Reward, examples: Sequence[tuple[World, str]]) -> None:
    """Refuse a term that none of the worlds measures."""
    known = {name for world, instance in examples for name in world.measure(instance, [])}
    for name in settings.terms.keys() - known:
        raise unknown("reward term", name, sorted(known) or ["(these worlds measure nothing)"])
