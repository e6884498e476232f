"""ScienceWorld: 30 science tasks in a ten-room house, played on the real simulator."""

import os
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import count
from pathlib import Path
from random import Random

from explore_envs.action_formats import LineFormat
from explore_envs.coverage import Checkpoint
from explore_envs.errors import InputError, unknown
from explore_envs.memory import Memory
from explore_envs.scienceworld import policies, tasks, text
from explore_envs.scienceworld.cache import cached
from explore_envs.scienceworld.checkpoints import extract
from explore_envs.scienceworld.episode import ScienceWorldEpisode
from explore_envs.scienceworld.guesser import guesser
from explore_envs.scienceworld.jvm import package_folder
from explore_envs.scienceworld.memory import RoomMemory
from explore_envs.scienceworld.pool import Pool
from explore_envs.world import Episode, Exchange, Script, TurnKind, World

DEFAULT_MAX_JVMS = 4


class ScienceWorld(World):
    splits = tasks.SPLITS
    action_format = LineFormat()
    instructions = (
        "You are in a house with rooms and science equipment. Actions: look around, look at X, look in X, inventory, "
        "open X, close X, open door to ROOM, go to ROOM, pick up X, put down X, move X to Y, pour X into Y, "
        "dunk X in Y, mix X, activate X, deactivate X, use X on Y, connect X to Y, disconnect X, eat X, read X, "
        "flush X, wait, focus on X. Focus only on what a task asks for: a wrong focus fails it. "
        'Answer "Ambiguous request" with one of its numbers.'
    )
    blocking = True
    balances_task_types = True
    has_guesser = True
    safe_options = ("simplifications", "jvms", "timeout")
    machine_options = ("jvms", "timeout")

    def __init__(self, simplifications: str = "", jvms: str = "", timeout: str = "120") -> None:
        self._simplifications = tasks.parse_simplifications(simplifications)
        if "teleportAction" in self._simplifications:
            self.instructions += " You can also teleport to ROOM."
        size = _whole_number("jvms", jvms, 256) if jvms else min(os.cpu_count() or 1, DEFAULT_MAX_JVMS)
        self._pool = Pool(size, _whole_number("timeout", timeout, 86_400))
        self._checkpoints = lru_cache(maxsize=1024)(self._read_checkpoints)

    def instances(self, split: str) -> Sequence[str]:
        return tasks.split_instances(split)

    def start(self, instance: str, explore: bool = False) -> Episode:
        return ScienceWorldEpisode(self._pool, self._setup(instance), explore)

    def checkpoints(self, instance: str) -> Sequence[Checkpoint]:
        return self._checkpoints(self._setup(instance))

    def classify(self, turn: Exchange) -> TurnKind:
        return text.classify(turn)

    def script(self, name: str, episode: Episode, rng: Random) -> Script:
        assert isinstance(episode, ScienceWorldEpisode)
        names = ("random", "explorer", "solver", "teacher", "guesser")
        if name not in names:
            raise unknown("reference policy", name, names)
        if name == "random":
            return (episode.random_action(rng) for _ in count())
        if name == "guesser":
            return guesser(episode)
        if name == "explorer" or episode.explore:
            return policies.Explorer(episode).script()
        return policies.solver(episode) if name == "solver" else policies.teacher(episode)

    def data_files(self, splits: Sequence[str]) -> Iterable[Path]:
        return [package_folder("scienceworld") / "scienceworld.jar"]

    def task_type(self, instance: str) -> str:
        return self._setup(instance).task

    def cluster(self, instance: str) -> str:
        return self.task_type(instance)

    def memory(self, opening: str) -> Memory:
        return RoomMemory(opening)

    def place(self, turn: Exchange) -> str | None:
        return text.arrival(turn.observation)

    def close(self) -> None:
        self._pool.close()

    def _setup(self, instance: str) -> tasks.Setup:
        return tasks.parse_instance(instance, self._simplifications)

    def _read_checkpoints(self, setup: tasks.Setup) -> Sequence[Checkpoint]:
        # The cache is read again once the JVM is ours, so a group that asks all at once extracts only once.
        def in_jvm() -> list[Checkpoint]:
            return self._pool.choose().run(lambda simulator: cached(setup, lambda: extract(simulator, setup)))

        return tuple(cached(setup, in_jvm))


def _whole_number(option: str, given: str, limit: int) -> int:
    if str(given) not in map(str, range(1, limit + 1)):
        raise InputError(f"The scienceworld option {option} must be a whole number from 1 to {limit}, not {given!r}.")
    return int(given)
