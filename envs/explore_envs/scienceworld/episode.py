"""One ScienceWorld episode. It remembers its turns, so that it can move to a new JVM when its own is lost."""

import weakref
from collections.abc import Sequence
from random import Random

from explore_envs.errors import SimulatorError
from explore_envs.scienceworld.pool import Pool, Worker
from explore_envs.scienceworld.simulator import Game, Reply, Simulator
from explore_envs.scienceworld.tasks import Setup
from explore_envs.scienceworld.text import BROKEN, NO_TASK, OVER
from explore_envs.world import Episode, Step

MAX_ACTION_LENGTH = 1000  # the longest real action has about 200 characters


class ScienceWorldEpisode(Episode):
    def __init__(self, pool: Pool, setup: Setup, explore: bool) -> None:
        self.setup = setup
        self.explore = explore
        self._history: list[tuple[str, Reply]] = []
        self._latest = Step("")
        self._loaded: list[tuple[Simulator, Game]] = []  # at most one; a list, to be shared with the finalizer
        self._worker, seat = pool.seat()
        self._leave = weakref.finalize(self, _leave, self._worker, seat, self._loaded)
        self.observation = self._play("look around").text
        if not explore:
            goal = self._worker.run(lambda simulator: self._game(simulator).interface.getTaskDescription())
            self.observation += f"\n\n{goal}"

    def actions(self) -> Sequence[str]:
        return self._worker.run(lambda simulator: simulator.valid_actions(self._game(simulator)))

    def actions_to_show(self) -> Sequence[str]:
        return self._worker.run(lambda simulator: simulator.actions_within_reach(self._game(simulator)))

    def random_action(self, rng: Random) -> str:
        share = rng.random()  # drawn out here, since work in a JVM that dies is done again
        return self._worker.run(lambda simulator: simulator.random_action(self._game(simulator), share))

    def gold_path(self) -> list[str]:
        return self._worker.run(lambda simulator: simulator.gold_path(self.setup))

    def step(self, action: str) -> Step:
        if self._latest.done:  # the simulator would go on, and `reset task` would even undo a failure
            self.observation = OVER
            return Step(OVER, self._latest.won, True, self._latest.score)
        text, score = self._play(action[:MAX_ACTION_LENGTH].encode(errors="replace").decode())
        if self.explore:
            # The parser has more ways to ask for the task than the word itself, so go by the answer.
            text = NO_TASK if text.lower().startswith("task description:") else text
            self._latest = Step(text, done=text == BROKEN)
        elif score is None:
            self._latest = Step(text, score=self._latest.score)
        else:
            self._latest = Step(text, won=score >= 100, done=not 0 <= score < 100, score=min(max(score, 0), 100) / 100)
        self.observation = text
        return self._latest

    def close(self) -> None:
        self._leave()

    def _play(self, action: str) -> Reply:
        reply = self._worker.run(lambda simulator: simulator.step(self._game(simulator), action))
        self._history.append((action, reply))
        return reply

    def _game(self, simulator: Simulator) -> Game:
        if not self._leave.alive:
            raise SimulatorError("This ScienceWorld episode is closed.")
        if not self._loaded or self._loaded[0][0] is not simulator:
            game = simulator.load(self.setup)
            self._loaded[:] = [(simulator, game)]
            for action, reply in self._history:
                if simulator.step(game, action) != reply:
                    self.close()
                    raise SimulatorError(
                        f"ScienceWorld lost its JVM, and the replay of {action!r} came out differently."
                    )
        return self._loaded[0][1]


def _leave(worker: Worker, seat: object, loaded: list[tuple[Simulator, Game]]) -> None:
    worker.seats.remove(seat)
    worker.abandoned.extend(loaded)
