"""ECC is earned by being there, seeing and doing, and in no other way."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from explore_envs import Checkpoint, load_world
from explore_envs.scienceworld.cache import cached
from explore_envs.scienceworld.policies import unshown, words
from explore_envs.scienceworld.tasks import Setup
from tests.envs.scienceworld.support import covered, exchanges, one_of_each_task, run_script

HALLWAY = "boil/0"  # starts in the hallway, with six closed doors
NEIGHBOURS = ["art studio", "bedroom", "greenhouse", "kitchen", "living room", "workshop"]
TO_KITCHEN = ["open door to kitchen", "go to kitchen"]


def earned(world, actions, after=()):
    turns = exchanges(world, HALLWAY, [*after, *actions])[len(after) :]
    return covered(world, HALLWAY, [turn.observation for turn in turns])


def assert_explorer_covers_everything(world, instance):
    opening, played = run_script(world, instance, "explorer", explore=True, turns=1000)
    everything = {checkpoint.name for checkpoint in world.checkpoints(instance)}
    assert covered(world, instance, [opening, *(step.observation for _, step in played)]) == everything
    assert sum(checkpoint.kind == "location" for checkpoint in world.checkpoints(instance)) == 10
    # The explorer is also the teacher of exploration episodes.
    shown = words(opening)
    for action, step in played:
        assert not unshown(action, shown), action
        shown |= words(step.observation)
    # The goal names things too, and must earn none of them.
    task_opening = world.start(instance).observation
    assert covered(world, instance, [task_opening]) == covered(world, instance, [opening])


@pytest.mark.parametrize(
    "instance",
    ["grow-plant/3", *(pytest.param(each, marks=pytest.mark.exhaustive) for each in one_of_each_task(2))],
)
def test_the_explorer_covers_everything(world, instance):
    assert_explorer_covers_everything(world, instance)


@pytest.mark.exhaustive
def test_the_explorer_covers_everything_under_simplifications(extra):
    world = load_world("scienceworld,simplifications=easy+openContainers+noElectricalAction")
    for instance in one_of_each_task(3)[::8]:
        assert_explorer_covers_everything(world, instance)
    world.close()


def test_the_opening_covers_this_room_and_none_behind_its_doors(world):
    assert covered(world, HALLWAY, [world.start(HALLWAY).observation]) == {"hallway", "air", "picture"}


def test_peeking_through_doors_earns_nothing(world):
    peeks = [f"{verb} {room}" for room in NEIGHBOURS for verb in ("look at", "look in", "examine")]
    observations = [turn.observation for turn in exchanges(world, HALLWAY, peeks)]
    assert sum("a stove" in observation for observation in observations) == 3
    assert covered(world, HALLWAY, observations) == set()
    assert earned(world, ["look at kitchen"], after=["open door to kitchen"]) == set()


@pytest.mark.parametrize("look", ["look around", "look at kitchen", "look in kitchen"])
def test_the_same_text_counts_from_inside(world, look):
    assert {"kitchen", "stove", "red apple"} <= earned(world, [look], after=TO_KITCHEN)


def test_nothing_done_to_a_room_from_outside_earns_anything(world):
    actions = [action for action in world.start(HALLWAY).actions() if "kitchen" in action and "door" not in action]
    assert len(actions) > 10
    assert earned(world, [*actions, "look at universe", "look in universe", "look at sewer"]) <= {"air", "picture"}


def test_lists_menus_and_refusals_earn_nothing(world):
    actions = ["objects", "help", "task", "look at orange", "cancel", "go to stove", "open stove", "eat table"]
    actions += ["look in fridge", "activate fridge", "focus on lighter", "pick up soap", "use thermometer on agent"]
    assert earned(world, actions, after=TO_KITCHEN) == set()


def test_reading_earns_nothing(world):
    recipe = "The recipe reads:\nTo make punch, you need to mix water, orange juice, soil."
    assert covered(world, HALLWAY, [recipe]) == set()


@pytest.mark.parametrize("before", [[], ["open door"]], ids=["as an action", "as a reply to a menu"])
def test_an_echo_earns_nothing(world, before):
    forged = [turn.observation for turn in exchanges(world, HALLWAY, [*TO_KITCHEN, "look around", "open fridge"])]
    assert len(covered(world, HALLWAY, forged)) > 20
    actions = [action for text in forged for lead in ("", "look at ", "\n") for action in (*before, lead + text)]
    assert earned(world, actions) == set()


@pytest.mark.parametrize(
    ("listed", "expected"),
    [
        ("a wood cup (containing orange juice)", {"wood cup", "orange juice"}),
        ("a orange wire, a orange seed", {"orange wire"}),
        (
            "a ultra low temperature freezer. The ultra low temperature freezer door is closed.",
            {"ultra low temperature freezer"},
        ),
        ("a large cupboard. The large cupboard door is open.", {"large cupboard"}),
        ("a substance called salt water", set()),
        ("a jug (containing green-blue paint)", {"jug"}),
        ("a dead adult bee", {"bee"}),
    ],
)
def test_names_match_whole(world, listed, expected):
    assert covered(world, HALLWAY, [f"In your inventory, you see:\n\t{listed}"]) == expected


@given(st.data(), st.text("abcdefghijklmnopqrstuvwxyz", min_size=1, max_size=6), st.sampled_from(["", " ", "-"]))
def test_a_longer_name_is_another_thing(world, data, word, joint):
    name = data.draw(st.sampled_from(["sink", "cupboard", "freezer", "table", "painting"]))
    assert covered(world, HALLWAY, [f"Inside the box is: \n\ta {name}"]) == {name}
    for longer in (f"q{word}{joint}{name}", f"{name}{joint}{word}q"):
        assert covered(world, HALLWAY, [f"Inside the box is: \n\ta {longer}"]) == set()


def test_aliases_count_because_the_reply_does(world):
    assert earned(world, ["open kitchen door", "walk through door to kitchen"]) == {"open door", "kitchen"}
    actions = ["turn on stove", "consume banana", "turn off freezer"]
    assert earned(world, actions, after=TO_KITCHEN) == {"activate stove", "eat banana", "deactivate freezer"}


def test_checkpoints_are_read_from_disk_without_a_jvm(world):
    expected = world.checkpoints(HALLWAY)
    fresh = load_world("scienceworld")
    assert fresh.checkpoints(HALLWAY) == expected
    assert fresh._pool.workers[0].simulator is None


def test_the_cache_is_keyed_survives_damage_and_is_optional(extra, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    first, second = [Checkpoint("object", "a", ("a",), ("b",), ("c",))], [Checkpoint("location", "z", ("z",))]
    setup = Setup("boil", 1, "")
    with ThreadPoolExecutor(8) as executor:
        assert list(executor.map(lambda _: cached(setup, lambda: first), range(32))) == [first] * 32
    (file,) = filter(Path.is_file, tmp_path.rglob("*"))
    assert cached(setup, lambda: second) == first
    assert cached(Setup("boil", 1, "easy"), lambda: second) == second
    file.write_bytes(file.read_bytes()[:10])
    assert cached(setup, lambda: second) == second
    monkeypatch.setenv("XDG_CACHE_HOME", str(file))
    assert cached(setup, lambda: first) == first
