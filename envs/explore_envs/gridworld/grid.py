"""A map: open cells, and the nodes of a task graph standing on them."""

from collections import deque
from collections.abc import Container, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass
from functools import cached_property
from graphlib import TopologicalSorter

Cell = tuple[int, int]
Needs = tuple[tuple[str, ...], ...]  # any one of these sets of nodes; no sets means nothing is needed

MOVES = {"up": (0, 1), "down": (0, -1), "left": (-1, 0), "right": (1, 0)}
TURNS_PER_CELL = 3
MAX_SIDE = 40
MAX_BUDGET = TURNS_PER_CELL * MAX_SIDE**2


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    cell: Cell
    needs: Needs

    @property
    def parents(self) -> set[str]:
        return set().union(*self.needs)

    def is_ready(self, active: Set[str]) -> bool:
        if self.name in active:
            return False
        return not self.needs or any(all(name in active for name in option) for option in self.needs)


@dataclass(frozen=True)
class Grid:
    cells: frozenset[Cell]
    start: Cell
    nodes: Mapping[str, Node]
    goal: str
    budget: int

    @cached_property
    def node_at(self) -> Mapping[Cell, Node]:
        return {node.cell: node for node in self.nodes.values()}

    def ordered_nodes(self) -> list[Node]:
        """Each node after its parents. Raises `graphlib.CycleError` if there is no such order."""
        sorter = TopologicalSorter({name: sorted(node.parents) for name, node in self.nodes.items()})
        return [self.nodes[name] for name in sorter.static_order()]


def neighbour(cell: Cell, move: str) -> Cell:
    dx, dy = MOVES[move]
    return cell[0] + dx, cell[1] + dy


def flood(start: Cell, cells: Container[Cell], moves: Iterable[str] = MOVES) -> Iterator[tuple[Cell, int, str]]:
    """The other cells in reach, nearest first: each with its distance and the first move of a shortest path to it.

    Where shortest paths begin with different moves, the one that comes first in `moves` is given.
    """
    queue = deque((cell, 1, move) for move in moves if (cell := neighbour(start, move)) in cells)
    reached = {start, *(cell for cell, _, _ in queue)}
    while queue:
        (x, y), distance, move = entry = queue.popleft()
        yield entry
        for dx, dy in MOVES.values():
            cell = x + dx, y + dy
            if cell in cells and cell not in reached:
                reached.add(cell)
                queue.append((cell, distance + 1, move))


def distances(start: Cell, cells: Container[Cell]) -> dict[Cell, int]:
    return {start: 0} | {cell: distance for cell, distance, _ in flood(start, cells)}
