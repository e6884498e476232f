import re

import pytest

from explore_envs.alfworld.game import APPLIANCES, KNIVES, LAMPS, kind_of
from tests.envs.alfworld.walks import observations, play, sample

pytestmark = pytest.mark.parametrize("games", ["generated", "official"], indirect=True)


def pairs(games, perturbation):
    _, world, instances = games
    return [(world.game(plain), world.game(f"{plain}+{perturbation}")) for plain in sample(instances, 40)]


def test_moved_objects_lie_where_they_did_not_belong(games):
    unlikely = []
    for before, after in pairs(games, "moved"):
        assert after.objects == before.objects
        for place, things in after.contents.items():
            portable = things & after.traits["pickupable"]
            assert portable.isdisjoint(before.contents[place])
            unlikely += [not before.accepts(place, thing) for thing in portable]
    assert sum(unlikely) > 0.9 * len(unlikely)


def test_appliances_and_lamps_must_be_opened_first(games):
    _, world, instances = games
    for instance in sample([i for i in instances if world.task_type(i) in ("clean", "heat", "look")], 30):
        solved, _ = play(world, instance + "+preconditions", "solver", 50)
        actions = [turn.action for turn in solved.turns]
        at = next(at for at, action in enumerate(actions) if action.startswith(("clean", "heat", "use")))
        episode = world.start(instance + "+preconditions")
        for action in actions[:at]:
            episode.step(action)
        doors = [action for action in episode.actions() if action.startswith("close ")]
        assert actions[at] in episode.actions()
        for action in doors:
            episode.step(action)
        assert episode.step(actions[at]).observation == "Nothing happens."


def test_look_alikes_are_checkpoints_but_win_nothing(games):
    _, world, instances = games
    for instance in sample([i for i in instances if world.task_type(i) == "pick"], 20):
        episode = world.start(instance + "+distractors")
        game = episode.game
        decoys = sorted(set(game.objects) - set(world.game(instance).objects))
        assert len(decoys) == 3
        assert all(kind_of(decoy).endswith(game.goal.thing) for decoy in decoys)
        assert {checkpoint.name for checkpoint in world.checkpoints(instance + "+distractors")}.issuperset(decoys)
        source = next(place for place, things in game.contents.items() if decoys[0] in things)
        target = game.of_kind(game.goal.target, game.locations)[0]
        for action in (f"go to {source}", f"open {source}", f"take {decoys[0]} from {source}", f"go to {target}"):
            episode.step(action)
        episode.step(f"open {target}")
        step = episode.step(f"move {decoys[0]} to {target}")
        assert step.observation.startswith("You move")
        assert not step.won


def test_nonsense_hides_every_name_but_the_tools(games):
    _, world, instances = games
    for instance in sample(instances, 40):
        episode, _ = play(world, instance + "+nonsense", "explorer", 400)
        words = set(re.findall(r"\w+", " ".join(observations(episode))))
        assert words & set(world.game(instance).kinds.values()) <= {*APPLIANCES.values(), *KNIVES, *LAMPS}
        assert len(world.checkpoints(instance + "+nonsense")) == len(world.checkpoints(instance))
