"""Finds a world: one of ours, one that a package installed, or a class named by its import path."""

import inspect
import sys
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from explore_envs.errors import InputError, unknown
from explore_envs.world import World

WORLDS = {
    "alfworld": "explore_envs.alfworld:AlfWorld",
    "scienceworld": "explore_envs.scienceworld:ScienceWorld",
    "textcraft": "explore_envs.textcraft:TextCraft",
    "gridworld": "explore_envs.gridworld:GridWorld",
}
ENTRY_POINTS = "explore_rl.worlds"


def import_object(path: str) -> Any:
    """What `module:name` names, among the installed packages or else in the working directory."""
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    try:
        return resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"Cannot import {path}: {error}. Write module:name, as in my_world:Cellar.") from None


def _world_class(name: str) -> type[World]:
    path = WORLDS.get(name, name)
    if ":" not in path:
        from importlib.metadata import entry_points

        installed = {point.name: point.value for point in entry_points(group=ENTRY_POINTS)}
        if name not in installed:
            raise unknown("world", name, [*WORLDS, *installed, "module:Class"])
        path = installed[name]
    found = import_object(path)
    if not (isinstance(found, type) and issubclass(found, World)):
        raise InputError(f"{path} is not a subclass of explore_envs.World.")
    if missing := sorted(found.__abstractmethods__):
        raise InputError(f"{path} must define {', '.join(missing)}.")
    return found


def load_world(spec: str, /, **options: str) -> World:
    """Build a world. Options come as keywords or after the name: `alfworld,engine=textworld`."""
    name, *settings = (part.strip() for part in spec.split(","))
    world_class = _world_class(name)
    for setting in settings:
        key, equals, value = setting.partition("=")
        if not equals:
            raise InputError(f"Write a world's options as {name},key=value, not {spec!r}.")
        options[key] = value
    known = inspect.signature(world_class).parameters
    for key in options.keys() - known.keys():
        raise unknown(f"{name} option", key, known)
    world = world_class(**options)
    if missing := [attribute for attribute in ("splits", "instructions") if not hasattr(world, attribute)]:
        raise InputError(f"{name} must define {', '.join(missing)}.")
    world.spec = ",".join([name, *(f"{key}={value}" for key, value in sorted(options.items()))])
    return world
