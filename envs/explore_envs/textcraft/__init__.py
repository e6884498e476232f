from explore_envs.textcraft.world import TextCraft

__all__ = ["TextCraft"]
