"""Text worlds with Exploration Checkpoint Coverage. Nothing here imports torch or the trainer."""

from explore_envs.coverage import Checkpoint, Coverage, cover
from explore_envs.errors import InputError, SimulatorError
from explore_envs.registry import load_world
from explore_envs.world import Episode, Exchange, Step, World

__all__ = [
    "Checkpoint",
    "Coverage",
    "Episode",
    "Exchange",
    "InputError",
    "SimulatorError",
    "Step",
    "World",
    "cover",
    "load_world",
]
