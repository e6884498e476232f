from explore_envs.scienceworld.world import ScienceWorld

__all__ = ["ScienceWorld"]
