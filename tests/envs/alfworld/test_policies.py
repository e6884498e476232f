import re
from contextlib import closing
from random import Random

import pytest

from explore_envs import InputError, cover, load_world
from explore_envs.alfworld.perturbations import PERTURBATIONS
from tests.envs.alfworld.walks import biased_action, observations, play, sample

every_source = pytest.mark.parametrize("games", ["generated", "official", "old"], indirect=True)
every_variant = pytest.mark.parametrize("suffix", ["", *(f"+{name}" for name in PERTURBATIONS)])


def failures(world, instances):
    for instance in instances:
        episode, won = play(world, instance, "solver", 50)
        if not won or "invalid" in map(world.classify, episode.turns):
            yield "solver", instance
        episode, _ = play(world, instance, "explorer", 400, explore=True)
        if cover(world.checkpoints(instance), observations(episode)).ecc < 1:
            yield "explorer", instance
        if not play(world, instance, "teacher", 150)[1]:
            yield "teacher", instance


@every_source
@every_variant
def test_solver_and_teacher_win_and_explorer_covers_all(games, suffix):
    _, world, instances = games
    assert list(failures(world, [instance + suffix for instance in sample(instances, 30)])) == []


@pytest.mark.exhaustive
@pytest.mark.parametrize("games", ["generated", "official"], indirect=True)
@every_variant
def test_solver_and_teacher_win_and_explorer_covers_all_in_every_game(games, suffix):
    _, world, instances = games
    assert list(failures(world, [instance + suffix for instance in instances])) == []


@every_source
@pytest.mark.parametrize("explore", [False, True])
def test_teacher_names_only_what_it_was_shown_and_needs_no_valid_actions(games, explore):
    _, world, instances = games
    for instance in sample(instances, 30):
        episode = world.start(instance, explore)
        episode.actions = None
        shown = set()
        for action in world.script("teacher", episode, Random(0)):
            shown.update(re.findall(r"\w+ \d+", episode.observation))
            assert shown.issuperset(re.findall(r"\w+ \d+", action))
            if episode.step(action).done:
                break
        if explore:
            assert cover(world.checkpoints(instance), observations(episode)).ecc == 1


@pytest.mark.parametrize("policy", ["random", "teacher"])
def test_the_seed_decides_the_order(world, policy):
    def turns(seed):
        return tuple(play(world, "generated-test/0", policy, 20, explore=True, seed=seed)[0].turns)

    assert turns(0) == turns(0)
    assert len({turns(seed) for seed in range(5)}) == 5


def test_solver_takes_over_in_mid_episode(world):
    for instance in world.instances("generated-test")[:30]:
        task, rng = world.start(instance), Random(0)
        for _ in range(15):
            task.step(biased_action(task, rng))
        assert [task.step(action).won for action in world.script("solver", task, rng)][-1]


@pytest.mark.usefixtures("stock_installed")
def test_policies_play_alike_on_the_stock_engine(world, empty_folder):
    with closing(load_world("alfworld", engine="textworld", folder=empty_folder)) as stock:
        for policy, explore in [("explorer", True), ("teacher", True), ("teacher", False), ("solver", False)]:
            ours, won = play(world, "generated-test/2", policy, 50, explore)
            theirs, won_on_stock = play(stock, "generated-test/2", policy, 50, explore)
            assert observations(ours) == observations(theirs)
            assert won == won_on_stock == (not explore)


def test_an_unknown_policy_is_refused(world):
    with pytest.raises(InputError, match="Did you mean 'teacher'"):
        world.script("teachr", world.start("generated-test/0"), Random(0))
