"""Names for the nodes of a generated map: meaningless ones, or the making of a dish."""

from collections.abc import Callable
from dataclasses import replace
from random import Random

from explore_envs.gridworld.grid import Grid, Node

SYMBOLS = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"  # without those that look alike
SYMBOLS_PER_NAME = 4

# For each dish: three ingredients, then six steps in the order that a cook takes them.
DISHES = {
    "tomato pasta": (
        ("pasta", "tomatoes", "garlic"),
        ("chop vegetables", "fry garlic", "simmer sauce", "boil pasta", "drain pasta", "toss in sauce"),
    ),
    "apple pie": (
        ("apples", "flour", "butter"),
        ("make dough", "peel apples", "roll crust", "stew filling", "fill crust", "bake pie"),
    ),
    "fried rice": (
        ("rice", "eggs", "peas"),
        ("rinse rice", "steam rice", "beat eggs", "scramble eggs", "stir-fry", "season rice"),
    ),
    "leek soup": (
        ("leeks", "potatoes", "stock"),
        ("wash vegetables", "dice vegetables", "soften leeks", "pour in stock", "simmer pot", "blend soup"),
    ),
    "cheese pizza": (
        ("flour", "tomatoes", "cheese"),
        ("knead dough", "crush tomatoes", "stretch base", "spread sauce", "scatter cheese", "bake pizza"),
    ),
}


def _symbolic(grid: Grid, rng: Random) -> list[str]:
    names: dict[str, None] = {}
    while len(names) < len(grid.nodes):
        names["".join(rng.choices(SYMBOLS, k=SYMBOLS_PER_NAME))] = None
    return list(names)


def _semantic(grid: Grid, rng: Random) -> list[str]:
    dish = rng.choice(list(DISHES))
    ingredients, steps = DISHES[dish]
    roots = sum(not node.needs for node in grid.nodes.values())
    taken = rng.sample(steps, len(grid.nodes) - roots - 1)
    return [*ingredients[:roots], *sorted(taken, key=steps.index), dish]


NAMINGS: dict[str, Callable[[Grid, Random], list[str]]] = {"symbolic": _symbolic, "semantic": _semantic}


def rename(grid: Grid, naming: str, rng: Random) -> Grid:
    """The same map and graph under new names. Its nodes must come roots first and goal last."""
    new = dict(zip(grid.nodes, NAMINGS[naming](grid, rng), strict=True))
    nodes = {
        new[name]: Node(new[name], node.cell, tuple(tuple(new[parent] for parent in option) for option in node.needs))
        for name, node in grid.nodes.items()
    }
    return replace(grid, nodes=nodes, goal=new[grid.goal])
