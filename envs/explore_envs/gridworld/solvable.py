"""Whether a map can be won within its budget, by someone who sees all of it."""

from heapq import nsmallest
from operator import itemgetter

from explore_envs.gridworld.grid import Cell, Grid, distances

# The best order of nodes is a travelling salesman's problem. A beam of 3,000 partial orders is exact up to 12 nodes;
# beyond that it narrows, so that the work stays the same.
WORK = 3_000 * 12**2


def winning_moves(grid: Grid) -> int:
    """The length of a winning walk: any that fits the budget or, failing that, the shortest found."""
    away = {cell: distances(cell, grid.cells) for cell in {grid.start, *grid.node_at}}
    greedy = _search(grid, away, beam=1)
    if greedy <= grid.budget:
        return greedy
    return min(greedy, _search(grid, away, beam=WORK // len(grid.nodes) ** 2))


def _search(grid: Grid, away: dict[Cell, dict[Cell, int]], beam: int) -> int:
    useful = {grid.goal}
    for node in reversed(grid.ordered_nodes()):
        if node.name in useful:
            useful |= node.parents
    nodes = [node for node in grid.nodes.values() if node.name in useful]

    wins = []
    walks: dict[tuple[Cell, frozenset[str]], int] = {(grid.start, frozenset()): 0}
    while walks:
        longer: dict[tuple[Cell, frozenset[str]], int] = {}
        for (here, active), moves in nsmallest(beam, walks.items(), key=itemgetter(1)):
            for node in nodes:
                if node.is_ready(active):
                    total = moves + away[here][node.cell]
                    if node.name == grid.goal:
                        wins.append(total)
                    else:
                        state = node.cell, active | {node.name}
                        longer[state] = min(total, longer.get(state, total))
        walks = longer
    return min(wins)
