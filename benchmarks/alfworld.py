"""Our ALFWorld engine against the stock one: load a game, then take 50 steps and list the valid actions after each.

    python -m benchmarks.alfworld [--split valid_seen] [--games 10]

Both replay the same random walks in this process, timed in CPU seconds. Ours parses each file afresh.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from random import Random
from time import process_time

from explore_envs import load_world
from explore_envs.alfworld import data
from explore_envs.alfworld.stock_worker import new_environment

STEPS = 50


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--split", default="valid_seen", choices=data.SPLITS)
    parser.add_argument("--games", type=int, default=10)
    options = parser.parse_args()

    seconds: dict[str, float] = defaultdict(float)

    @contextmanager
    def timed(phase: str) -> Iterator[None]:
        start = process_time()
        yield
        seconds[phase] += process_time() - start

    rng, planner, world, stock = Random(0), load_world("alfworld"), load_world("alfworld"), new_environment()
    instances = rng.sample(planner.instances(options.split), options.games)
    for instance in instances:
        planned = planner.start(instance)
        walk = []
        for action in islice(planner.script("random", planned, rng), STEPS):
            planned.step(action)
            walk.append(action)

        with timed("ours load"):
            episode = world.start(instance)
            episode.actions()
        with timed("ours steps"):
            ours = [(episode.step(action).observation, episode.actions()) for action in walk]
        with timed("stock load"):
            stock.load(data.data_folder("") / data.GAMES_FOLDER / instance / data.GAME_FILE)
            stock.reset()
        with timed("stock steps"):
            states = [stock.step(action)[0] for action in walk]
        if ours != [(state.feedback, state["admissible_commands"]) for state in states]:
            raise SystemExit(f"The engines differ on {instance}.")

    print(f"{'CPU ms a game':<14}{'stock':>10}{'ours':>10}{'ratio':>10}")
    for label, phases in {"load": ["load"], f"{STEPS} steps": ["steps"], "both": ["load", "steps"]}.items():
        slow, fast = (
            1000 * sum(seconds[f"{engine} {phase}"] for phase in phases) / len(instances)
            for engine in ("stock", "ours")
        )
        print(f"{label:<14}{slow:>10.0f}{fast:>10.2f}{slow / fast:>9.0f}x")


if __name__ == "__main__":
    main()
