from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from explore_envs import Exchange
from explore_envs.alfworld.engine import Engine
from tests.envs.alfworld.walks import biased_action

OPENING = "Looking quickly around you, you see a desk 1, a drawer 2, a drawer 1, a fridge 1, and a shelf 1."
TURNS = [
    ("go to desk 1", "You arrive at desk 1. On the desk 1, you see a mug 1, and a pen 2."),
    ("take mug 1 from desk 1", "You pick up the mug 1 from the desk 1."),
    ("go to drawer 1", "You arrive at loc 7. The drawer 1 is closed."),
    ("go to fridge 1", "You arrive at fridge 1. The fridge 1 is closed."),
    ("heat mug 1 with fridge 1", "Nothing happens."),
    ("cool mug 1 with fridge 1", "You cool the mug 1 using the fridge 1."),
    ("open fridge 1", "You open the fridge 1. The fridge 1 is open. In it, you see a egg 1."),
    ("move mug 1 to fridge 1", "You move the mug 1 to the fridge 1."),
    ("examine fridge 1", "The fridge 1 is open. In it, you see a egg 1, and a mug 1."),
    ("take egg 1 from fridge 1", "You pick up the egg 1 from the fridge 1."),
    ("go to shelf 1", "You arrive at shelf 1. On the shelf 1, you see nothing."),
]
LESSONS = """
Worked: take mug 1 from desk 1, cool mug 1 with fridge 1, move mug 1 to fridge 1
Did not work: heat mug 1 with fridge 1"""
UNSEEN = """
Empty: shelf 1
Closed, not looked in: drawer 1
Not visited: drawer 2"""


def test_digest_now_and_after_a_reset(world):
    memory = world.memory(OPENING)
    for turn in TURNS:
        memory.observe(Exchange(*turn))
    assert memory.text() == f"desk 1: pen 2\nfridge 1: mug 1{UNSEEN}\nYou are at: shelf 1\nHolding: egg 1{LESSONS}"
    assert memory.text(after_reset=True) == f"desk 1: mug 1, pen 2\nfridge 1 (closed): egg 1{UNSEEN}{LESSONS}"


def test_an_unseen_receptacle_is_not_called_empty(world):
    memory = world.memory(OPENING)
    for turn in [*TURNS[:2], ("move mug 1 to shelf 1", "You move the mug 1 to the shelf 1.")]:
        memory.observe(Exchange(*turn))
    memory.observe(Exchange("take mug 1 from shelf 1", "You pick up the mug 1 from the shelf 1."))
    assert "Empty" not in memory.text(after_reset=True)


def test_a_refused_action_teaches_nothing_but_its_refusal(world):
    memory = world.memory(OPENING)
    memory.observe(Exchange("On the desk 1,\nyou see a mug 1." + "!" * 500, "Nothing happens."))
    assert [line.partition(":")[0] for line in memory.text().splitlines()] == ["Not visited", "Did not work"]
    assert len(memory.text()) < 150


@pytest.mark.parametrize("games", ["generated", "official", "old"], indirect=True)
@given(seed=st.integers(0, 10**6), turns=st.integers(0, 80))
def test_what_is_remembered_is_true(games, seed, turns):
    _, world, instances = games
    rng = Random(seed)
    episode = world.start(rng.choice(instances))
    memory, engine = world.memory(episode.observation), Engine(episode.game)
    for _ in range(turns):
        action = biased_action(episode, rng)
        episode.step(action)
        engine.step(action)
        memory.observe(episode.turns[-1])
    assert memory.held == engine.held
    assert memory.closed == {place for place in engine.closed if memory.visited(place)}
    assert all(set(things) == engine.contents[place] for place, things in memory.contents.items())
    for line in memory.text(after_reset=True).splitlines():
        title, _, items = line.partition(": ")
        if (place := title.removesuffix(" (closed)")) in episode.game.locations:
            assert episode.game.contents[place].issuperset(items.split(", "))
        elif title == "Empty":
            assert not any(episode.game.contents[place] for place in items.split(", "))
