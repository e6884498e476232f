"""The rules: what an action does, and what the agent then sees."""

from dataclasses import dataclass
from typing import Literal

from explore_envs.gridworld.grid import MOVES, Cell, Grid, Node, neighbour

NodeState = Literal["locked", "activated", "active"]  # "activated" on the very move that does it


@dataclass(frozen=True, slots=True)
class Sight:
    """All that the agent learns by standing on a cell."""

    cell: Cell
    moves: tuple[str, ...]
    node: Node | None = None
    successors: tuple[str, ...] = ()
    state: NodeState = "locked"


class Walker:
    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.active: set[str] = set()
        self.sight = self._enter(grid.start)

    def act(self, action: str) -> str | None:
        """Make the move that the action names and return it, or return None if it names no legal move."""
        move = action.strip().lower()
        if move not in self.sight.moves:
            return None
        self.sight = self._enter(neighbour(self.sight.cell, move))
        return move

    def _enter(self, cell: Cell) -> Sight:
        moves = tuple(move for move in MOVES if neighbour(cell, move) in self.grid.cells)
        node = self.grid.node_at.get(cell)
        if node is None:
            return Sight(cell, moves)
        state: NodeState = "active" if node.name in self.active else "locked"
        if node.is_ready(self.active):
            self.active.add(node.name)
            state = "activated"
        successors = tuple(name for name, other in self.grid.nodes.items() if node.name in other.parents)
        return Sight(cell, moves, node, successors, state)
