"""Saves each episode as it ends, so that an interrupted evaluation continues where it stopped."""

from collections.abc import Callable, Sequence
from pathlib import Path

from explore_envs import InputError
from explore_rl.console import progress
from explore_rl.evaluation.results import TRAJECTORIES
from explore_rl.recipe_file import flatten
from explore_rl.rollout.job import Job
from explore_rl.rollout.loop import play
from explore_rl.rollout.policies import Policy
from explore_rl.rollout.trajectory import Trajectory
from explore_rl.storage import Json, append_record, read_record, read_records, write_record, write_records

SETTINGS = "settings.json"


def _key(episode: Job | Trajectory) -> tuple[str, int, str]:
    return episode.instance, episode.member, episode.kind


class Journal:
    def __init__(self, folder: Path, settings: Json, get_policy: Callable[[], Policy]) -> None:
        """`settings` is whatever decides the episodes. The policy is asked for only if some are left to play."""
        self._folder, self._settings, self._get_policy = folder, settings, get_policy
        if (folder / SETTINGS).exists():
            before, now = dict(flatten(read_record(folder / SETTINGS))), dict(flatten(settings))
            if changed := sorted(key for key in before.keys() | now.keys() if before.get(key) != now.get(key)):
                raise InputError(f"{folder} holds an evaluation with another {', '.join(changed)}. Choose a new --out.")
        elif any(not entry.name.startswith(".") for entry in folder.glob("*")):
            raise InputError(f"{folder} is neither empty nor an evaluation's folder. Choose another --out.")
        records = list(read_records(folder / TRAJECTORIES))
        self._played = {_key(trajectory): trajectory for trajectory in map(Trajectory.from_json, records)}
        if (folder / TRAJECTORIES).exists():
            write_records(folder / TRAJECTORIES, records)  # without any line that was cut short

    def play(self, jobs: Sequence[Job]) -> list[Trajectory]:
        left = [job for job in jobs if _key(job) not in self._played]
        if left:
            policy = self._get_policy()
            with progress("Episodes", len(jobs), len(jobs) - len(left)) as advance:

                def keep(trajectory: Trajectory) -> None:
                    self._keep(trajectory)
                    advance("")

                play(policy, left, on_finish=keep)
        return [self._played[_key(job)] for job in jobs]

    def _keep(self, trajectory: Trajectory) -> None:
        self._played[_key(trajectory)] = trajectory
        if not (self._folder / SETTINGS).exists():
            write_record(self._folder / SETTINGS, self._settings)
        if not trajectory.lost:  # a lost episode is played again next time
            append_record(self._folder / TRAJECTORIES, trajectory.to_json())
