"""Finds a world by name."""

import inspect
from pkgutil import resolve_name

from explore_envs.errors import InputError, unknown
from explore_envs.world import World

WORLDS = {
    "alfworld": "explore_envs.alfworld:AlfWorld",
    "scienceworld": "explore_envs.scienceworld:ScienceWorld",
    "textcraft": "explore_envs.textcraft:TextCraft",
    "gridworld": "explore_envs.gridworld:GridWorld",
}


def load_world(spec: str, /, **options: str) -> World:
    """Build a world. Options come as keywords or after the name: `alfworld,engine=textworld`."""
    name, *settings = (part.strip() for part in spec.split(","))
    if name not in WORLDS:
        raise unknown("world", name, WORLDS)
    for setting in settings:
        key, equals, value = setting.partition("=")
        if not equals:
            raise InputError(f"Write a world's options as {name},key=value, not {spec!r}.")
        options[key] = value
    world_class: type[World] = resolve_name(WORLDS[name])
    known = inspect.signature(world_class).parameters
    for key in options.keys() - known.keys():
        raise unknown(f"{name} option", key, known)
    world = world_class(**options)
    world.spec = ",".join([name, *(f"{key}={value}" for key, value in sorted(options.items()))])
    return world
