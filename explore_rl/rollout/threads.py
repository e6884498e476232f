"""Keeps a slow simulator from holding up other episodes or the sampler."""

import asyncio
from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

from explore_envs import World

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")


async def call_world(world: World, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
    """Call into a world: in a thread if it waits on another process, else at once, which is far cheaper."""
    return await asyncio.to_thread(function, *arguments) if world.blocking else function(*arguments)
