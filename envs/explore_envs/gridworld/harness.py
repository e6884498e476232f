"""The memory harness: a summary of the walk so far, built only from the text that the agent was shown."""

from collections.abc import Iterable
from itertools import groupby

from explore_envs.gridworld.grid import MOVES, Cell, neighbour
from explore_envs.gridworld.knowledge import Knowledge
from explore_envs.gridworld.text import describe_needs, list_names, quote, read_sight
from explore_envs.world import Exchange


class GridMemory:
    def __init__(self, opening: str) -> None:
        self._known = Knowledge()
        self.observe(Exchange("", opening))
        self._active_at_start = frozenset(self._known.active)

    def observe(self, turn: Exchange) -> None:
        if sight := read_sight(turn.observation):
            self._known.see(sight)

    def text(self, after_reset: bool = False) -> str:
        known = self._known
        active = self._active_at_start if after_reset else known.active
        nodes = known.found.values()
        walls = {neighbour(cell, move) for cell in known.visited for move in MOVES} - known.open
        return "\n".join(
            [
                f"Visited: {_runs(known.visited)}",
                f"Open, not visited: {', '.join(map(str, sorted(known.frontier))) or 'none'}",
                f"Walls: {_runs(walls)}",
                *(f"{quote(node.name)} is at {node.cell} and needs {describe_needs(node.needs)}" for node in nodes),
                f"Active: {list_names(node.name for node in nodes if node.name in active)}",
                f"Ready to activate: {list_names(node.name for node in nodes if node.is_ready(active))}",
            ]
        )


def _runs(cells: Iterable[Cell]) -> str:
    """Cells with each unbroken stretch of a row as one entry, `(2..5, 0)`: the summary is read on every turn."""
    by_row = sorted((y, x) for x, y in cells)
    entries = []
    for (y, _), run in groupby(enumerate(by_row), key=lambda item: (item[1][0], item[1][1] - item[0])):
        xs = [x for _, (_, x) in run]
        entries.append(f"({xs[0]}..{xs[-1]}, {y})" if len(xs) > 1 else f"({xs[0]}, {y})")
    return ", ".join(entries) or "none"
