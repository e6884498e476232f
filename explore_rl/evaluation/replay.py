"""Plays actions that a person typed or listed, and scores them."""

import sys
from collections.abc import Callable, Iterator

from explore_envs import Episode, SimulatorError, World
from explore_envs.coverage import CHECKPOINT_KINDS
from explore_rl.evaluation.diagnostics import diagnose
from explore_rl.evaluation.logs import reference_runs
from explore_rl.recipe import Agent
from explore_rl.rollout.job import Job
from explore_rl.rollout.loop import play
from explore_rl.rollout.policies import Conversation, Policy, Reply
from explore_rl.rollout.replies import DONE
from explore_rl.rollout.trajectory import MISSED
from explore_rl.storage import Json

Actions = Callable[[Episode], Iterator[str]]


class _Person(Policy):
    concurrency = 1

    def __init__(self, actions: Actions, show: Callable[[str], None]) -> None:
        self.agent, self.actions, self.show = Agent(), actions, show

    def converse(self, job: Job, episode_id: int) -> Conversation:
        return _Typing(self, job)


class _Typing(Conversation):
    def __init__(self, person: _Person, job: Job) -> None:
        super().__init__(person.agent, job)
        self._person = person
        self._actions: Iterator[str] | None = None

    async def reply(self, message: str, max_tokens: int, episode: Episode) -> Reply:
        if self._actions:
            self._person.show(message)
        self._actions = self._actions or self._person.actions(episode)
        action = next(self._actions, DONE)
        return Reply(action, action)


def replay(world: World, instance: str, explore: bool, actions: Actions, show: Callable[[str], None]) -> Json:
    job = Job(world, instance, "explore" if explore else "task", sys.maxsize, seed=0)
    (trajectory,) = play(_Person(actions, show), [job])
    if trajectory.lost:
        raise SimulatorError(trajectory.error)
    if trajectory.ending != "stopped":
        show(trajectory.turns[-1].observation)
    marks = {kind: [mark.turn for mark in trajectory.checkpoints if mark.kind == kind] for kind in CHECKPOINT_KINDS}
    return {
        "turns": [exchange._asdict() for exchange in trajectory.exchanges],
        "won": trajectory.won,
        "score": trajectory.score,
        "ecc": trajectory.ecc,
        "covered": {kind: len(turns) - turns.count(MISSED) for kind, turns in marks.items()},
        "total": {kind: len(turns) for kind, turns in marks.items()},
        "baselines": {name: run.ecc for name, run in reference_runs([(world, trajectory)])[0].items() if not run.lost},
        "metrics": {name: value for name, value in diagnose(world, trajectory).items() if name != "gave_up"},
    }
