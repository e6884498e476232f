"""Draws a map from a preset and a seed."""

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise, product
from random import Random

from explore_envs.gridworld.grid import TURNS_PER_CELL, Cell, Grid, Needs, Node
from explore_envs.gridworld.solvable import winning_moves


@dataclass(frozen=True, slots=True)
class GraphPreset:
    nodes: int
    roots: int
    two_options: float  # the chance that a node can be unlocked in two ways
    largest_set: int


@dataclass(frozen=True, slots=True)
class ExplorationPreset:
    density: float  # nodes for each cell of the rectangle, walls included
    width_weights: tuple[float, ...]  # of corridors 1, 2, ... cells wide


GRAPHS = {
    "easier": GraphPreset(nodes=2, roots=1, two_options=0, largest_set=1),
    "easy": GraphPreset(nodes=4, roots=3, two_options=0, largest_set=2),
    "medium": GraphPreset(nodes=6, roots=3, two_options=0.2, largest_set=2),
    "hard": GraphPreset(nodes=8, roots=3, two_options=0.4, largest_set=3),
    "harder": GraphPreset(nodes=10, roots=3, two_options=0.6, largest_set=4),
}
EXPLORATIONS = {
    "lower": ExplorationPreset(0.40, (1,)),
    "low": ExplorationPreset(0.15, (1,)),
    "medium": ExplorationPreset(0.10, (0.5, 0.5)),
    "high": ExplorationPreset(0.075, (0.3, 0.45, 0.25)),
    "higher": ExplorationPreset(0.05, (0, 0.4, 0.6)),
}
PRESETS = {
    f"{exploration}-{graph}": (EXPLORATIONS[exploration], GRAPHS[graph])
    for exploration, graph in product(EXPLORATIONS, GRAPHS)
}
SEEDS = {"train": range(20, 220), "valid": range(10, 20), "test": range(10)}

PLACEMENT_TRIES = 20  # before the rectangle grows


def generate(preset: str, seed: int) -> Grid:
    """A map that can be won within its budget. Its nodes are named "0", "1", ..., each after its parents."""
    exploration, graph = PRESETS[preset]
    # Small graphs have few layouts, so different seeds alone would not keep the splits apart.
    held_out = _layouts(graph, max(seeds.start for seeds in SEEDS.values() if seeds.start <= seed))
    rng = Random(f"{preset}/{seed}")
    while True:
        grid = _draw(exploration, graph, rng)
        if _layout(grid) not in held_out and winning_moves(grid) <= grid.budget:
            return grid


@cache
def _layouts(graph: GraphPreset, seeds: int) -> frozenset[Hashable]:
    presets = [name for name, (_, other) in PRESETS.items() if other == graph]
    return frozenset(_layout(generate(preset, seed)) for preset, seed in product(presets, range(seeds)))


def _layout(grid: Grid) -> Hashable:
    return grid.cells, grid.start, frozenset(grid.node_at)


def _draw(exploration: ExplorationPreset, graph: GraphPreset, rng: Random) -> Grid:
    needs = _draw_graph(graph, rng)
    widths = range(1, len(exploration.width_weights) + 1)
    size, (start, *places) = _place(graph.nodes + 1, graph.nodes / exploration.density, max(2, widths[-1]), rng)
    tour = rng.sample(places, len(places))
    cells: set[Cell] = set()
    for origin, end in pairwise([start, *tour, tour[0]]):
        (width,) = rng.choices(widths, exploration.width_weights)
        for cell in _staircase(origin, end, rng):
            cells.update(_square(cell, width, size))
    nodes = {name: Node(name, cell, needs[name]) for name, cell in zip(needs, places, strict=True)}
    return Grid(frozenset(cells), start, nodes, goal=list(nodes)[-1], budget=TURNS_PER_CELL * len(cells))


def _draw_graph(preset: GraphPreset, rng: Random) -> dict[str, Needs]:
    needs: dict[str, Needs] = {str(index): () for index in range(preset.roots)}
    layers = [list(needs)]
    while (left := preset.nodes - 1 - len(needs)) > 0:
        layer = [str(len(needs) + index) for index in range(rng.randint(1, min(left, len(layers[-1]))))]
        needs |= {name: _draw_needs(layers, preset, rng) for name in layer}
        layers.append(layer)
    needed = {name for options in needs.values() for option in options for name in option}
    goal_set = _draw_parents(layers, preset, rng) | (needs.keys() - needed)
    return needs | {str(len(needs)): (tuple(sorted(goal_set)),)}


def _draw_needs(layers: list[list[str]], preset: GraphPreset, rng: Random) -> Needs:
    if rng.random() >= preset.two_options:
        return (tuple(sorted(_draw_parents(layers, preset, rng))),)
    while True:
        first, second = _draw_parents(layers, preset, rng), _draw_parents(layers, preset, rng)
        if first - second and second - first:  # a set that holds the other would be no second way
            return tuple(sorted(first)), tuple(sorted(second))


def _draw_parents(layers: list[list[str]], preset: GraphPreset, rng: Random) -> set[str]:
    weights = {name: math.exp(depth) for depth, layer in enumerate(layers) for name in layer}
    parents = set()
    for _ in range(rng.randint(1, min(preset.largest_set, len(weights)))):
        (parent,) = rng.choices(list(weights), list(weights.values()))
        parents.add(parent)
        del weights[parent]
    return parents


def _place(count: int, area: float, gap: int, rng: Random) -> tuple[Cell, list[Cell]]:
    """The size of a near-square rectangle, and `count` cells in it that are at least `gap` apart."""
    width = math.ceil(math.sqrt(area))
    height = round(area / width)
    while True:
        cells = list(product(range(width), range(height)))
        for _ in range(PLACEMENT_TRIES):
            placed: list[Cell] = []
            for x, y in rng.sample(cells, len(cells)):
                if all(abs(x - other_x) >= gap or abs(y - other_y) >= gap for other_x, other_y in placed):
                    placed.append((x, y))
                    if len(placed) == count:
                        return (width, height), placed
        width, height = (width, height + 1) if height < width else (width + 1, height)


def _staircase(origin: Cell, end: Cell, rng: Random) -> Iterator[Cell]:
    (x, y), (end_x, end_y) = origin, end
    steps = [(1 if end_x > x else -1, 0)] * abs(end_x - x) + [(0, 1 if end_y > y else -1)] * abs(end_y - y)
    yield origin
    for dx, dy in rng.sample(steps, len(steps)):
        x, y = x + dx, y + dy
        yield x, y


def _square(cell: Cell, width: int, size: Cell) -> Iterator[Cell]:
    """A square around the cell, pushed inside the rectangle so that corridors keep their width along its edges."""
    left, bottom = (max(0, min(at - (width - 1) // 2, side - width)) for at, side in zip(cell, size, strict=True))
    return product(range(left, left + width), range(bottom, bottom + width))
