"""One play of a map."""

from collections.abc import Sequence

from explore_envs.gridworld import text
from explore_envs.gridworld.grid import Grid
from explore_envs.gridworld.walker import Walker
from explore_envs.world import Episode, Step


class GridEpisode(Episode):
    """A task ends at the goal or with the map's budget. Exploration has neither, so the caller ends it."""

    def __init__(self, grid: Grid, explore: bool) -> None:
        self._walker = Walker(grid)
        self._explore = explore
        self._turns = 0
        self._ending: Step | None = None
        view = text.describe(self._walker.sight)
        self.observation = view if explore else f"{view}\n{text.describe_task(grid.goal)}"

    def actions(self) -> Sequence[str]:
        return self._walker.sight.moves

    def step(self, action: str) -> Step:
        if self._ending:
            return self._ending
        walker, grid = self._walker, self._walker.grid
        self._turns += 1
        moved = walker.act(action)
        view = text.describe(walker.sight) if moved else f"{text.REFUSAL}\n{text.describe_place(walker.sight)}"
        if not self._explore:
            if grid.goal in walker.active:
                self._ending = Step(f"{view}\n{text.WON}", won=True)
            elif self._turns == grid.budget:
                self._ending = Step(f"{view}\n{text.OUT_OF_TURNS}", done=True)
        step = self._ending or Step(view)
        self.observation = step.observation
        return step
