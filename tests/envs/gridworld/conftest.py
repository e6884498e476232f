import json
from itertools import count, islice
from random import Random

import pytest

from explore_envs import Exchange, load_world


@pytest.fixture(scope="session")
def world():
    return load_world("gridworld")


@pytest.fixture(scope="session")
def map_file(tmp_path_factory):
    """Writes a map file and returns its instance id. Keys replace those of a corridor with the goal at its end."""
    folder, numbers = tmp_path_factory.mktemp("maps"), count()

    def write(content=None, **keys):
        corridor = {"map": ["..."], "start": [0, 0], "goal": "G", "nodes": {"G": {"at": [2, 0], "needs": []}}}
        path = folder / f"{next(numbers)}.json"
        path.write_bytes(json.dumps(corridor | keys).encode() if content is None else content)
        return str(path)

    return write


@pytest.fixture(scope="session")
def fork(map_file):
    """G S . A, with B above the dot. G needs A or B, and S is the start."""
    nodes = {"G": {"at": [0, 0], "needs": [["A"], ["B"]]}, "A": {"at": [3, 0]}, "B": {"at": [2, 1]}}
    return map_file(map=["##.#", "...."], start=[1, 0], nodes=nodes)


@pytest.fixture(scope="session")
def play(world):
    """Plays a reference policy by name, or a list of actions. Returns the opening text, the turns and success."""

    def run(instance, policy, explore=False, seed=0):
        episode = world.start(instance, explore)
        opening, turns = episode.observation, []
        actions = world.script(policy, episode, Random(f"{seed}{instance}")) if isinstance(policy, str) else policy
        for action in islice(actions, world.default_turns):
            step = episode.step(action)
            turns.append(Exchange(action, step.observation))
            if step.done:
                return opening, turns, step.won
        return opening, turns, False

    return run


@pytest.fixture(params=["sample", pytest.param("all", marks=pytest.mark.exhaustive)])
def test_maps(request, world):
    """The test split, or one map of each preset."""
    return world.instances("test")[:: 10 if request.param == "sample" else 1]
