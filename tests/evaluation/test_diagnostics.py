import pytest
from hypothesis import given
from hypothesis import strategies as st

from explore_envs import Exchange, load_world
from explore_rl.evaluation.diagnostics import diagnose, turns_in_loops
from explore_rl.rollout.trajectory import MISSED, Mark, Trajectory, Turn

WORLD = load_world("alfworld")
REFUSED, LOOK = ("fly", "Nothing happens."), ("look", "You are in the middle of a room.")


def go(place):
    return f"go to {place} 1", f"You arrive at {place} 1. On the {place} 1, you see nothing."


def diagnosed(*exchanges, **fields):
    turns = [Turn(*exchange, WORLD.classify(Exchange(*exchange))) for exchange in exchanges]
    return diagnose(
        WORLD, Trajectory("alfworld", "generated-test/0", **{"kind": "task"} | fields, max_turns=9, turns=turns)
    )


@pytest.mark.parametrize(
    "name, transcript, expected",
    [
        ("repeated_actions", [go("bed"), go("desk"), go("bed"), go("safe")], 1 / 4),
        ("repeated_actions", [LOOK, ("look", "You are facing the bed 1.")], 0),
        ("loops", [LOOK, *[go("bed"), go("desk")] * 3, REFUSED], 6 / 8),
        ("loops", [go("bed"), go("desk")] * 2, 0),
        ("loops", [("up", f"You are at (0, {y}).") for y in range(6)], 0),
        ("information_seeking", [LOOK, ("inventory", "You are not carrying anything."), go("bed"), REFUSED], 2 / 4),
        ("information_seeking", [("examine moon 1", "Nothing happens.")], 0),
        ("error_recovery", [REFUSED, REFUSED, go("bed"), REFUSED], 1 / 2),
        ("error_recovery", [go("bed"), LOOK], None),
        ("invalid_actions", [REFUSED, go("bed"), LOOK, REFUSED], 2 / 4),
        ("invalid_actions", [], None),
        ("stale_moves", [go(place) for place in ("bed", "desk", "safe") * 2], 1 / 5),
        ("stale_moves", [go(place) for place in ("bed", "desk", "bed", "safe")], 0),
    ],
)
def test_a_transcript_with_a_plain_answer(name, transcript, expected):
    assert diagnosed(*transcript)[name] == expected


def test_giving_up_is_stopping_with_something_left_to_do():
    assert [diagnosed(ending=ending)["gave_up"] for ending in ("stopped", "turn_limit", "won")] == [1, 0, 0]
    explored = [
        diagnosed(kind="explore", ending="stopped", checkpoints=[Mark("object", "a", at)]) for at in (MISSED, 0)
    ]
    assert [each["gave_up"] for each in explored] == [1, 0]


@given(st.lists(st.sampled_from("aab"), max_size=25))
def test_loops_equal_a_search_of_every_stretch(actions):
    looping = set()
    for period in range(1, 6):
        for start in range(len(actions)):
            if actions[start : start + 3 * period] == actions[start : start + period] * 3:
                looping.update(range(start, start + 3 * period))
    assert turns_in_loops(actions) == len(looping)
