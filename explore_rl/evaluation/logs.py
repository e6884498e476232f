"""Scores trajectories that any tool logged."""

import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing
from functools import cache
from pathlib import Path

from pydantic import BaseModel, ValidationError

from explore_envs import Exchange, InputError, World, load_world
from explore_rl.evaluation.baselines import BASELINES, Baselines
from explore_rl.evaluation.results import Row, behaviour_values, coverage_values, make_row, summarise
from explore_rl.rollout.job import Job, Kind
from explore_rl.rollout.replies import DONE
from explore_rl.rollout.trajectory import Ending, Trajectory, Turn
from explore_rl.seeds import derive_seed
from explore_rl.storage import Json

MAX_LINE_CHARACTERS = 50_000_000


class LoggedTurn(BaseModel):
    action: str
    observation: str


class LoggedEpisode(BaseModel):
    env: str
    instance: str
    turns: list[LoggedTurn]
    kind: Kind | None = None
    won: bool | None = None
    ending: Ending | None = None


def score_log(path: Path) -> Json:
    with ExitStack() as resources:
        open_world = cache(lambda spec: resources.enter_context(closing(load_world(spec))))
        episodes = []
        for number, logged in _read(path):
            try:
                world = open_world(logged.env)
                episodes.append((world, _as_trajectory(world, logged), logged.won))
            except InputError as error:
                raise InputError(f"{path}, line {number}: {error}") from None
        whole = [episode for episode in episodes if not episode[1].lost]
        if not whole:
            raise InputError(f"{path} holds no episodes to score.")
        references = reference_runs([(world, trajectory) for world, trajectory, _ in whole])
        rows = [_row(*episode, beside) for episode, beside in zip(whole, references, strict=True)]
    return summarise(rows, ["logged as lost"] * (len(episodes) - len(whole)), {"log": str(path)})


def reference_runs(episodes: list[tuple[World, Trajectory]]) -> list[dict[str, Trajectory]]:
    """Each baseline exploring each episode's instance, for as many turns as that episode took."""
    longest: dict[tuple[World, str], int] = {}
    seeds: dict[tuple[World, str], int] = {}
    for world, trajectory in episodes:
        key = world, trajectory.instance
        longest[key] = max(longest.get(key, 0), len(trajectory.turns))
        seeds[key] = derive_seed(trajectory.opening)  # not the id, which for a map file is wherever it lies
    jobs = [Job(*key, "explore", turns, seeds[key]) for key, turns in longest.items()]
    played = {name: dict(zip(longest, Baselines().play(name, jobs), strict=True)) for name in BASELINES}
    return [
        {name: runs[world, trajectory.instance].within(len(trajectory.turns)) for name, runs in played.items()}
        for world, trajectory in episodes
    ]


def _read(path: Path) -> Iterator[tuple[int, LoggedEpisode]]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS + 1), ""), start=1):
            if len(line) > MAX_LINE_CHARACTERS:
                raise InputError(f"{path}, line {number}: longer than {MAX_LINE_CHARACTERS:,} characters.")
            if not line.strip():
                continue
            try:
                yield number, LoggedEpisode.model_validate(json.loads(line))
            except (json.JSONDecodeError, RecursionError) as error:
                cause = getattr(error, "msg", "nested too deeply")
                raise InputError(f"{path}, line {number}: not one whole JSON object in UTF-8 ({cause}).") from None
            except ValidationError as error:
                problem = error.errors()[0]
                field = ".".join(map(str, problem["loc"])) or "the line"
                raise InputError(f"{path}, line {number}: {field}: {problem['msg']}.") from None


def _as_trajectory(world: World, logged: LoggedEpisode) -> Trajectory:
    exchanges = [Exchange(_as_played(turn.action), _as_played(turn.observation)) for turn in logged.turns]
    ending = logged.ending or ("won" if logged.won else "turn_limit")
    if exchanges and exchanges[-1].action.strip().lower() == DONE and not logged.won:
        exchanges, ending = exchanges[:-1], "stopped"
    trajectory = Trajectory(world.spec, logged.instance, logged.kind or "task", len(exchanges), ending=ending)
    with closing(world.start(logged.instance, trajectory.kind == "explore")) as episode:
        trajectory.opening = episode.observation
    trajectory.turns = [Turn(*exchange, world.classify(exchange)) for exchange in exchanges]
    trajectory.mark_checkpoints(world)
    return trajectory


def _as_played(text: str) -> str:
    """Undo what Windows and web pages do to white space."""
    return text.replace("\r\n", "\n").replace("\u00a0", " ")


def _row(world: World, trajectory: Trajectory, won: bool | None, references: Mapping[str, Trajectory]) -> Row:
    success = None if won is None or trajectory.kind == "explore" else float(won)
    values = {"success": success, **coverage_values(trajectory, references), **behaviour_values(world, trajectory)}
    return make_row(world, trajectory, values | {"tokens": None})
