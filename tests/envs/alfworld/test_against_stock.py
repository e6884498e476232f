"""Our engine and the stock one must differ nowhere: text, valid actions, won."""

from collections import Counter
from contextlib import closing
from random import Random

import pytest

from explore_envs import load_world
from explore_envs.alfworld.checkpoints import SUCCESS_MESSAGES
from explore_envs.alfworld.game import TASK_TYPES
from tests.envs.alfworld.walks import sample, wander_and_win

pytestmark = pytest.mark.usefixtures("stock_installed")


def compare(folder, world, instances, steps):
    """Returns a tally of what happened, to show that the walks reached what matters."""
    seen, differing = Counter(), []
    with closing(load_world("alfworld,engine=textworld", folder=folder)) as stock_world:
        for instance in instances:
            ours, stock = world.start(instance), stock_world.start(instance)
            assert (ours.observation, ours.actions()) == (stock.observation, stock.actions()), instance
            had_won = False
            for action in wander_and_win(world, ours, Random(instance), before=steps, after=steps // 5):
                step = ours.step(action)
                if (step, ours.actions()) != (stock.step(action), stock.actions()):
                    print(instance, ours.turns, stock.observation, set(ours.actions()) ^ set(stock.actions()))
                    differing.append(instance)
                    break
                verb = "refused" if world.classify(ours.turns[-1]) == "invalid" else action.split()[0]
                seen.update(["steps", "move" if verb == "put" else verb])
                seen["won " + world.task_type(instance)] += step.won and not had_won
                seen["win undone"] += had_won and not step.won
                seen["next to it"] += "Next to it, you see a" in step.observation
                had_won = step.won
            stock.close()
    print(len(instances), "games:", dict(sorted(seen.items())))
    assert not differing
    return +seen


@pytest.mark.parametrize(("games", "count"), [("official", 2), ("old", 1), ("generated", 4)], indirect=["games"])
def test_a_sample_plays_as_on_stock(games, count):
    folder, world, instances = games
    seen = compare(folder, world, sample(instances, count), steps=25)
    assert {"go", "take", "refused"} <= seen.keys()
    assert any(event.startswith("won") for event in seen)


@pytest.mark.exhaustive
@pytest.mark.parametrize(("games", "count"), [("generated", 50), ("official", 300)], indirect=["games"])
def test_many_games_play_as_on_stock(games, count):
    folder, world, instances = games
    seen = compare(folder, world, sample(instances, count), steps=25)
    assert {*SUCCESS_MESSAGES, "open", "close", "examine", "look", "inventory", "help", "refused"} <= seen.keys()
    assert {"win undone", *(f"won {task_type}" for task_type in TASK_TYPES)} <= seen.keys()


@pytest.mark.exhaustive
@pytest.mark.parametrize("games", ["old"], indirect=True)
def test_every_old_grammar_game_plays_as_on_stock(games):
    assert {"take", "move", "clean", "heat", "cool", "win undone"} <= compare(*games, steps=50).keys()
