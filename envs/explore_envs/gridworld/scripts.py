"""Reference policies. None of them reads anything but the episode's text."""

import re
from random import Random

from explore_envs.errors import InputError, unknown
from explore_envs.gridworld.grid import flood
from explore_envs.gridworld.knowledge import Knowledge
from explore_envs.gridworld.text import read_goal, read_sight
from explore_envs.world import Episode, Script


def seeker(name: str, episode: Episode, rng: Random) -> Script:
    """The reference policy of this name, for all but `random`."""
    if name in ("explorer", "solver", "teacher"):
        return _seek(episode, rng, frontier_first=name == "explorer")
    if not name.startswith("forgetful"):
        raise unknown("reference policy", name, ["random", "explorer", "solver", "teacher", "forgetful-N"])
    percent = re.fullmatch(r"forgetful-(100|\d\d?)", name)
    if percent is None:
        raise InputError(f"Write forgetful-N with a whole number N from 0 to 100, not {name!r}.")
    return _seek(episode, rng, forgetting=int(percent[1]) / 100)


def _seek(episode: Episode, rng: Random, frontier_first: bool = False, forgetting: float = 0) -> Script:
    """Walk to the nearest target until there is none. `forgetting` is the chance, each turn, of losing one cell."""
    goal = read_goal(episode.observation)
    known = Knowledge()
    while sight := read_sight(episode.observation):
        known.see(sight)
        if rng.random() < forgetting and (elsewhere := [cell for cell in known.visited if cell != sight.cell]):
            known.forget(rng.choice(elsewhere))
        ready = known.ready()
        nodes = {ready[goal]} if goal in ready else set(ready.values())
        targets = (known.frontier or nodes) if frontier_first else (nodes or known.frontier)
        if not targets:
            return
        moves = rng.sample(sight.moves, len(sight.moves))  # breaks ties
        yield next(move for cell, _, move in flood(sight.cell, known.open, moves) if cell in targets)
