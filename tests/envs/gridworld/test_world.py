from itertools import pairwise
from random import Random
from statistics import mean
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from explore_envs import InputError, cover, load_world
from explore_envs.gridworld.grid import Node
from explore_envs.gridworld.picture import KINDS
from explore_envs.gridworld.text import describe, read_sight
from explore_envs.gridworld.walker import Sight

WIN = ["left", "right", "right", "right", "left", "left", "left"]  # on the fork: G, A, then G again
SVG = "{http://www.w3.org/2000/svg}"


def covered(world, instance, opening, turns):
    coverage = cover(world.checkpoints(instance), [opening, *(turn.observation for turn in turns)])
    return {c.name: turn for c, turn in zip(coverage.checkpoints, coverage.first_turns, strict=True)}


def test_a_task_from_start_to_goal(play, fork):
    opening, turns, won = play(fork, [*WIN, "right"])
    assert opening == 'You are at (1, 0). Moves: left, right.\nYour task is to: activate "G".'
    assert turns[0].observation.splitlines() == [
        "You are at (0, 0). Moves: right.",
        'You find "G".',
        'It needs ("A") or ("B").',
        "It leads to nothing.",
        'You cannot activate "G" yet.',
    ]
    assert turns[3].observation.endswith('It leads to "G".\nYou activate "A".')
    assert won and len(turns) == len(WIN)


def test_the_budget_ends_a_task_for_good(world, map_file, play):
    assert play(map_file(budget=3), ["up", "right", "right"])[2]
    episode = world.start(map_file(budget=3))
    steps = [episode.step(action) for action in ["up", "wait", "right", "right"]]
    assert [(step.done, step.won) for step in steps] == [(False, False)] * 2 + [(True, False)] * 2


def test_exploration_shows_no_goal_and_never_ends(play, fork):
    opening, turns, won = play(fork, WIN + ["right", "left"] * 20, explore=True)
    assert not won and len(turns) == 47
    assert "G" not in opening and "goal" not in str(turns)


def test_classify_and_place(world, play, fork):
    _, turns, _ = play(fork, ["up", " Right\r", "go right", "up"])
    assert [world.classify(turn) for turn in turns] == ["invalid", "other", "invalid", "other"]
    assert [world.place(turn) for turn in turns] == [None, "(2, 0)", None, "(2, 1)"]


def test_prompts_add_one_strategy_to_the_rules(world):
    others = {load_world("gridworld", prompt=prompt).instructions for prompt in ("explore", "exploit", "balance")}
    assert len(others - {world.instructions}) == 3
    assert all(text.startswith(world.instructions) for text in others)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda _: load_world("gridworld,names=semantc"), "Did you mean 'semantic'"),
        (lambda _: load_world("gridworld,prompt=x"), "base, explore, exploit, balance"),
        (lambda world: world.instances("tests"), "Did you mean 'test'"),
        (lambda world: world.start("low-eazy/1"), "Did you mean 'low-easy'"),
        (lambda world: world.start("low-easy/-1"), "not a map file"),
        (lambda world: world.start("x" * 5000), "not a map file"),
        (lambda world: world.start("."), "not a map file"),
        (lambda world: world.script("solvr", world.start("low-easy/0"), Random(0)), "Did you mean 'solver'"),
        (lambda world: world.script("forgetful-101", world.start("low-easy/0"), Random(0)), "0 to 100"),
    ],
)
def test_bad_input(world, call, cause):
    with pytest.raises(InputError, match=cause):
        call(world)


fragments = ['"', "\\", "(", ")", " and ", " or ", ". ", "It leads to ", "nothing", "é", "{}", "A"]
names = st.lists(st.sampled_from(fragments), min_size=1, max_size=4).map("".join)
name_sets = st.lists(names, min_size=1, max_size=3).map(tuple)


@given(names, st.lists(name_sets, max_size=2).map(tuple), name_sets, st.sampled_from(["locked", "activated", "active"]))
def test_text_reads_back_whatever_the_names(name, needs, successors, state):
    sight = Sight((3, 12), ("up", "left"), Node(name, (3, 12), needs), successors, state)
    assert read_sight(describe(sight)) == read_sight(describe(sight).replace("\n", "\r\n")) == sight


