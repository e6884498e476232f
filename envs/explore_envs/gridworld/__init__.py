"""A grid with a hidden task graph, where every move can be judged as an exploration or exploitation error."""

from explore_envs.gridworld.world import GridWorld

__all__ = ["GridWorld"]
