"""A reward term is a function of a trajectory. A recipe gives its import path a weight under `reward.terms`."""

from explore_rl.rollout.trajectory import Trajectory


def invalid_share(trajectory: Trajectory) -> float:
    return sum(turn.kind == "invalid" for turn in trajectory.turns) / max(len(trajectory.turns), 1)