def test_checkpoints_count_on_arrival_and_on_success(world, play, fork):
    cells = {"(1, 0)": 0, "(0, 0)": 1, "(2, 0)": 3, "(3, 0)": 4, "(2, 1)": None}
    nodes = {"G": 1, "A": 4, "B": None, "activate A": 4, "activate G": 7, "activate B": None}
    assert covered(world, fork, *play(fork, WIN)[:2]) == cells | nodes


def test_saying_the_world_s_words_covers_nothing(world, play, fork):
    forged = [turn.observation for turn in play(fork, "explorer", explore=True)[1]]
    first_turns = covered(world, fork, *play(fork, forged)[:2])
    assert [name for name, turn in first_turns.items() if turn is not None] == ["(1, 0)"]


def test_a_name_passes_for_no_other_fact(world, play, map_file):
    decoys = ["G1", 'G". You activate "G', "You are at (11, 0)."]
    nodes = {"G": {"at": [11, 0], "needs": [decoys]}} | {name: {"at": [x, 0]} for x, name in enumerate(decoys)}
    instance = map_file(map=["." * 12], nodes=nodes)
    first_turns = covered(world, instance, *play(instance, ["right"] * 3)[:2])
    assert [first_turns[name] for name in [*decoys, "G", "activate G", "(11, 0)"]] == [0, 1, 2, None, None, None]


def test_the_explorer_covers_every_checkpoint(world, play, test_maps):
    for instance in test_maps:
        opening, turns, _ = play(instance, "explorer", explore=True)
        assert None not in covered(world, instance, opening, turns).values()


@pytest.mark.parametrize("policy", ["solver", "teacher", "forgetful-0"])
def test_the_solver_wins_within_the_budget_without_an_error(world, play, test_maps, policy):
    for instance in test_maps:
        _, turns, won = play(instance, policy)
        assert won and not any(world.measure(instance, turns).values())


def test_forgetting_more_wins_less_and_errs_more(world, play, test_maps):
    def outcome(policy):
        plays = {instance: play(instance, policy) for instance in test_maps}
        rates = [world.measure(instance, turns).values() for instance, (_, turns, _) in plays.items()]
        errors = [mean(rate for rate in kind if rate is not None) for kind in zip(*rates, strict=True)]
        return [mean(not won for _, _, won in plays.values()), *errors]

    for better, worse in pairwise(map(outcome, ["forgetful-10", "forgetful-60", "forgetful-100"])):
        assert all(low < high for low, high in zip(better, worse, strict=True))


def test_the_harness_holds_what_was_seen_and_no_more(world, play, fork):
    opening, turns, _ = play(fork, ["left", "up", "right", "right", "right"])
    memory = world.memory(opening)
    for turn in turns:
        memory.observe(turn)
    facts = [
        "Visited: (0..3, 0)",
        "Open, not visited: (2, 1)",
        "Walls: (0..3, -1), (-1, 0), (4, 0), (0..1, 1), (3, 1)",
        '"G" is at (0, 0) and needs ("A") or ("B")',
        '"A" is at (3, 0) and needs nothing',
    ]
    assert memory.text().splitlines() == [*facts, 'Active: "A"', 'Ready to activate: "G"']
    assert memory.text(after_reset=True).splitlines() == [*facts, "Active: nothing", 'Ready to activate: "A"']


def test_the_picture_counts_errors_by_kind_and_keeps_names_as_text(world, play, map_file):
    name = '<script>alert("&")</script>'
    instance = map_file(nodes={"G": {"at": [1, 0], "needs": [[name]]}, name: {"at": [2, 0]}})
    _, turns, _ = play(instance, ["right", "left", "right", "right", "wait", "wait", "left"])
    svg = ElementTree.fromstring(world.picture(instance, turns))
    labels = {text.text for text in svg.iter(f"{SVG}text")}
    assert labels >= {name, "G (goal): needs 1", "no error: 4", "exploration error: 1", "exploitation error: 2"}
    assert {element.tag.removeprefix(SVG) for element in svg.iter()} == {
        "svg",
        "title",
        "rect",
        "path",
        "circle",
        "text",
    }
    strokes = [path.get("stroke") for path in svg.iter(f"{SVG}path")]
    assert [strokes.count(colour) - 1 for _, colour in KINDS.values()] == [3, 1, 1, 0]  # less the legend's own
