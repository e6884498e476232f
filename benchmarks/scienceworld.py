"""Our ScienceWorld beside the stock class: steps per CPU second, and memory per live episode.

Both play the opening turns of the same gold paths, on the same Java, after a warm-up. CPU time counts Python and
every JVM thread. Memory is the JVMs' whole resident size, divided by the episodes that are live in them.
"""

import argparse
import json
import time
from collections.abc import Sequence
from itertools import cycle, islice
from random import Random
from typing import Any

import psutil

from benchmarks.stock_scienceworld import new_environment
from explore_envs import World, load_world

Paths = Sequence[tuple[str, list[str]]]  # instances, and the actions to take in them


def cpu_seconds() -> float:
    return time.process_time() + sum(sum(jvm.cpu_times()[:2]) for jvm in psutil.Process().children())


def figures(paths: Paths, starting: float, stepping: float, live: int) -> dict[str, float]:
    steps = sum(len(actions) for _, actions in paths)
    resident = sum(jvm.memory_info().rss for jvm in psutil.Process().children())
    return {
        "steps": steps,
        "steps_per_cpu_second": round(steps / stepping, 1),
        "steps_per_cpu_second_with_starts": round(steps / (starting + stepping), 1),
        "cpu_ms_per_start": round(1000 * starting / len(paths)),
        "mb_per_live_episode": round(resident / live / 1e6, 2),
    }


def gold_paths(world: World, tasks: int, turns: int) -> Paths:
    rng = Random(0)
    instances = world.instances("train")
    by_task = {world.task_type(instance): instance for instance in rng.sample(instances, len(instances))}
    paths = []
    for task in rng.sample(sorted(by_task), tasks):
        episode = world.start(by_task[task])
        paths.append((by_task[task], list(islice(world.script("solver", episode, rng), turns))))
        episode.close()
    return paths


def play_ours(world: World, paths: Paths) -> dict[str, float]:
    """Every episode is live at once, and no two steps in a row belong to the same one."""
    before = cpu_seconds()
    episodes = [(world.start(instance), actions) for instance, actions in paths]
    starting = cpu_seconds() - before
    for turn in range(max(len(actions) for _, actions in paths)):
        for episode, actions in episodes:
            if turn < len(actions):
                episode.step(actions[turn])
    return figures(paths, starting, cpu_seconds() - before - starting, live=len(episodes))


def play_stock(env: Any, paths: Paths) -> dict[str, float]:
    starting = stepping = 0.0
    for instance, actions in paths:
        task, variation = instance.split("/")
        before = cpu_seconds()
        env.load(task, int(variation))
        env.step("look around")  # `reset` would load a second time
        started = cpu_seconds()
        for action in actions:
            env.step(action)
        starting += started - before
        stepping += cpu_seconds() - started
    return figures(paths, starting, stepping, live=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=256)
    parser.add_argument("--tasks", type=int, default=16, choices=range(1, 31), metavar="1..30")
    parser.add_argument("--turns", type=int, default=20)
    options = parser.parse_args()

    world = load_world("scienceworld", jvms="1")
    paths = gold_paths(world, options.tasks, options.turns)
    play_ours(world, paths)
    ours = play_ours(world, list(islice(cycle(paths), options.episodes)))
    world.close()

    env = new_environment()
    play_stock(env, paths)
    stock = play_stock(env, paths)

    speedups = {f"{key}_ratio": round(ours[key] / stock[key], 1) for key in ours if key.startswith("steps_per")}
    print(json.dumps({"ours": ours, "stock": stock, **speedups}, indent=2))


if __name__ == "__main__":
    main()
