"""An episode on either engine: hides the goal when exploring, and keeps its turns for the reference policies."""

from collections.abc import Sequence
from typing import Protocol

from explore_envs.alfworld.game import TASK_PREFIX, Game
from explore_envs.world import Episode, Exchange, Step


class Simulator(Protocol):
    def opening(self) -> str: ...

    def actions(self) -> Sequence[str]: ...

    def step(self, action: str) -> str: ...

    def won(self) -> bool: ...


class AlfEpisode(Episode):
    def __init__(self, game: Game, simulator: Simulator, explore: bool) -> None:
        self.game = game
        self.turns: list[Exchange] = []
        self._simulator = simulator
        self._explore = explore
        opening = simulator.opening()
        self.opening = self.observation = opening.partition(TASK_PREFIX)[0].rstrip() if explore else opening

    def actions(self) -> Sequence[str]:
        return self._simulator.actions()

    def step(self, action: str) -> Step:
        self.observation = self._simulator.step(action)
        self.turns.append(Exchange(action, self.observation))
        return Step(self.observation, won=not self._explore and self._simulator.won())
