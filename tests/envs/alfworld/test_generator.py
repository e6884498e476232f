import os
import subprocess
import sys
from collections import Counter

import pytest

from explore_envs.alfworld.game import TASK_TYPES
from explore_envs.alfworld.generator import SPLIT_SIZES
from tests.envs.alfworld.walks import play


@pytest.mark.parametrize("limit", [200, pytest.param(None, marks=pytest.mark.exhaustive)])
def test_no_room_is_in_two_splits(world, limit):
    rooms = [{tuple(world.game(i).locations) for i in world.instances(split)[:limit]} for split in SPLIT_SIZES]
    assert sum(map(len, rooms)) == len(set().union(*rooms))


def test_games_vary_and_none_starts_won(world):
    instances = world.instances("generated-test")
    games = [world.game(instance) for instance in instances]
    assert [game.goal.task_type for game in games] == [world.task_type(instance) for instance in instances]
    assert Counter(game.goal.task_type for game in games) == dict.fromkeys(TASK_TYPES, 50)
    assert len({world.start(instance).observation for instance in instances}) > 290
    sizes = [len(game.locations) for game in games]
    assert (min(sizes), max(sizes)) == (5, 22)
    assert any(len(set(game.locations.values())) < len(game.locations) for game in games)
    assert min(len(play(world, instance, "solver", 50)[0].turns) for instance in instances[:60]) >= 3


def test_games_and_policies_do_not_depend_on_the_hash_seed(empty_folder):
    program = """
import sys, random, explore_envs
world = explore_envs.load_world("alfworld", folder=sys.argv[1])
for split in [split for split in world.splits if split.startswith("generated-test")]:
    for instance in world.instances(split)[:12]:
        print(world.checkpoints(instance))
        for policy in ("explorer", "teacher", "solver"):
            episode = world.start(instance)
            print([episode.step(action) for action in world.script(policy, episode, random.Random(0))])
"""
    command = [sys.executable, "-c", program, empty_folder]
    first, second = (subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12")
    assert b"You pick up" in first
    assert first == second
