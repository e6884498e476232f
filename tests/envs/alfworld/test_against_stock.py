"""Our engine and the stock one must differ nowhere: text, valid actions, won."""

import json
from collections import Counter
from contextlib import closing
from random import Random

import pytest

from explore_envs import load_world
from explore_envs.alfworld.checkpoints import SUCCESS_MESSAGES
from explore_envs.alfworld.game import TASK_TYPES
from explore_envs.alfworld.pddl import GOALS
from explore_envs.alfworld.stock import packaged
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


@pytest.mark.parametrize(("games", "count"), [("official", 2), ("old", 1), ("generated", 3)], indirect=["games"])
def test_a_sample_plays_as_on_stock(games, count):
    folder, world, instances = games
    seen = compare(folder, world, sample(instances, count), steps=15)
    assert {"go", "take", "refused"} <= seen.keys()
    assert any(event.startswith("won") for event in seen)


# Two receptacles at one location, an apple in both, a tomato whose location is not its receptacle's, an egg in a bowl,
# a lamp behind a door, a sink without a basin, and a start beside a receptacle.
QUIRKS = """(define (problem quirks) (:domain alfred)
(:objects agent1 - agent  loc_bar_1 loc_bar_2 - location
  fridge_bar_1 microwave_bar_1 desk_bar_1 desk_bar_2 sink_bar_1 sink_bar_2_bar_sinkbasin - receptacle
  apple_bar_1 tomato_bar_1 bowl_bar_1 egg_bar_1 knife_bar_1 desklamp_bar_1 - object
  fridgetype microwavetype desktype sinktype sinkbasintype - rtype
  appletype tomatotype bowltype eggtype knifetype butterknifetype desklamptype - otype)
(:init (atlocation agent1 loc_bar_1)
  (receptacletype desk_bar_1 desktype) (receptacleatlocation desk_bar_1 loc_bar_1)
  (receptacletype desk_bar_2 desktype) (receptacleatlocation desk_bar_2 loc_bar_1)
  (receptacletype sink_bar_1 sinktype) (receptacleatlocation sink_bar_1 loc_bar_1)
  (receptacletype sink_bar_2_bar_sinkbasin sinkbasintype) (receptacleatlocation sink_bar_2_bar_sinkbasin loc_bar_2)
  (receptacletype fridge_bar_1 fridgetype) (receptacleatlocation fridge_bar_1 loc_bar_2) (openable fridge_bar_1)
  (receptacletype microwave_bar_1 microwavetype) (receptacleatlocation microwave_bar_1 loc_bar_2)
  (objecttype apple_bar_1 appletype) (inreceptacle apple_bar_1 desk_bar_1) (inreceptacle apple_bar_1 desk_bar_2)
  (objecttype tomato_bar_1 tomatotype) (inreceptacle tomato_bar_1 fridge_bar_1) (iscool tomato_bar_1)
  (objecttype bowl_bar_1 bowltype) (inreceptacle bowl_bar_1 desk_bar_1) (isreceptacleobject bowl_bar_1)
  (objecttype egg_bar_1 eggtype) (inreceptacleobject egg_bar_1 bowl_bar_1)
  (objecttype knife_bar_1 knifetype) (inreceptacle knife_bar_1 desk_bar_2)
  (objecttype desklamp_bar_1 desklamptype) (inreceptacle desklamp_bar_1 fridge_bar_1) (toggleable desklamp_bar_1)
  (objectatlocation apple_bar_1 loc_bar_1) (objectatlocation tomato_bar_1 loc_bar_1)
  (objectatlocation bowl_bar_1 loc_bar_1) (objectatlocation knife_bar_1 loc_bar_1)
  (pickupable apple_bar_1) (pickupable tomato_bar_1) (pickupable bowl_bar_1) (pickupable knife_bar_1)
  (pickupable desklamp_bar_1) (cancontain desktype desklamptype) (cancontain desktype bowltype)
  (cancontain desktype appletype) (cancontain desktype tomatotype) (cancontain desktype knifetype)
  (cancontain fridgetype appletype) (cancontain microwavetype appletype) (cancontain microwavetype tomatotype)
  (sliceable apple_bar_1) (cleanable apple_bar_1) (heatable apple_bar_1) (coolable apple_bar_1)
  (sliceable tomato_bar_1) (cleanable tomato_bar_1) (heatable tomato_bar_1) (coolable tomato_bar_1))
GOAL)"""


@pytest.mark.parametrize(
    ("sinks_clean", "steps"),
    [(True, 150), *(pytest.param(sinks_clean, 1500, marks=pytest.mark.exhaustive) for sinks_clean in (False, True))],
)
def test_a_room_of_quirks_plays_as_on_stock_in_the_packaged_domain(tmp_path, sinks_clean, steps):
    domain = packaged("alfred.pddl")
    game = {
        "pddl_domain": domain.replace(";(receptacleType ?r Sink", "(receptacleType ?r Sink") if sinks_clean else domain,
        "grammar": packaged("alfred.twl2"),
        "pddl_problem": QUIRKS.replace("GOAL", GOALS["heat"].format(thing="apple", target="fridge")),
    }
    path = tmp_path / "json_2.1.1/train/quirks/trial/game.tw-pddl"
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps(game))
    world = load_world("alfworld", folder=str(tmp_path))
    assert world.game("train/quirks/trial").dialect.sinks_clean == sinks_clean
    seen = compare(str(tmp_path), world, ["train/quirks/trial"], steps)
    assert {*SUCCESS_MESSAGES, "next to it"} <= seen.keys()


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


@pytest.mark.exhaustive
@pytest.mark.parametrize("games", ["old"], indirect=True)
def test_generated_games_in_the_old_wording_play_as_on_stock(games):
    folder, world, _ = games
    assert "move" in compare(folder, world, world.instances("generated-test")[:6], steps=25)
