"""Judges each move of a walk as an exploration error, an exploitation error, both or neither."""

from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from typing import Literal

from explore_envs.gridworld.grid import MOVES, Cell, Grid, flood
from explore_envs.gridworld.knowledge import Knowledge
from explore_envs.gridworld.walker import Walker
from explore_envs.stale import StaleScore

Demand = Literal["exploration", "exploitation", "both"]


@dataclass(frozen=True, slots=True)
class Verdict:
    origin: Cell
    end: Cell  # the same as `origin` if the action was refused
    demand: Demand | None  # what the state before the move called for; None once nothing is left to do
    error: bool


def judge(walker: Walker, actions: Iterable[str]) -> Iterator[Verdict]:
    """Play the actions on a fresh walker. The cost of a move depends on the map, never on the moves before it."""
    known = Knowledge()
    known.see(walker.sight)
    stale = StaleScore(walker.sight.cell)
    for action in actions:
        origin = walker.sight.cell
        demand, targets = _targets(known, walker.grid.goal)
        move = walker.act(action)
        end = walker.sight.cell
        if demand is None:
            error = False
        elif move is None:
            error = True
        elif end in targets:
            error, stale = False, StaleScore(end)
        else:
            rose = stale.move(end)
            error = (rose and len(targets) > 1) or not _approaches(origin, move, targets, known.open)
        known.see(walker.sight)
        yield Verdict(origin, end, demand, error)


def error_rates(grid: Grid, actions: Iterable[str]) -> dict[str, float | None]:
    verdicts = list(judge(Walker(grid), actions))

    def rate(demand: Demand) -> float | None:
        errors = [verdict.error for verdict in verdicts if verdict.demand in (demand, "both")]
        return sum(errors) / len(errors) if errors else None

    return {"exploration_error": rate("exploration"), "exploitation_error": rate("exploitation")}


def _targets(known: Knowledge, goal: str) -> tuple[Demand | None, Set[Cell]]:
    ready = known.ready()
    if not ready:
        return "exploration" if known.frontier else None, known.frontier
    if goal in ready:
        return "exploitation", {ready[goal]}
    return "both" if known.frontier else "exploitation", known.frontier.union(ready.values())


def _approaches(origin: Cell, move: str, targets: Set[Cell], cells: Set[Cell]) -> bool:
    """Whether a shortest path to some target begins with this move."""
    move_first = sorted(MOVES, key=lambda other: other != move)
    depth = 0
    for cell, distance, first_move in flood(origin, cells, move_first):
        if first_move == move:
            if cell in targets:
                return True
            depth = distance
        elif distance > depth:  # no path that begins with the move goes this far
            break
    return False
