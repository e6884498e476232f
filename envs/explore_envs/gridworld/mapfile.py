"""Reads a map file, refusing with its cause any that could not be played and won."""

import json
from collections import Counter
from functools import lru_cache
from graphlib import CycleError
from pathlib import Path
from typing import Any

from pydantic import BaseModel, StrictInt, ValidationError

from explore_envs.errors import InputError, unknown
from explore_envs.gridworld.grid import MAX_BUDGET, MAX_SIDE, TURNS_PER_CELL, Cell, Grid, Needs, Node, distances
from explore_envs.gridworld.solvable import winning_moves

MAX_BYTES = 100_000
MAX_NODES = 32
MAX_OPTIONS = 8
MAX_NAME = 60
OPEN, WALL = ".", "#"


class NodeEntry(BaseModel, extra="forbid"):
    at: tuple[StrictInt, StrictInt]
    needs: Needs = ()


class MapFile(BaseModel, extra="forbid"):
    map: list[str]
    start: tuple[StrictInt, StrictInt]
    goal: str
    nodes: dict[str, NodeEntry]
    budget: StrictInt | None = None


def read_map(path: Path) -> Grid:
    try:
        with path.open("rb") as file:
            return _parse(file.read(MAX_BYTES + 1))
    except (OSError, InputError) as error:
        raise InputError(f"Cannot use the map file {path}. {error}") from error


@lru_cache(maxsize=64)
def _parse(content: bytes) -> Grid:
    entries = _entries(content)
    cells = _open_cells(entries.map)
    nodes = {name: Node(name, entry.at, entry.needs) for name, entry in entries.nodes.items()}
    budget = TURNS_PER_CELL * len(cells) if entries.budget is None else entries.budget
    grid = Grid(cells, entries.start, nodes, entries.goal, budget)
    _check_graph(grid)
    _check_places(grid)
    _check_budget(grid)
    return grid


def _entries(content: bytes) -> MapFile:
    if len(content) > MAX_BYTES:
        raise InputError(f"It is too large: the limit is {MAX_BYTES:,} bytes.")
    try:
        document = json.loads(content, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise InputError(f"It is not valid JSON: {error}.") from error
    if not isinstance(document, dict):
        raise InputError("It must hold one JSON object, with map, start, goal and nodes.")
    try:
        return MapFile.model_validate(document)
    except ValidationError as error:
        faults = "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:3])
        # Name the types as JSON does.
        faults = faults.replace("tuple", "list").replace("dictionary or instance of NodeEntry", "dictionary")
        raise InputError(f"It is malformed. {faults}.") from error


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f"the key {key!r} is repeated")
    return dict(pairs)


def _check_size(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"It is too large: {size:,} {what}, and the limit is {limit:,}.")


def _open_cells(rows: list[str]) -> frozenset[Cell]:
    if not any(rows):
        raise InputError("The map is empty.")
    _check_size("rows", len(rows), MAX_SIDE)
    _check_size("columns", max(map(len, rows)), MAX_SIDE)
    for number, row in enumerate(rows, start=1):
        if strange := set(row) - {OPEN, WALL}:
            raise InputError(f"Row {number} holds {min(strange)!r}. Write {OPEN!r} for open and {WALL!r} for wall.")
        if len(row) != len(rows[0]):
            raise InputError(f"Rows differ in length: row 1 has {len(rows[0])} cells and row {number} has {len(row)}.")
    return frozenset((x, y) for y, row in enumerate(reversed(rows)) for x, mark in enumerate(row) if mark == OPEN)


def _check_graph(grid: Grid) -> None:
    if not grid.nodes:
        raise InputError("It has no nodes.")
    _check_size("nodes", len(grid.nodes), MAX_NODES)
    for name, node in grid.nodes.items():
        _check_size("characters in a node's name", len(name), MAX_NAME)
        _check_size(f"sets in the needs of {name!r}", len(node.needs), MAX_OPTIONS)
        if not name.strip() or not name.isprintable():
            raise InputError(f"The node name {name!r} is blank or has a character that cannot be printed.")
        if () in node.needs:
            raise InputError(f'Node {name!r} needs an empty set. If it needs nothing, write "needs": [].')
        if missing := node.parents - grid.nodes.keys():
            raise unknown(f"prerequisite of {name!r}:", min(missing), grid.nodes)
    if grid.goal not in grid.nodes:
        raise unknown("goal", grid.goal, grid.nodes)
    try:
        grid.ordered_nodes()
    except CycleError as error:
        raise InputError(f"The prerequisites form a cycle: {' -> '.join(error.args[1])}.") from error


def _check_places(grid: Grid) -> None:
    places = {"The start": grid.start} | {f"Node {name!r}": node.cell for name, node in grid.nodes.items()}
    for what, cell in places.items():
        if cell not in grid.cells:
            raise InputError(f"{what} is at {cell}, on a wall or outside the map. The last row is y = 0.")
    for name, node in grid.nodes.items():
        if (other := grid.node_at[node.cell].name) != name:
            raise InputError(f"Nodes {name!r} and {other!r} share the cell {node.cell}.")
    if cut_off := grid.cells - distances(grid.start, grid.cells).keys():
        raise InputError(f"The map is disconnected: {min(cut_off)} is unreachable from the start.")


def _check_budget(grid: Grid) -> None:
    _check_size("turns in the budget", grid.budget, MAX_BUDGET)
    if grid.budget < 1:
        raise InputError(f"The budget must be at least 1, not {grid.budget}.")
    moves = winning_moves(grid)
    if moves == 0:
        raise InputError("The goal is on the start and needs nothing, so there is nothing to play.")
    if moves > grid.budget:
        raise InputError(f"It is unsolvable in its budget of {grid.budget}: the best win found takes {moves} moves.")
