"""ALFWorld: household tasks in one room, on the official game files or on generated ones."""

from explore_envs.alfworld.world import AlfWorld

__all__ = ["AlfWorld"]
