import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from explore_envs import InputError


def goal(**keys):
    return {"G": {"at": [2, 0]} | keys}


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"content": b""}, "not valid JSON"),
        ({"content": b'{"map": ["..."],\n}'}, "not valid JSON.*line"),
        ({"content": b"\x89PNG\xff"}, "not valid JSON"),
        ({"content": b"[" * 90_000}, "not valid JSON"),
        ({"content": b'{"nodes": {"A": 1, "A": 2}}'}, "'A' is repeated"),
        ({"content": b"[]"}, "one JSON object"),
        ({"content": b"{}"}, "map: Field required"),
        ({"bugdet": 9}, "bugdet"),
        ({"map": "..."}, "map: .*list"),
        ({"start": [0.5, 0]}, "start.0: .*integer"),
        ({"start": [0, 0, 0]}, "start: .*at most 2"),
        ({"budget": True}, "budget: .*integer"),
        ({"nodes": goal(needs=["A"])}, "nodes.G.needs.0: .*list"),
        ({"nodes": goal(needs=[[]])}, "empty set"),
        ({"nodes": goal(needs=[["X"]])}, "prerequisite of 'G': 'X'"),
        ({"nodes": {}}, "no nodes"),
        ({"nodes": goal() | {"a\nb": {"at": [1, 0]}}}, "cannot be printed"),
        ({"nodes": goal() | {"A": {"at": [2, 0]}}}, "share the cell"),
        ({"nodes": goal(at=[3, 0])}, "'G' is at .* outside"),
        ({"nodes": goal(at=[0, 0])}, "nothing to play"),
        ({"goal": "H"}, "Unknown goal 'H'"),
        ({"map": []}, "empty"),
        ({"map": ["..", "..."]}, "differ in length"),
        ({"map": [".S."]}, "Row 1 holds 'S'"),
        ({"map": ["#.."]}, "start is at .* wall"),
        ({"map": [".#."]}, r"disconnected: \(2, 0\)"),
        ({"map": ["...#."]}, r"disconnected: \(4, 0\)"),
        ({"nodes": goal(needs=[["G"]])}, "cycle: G -> G"),
        ({"nodes": goal(needs=[["A"]]) | {"A": {"at": [1, 0], "needs": [["G"]]}}}, "cycle: G -> A -> G"),
        ({"budget": 0}, "at least 1"),
        ({"budget": 1}, "unsolvable .* takes 2 moves"),
        ({"budget": 4801}, "too large: 4,801 turns"),
        ({"map": ["." * 41]}, "too large: 41 columns"),
        ({"map": ["..."] * 41}, "too large: 41 rows"),
        ({"nodes": {str(x): {"at": [x, 0]} for x in range(33)}}, "too large: 33 nodes"),
        ({"nodes": {"G" * 61: {"at": [2, 0]}}}, "too large: 61 characters"),
        ({"nodes": goal(needs=[["A"]] * 9)}, "too large: 9 sets"),
        ({"content": b" " * 100_001}, "too large.*bytes"),
    ],
)
def test_refused_with_its_cause(world, map_file, keys, cause):
    path = map_file(**keys)
    with pytest.raises(InputError, match=cause) as refusal:
        world.start(path)
    assert path in str(refusal.value)


def test_a_budget_that_only_the_best_order_meets_is_accepted(world, map_file, play):
    """Going to the nearest node first takes 14 moves, and the best order 12."""
    nodes = {"G": {"at": [9, 0], "needs": [["A", "B"]]}, "A": {"at": [0, 0]}, "B": {"at": [4, 0]}}
    keys = {"map": ["." * 10], "start": [3, 0], "nodes": nodes}
    assert play(map_file(budget=12, **keys), ["left"] * 3 + ["right"] * 9)[2]
    with pytest.raises(InputError, match="takes 12 moves"):
        world.start(map_file(budget=11, **keys))


def test_the_last_row_is_y_0_and_the_budget_follows_the_cells(world, fork):
    grid = world.grid(fork)
    assert (grid.cells, grid.budget) == ({(0, 0), (1, 0), (2, 0), (3, 0), (2, 1)}, 15)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_read_the_same(world, map_file, fork, encoding):
    text = json.dumps(json.loads(Path(fork).read_bytes()), indent=2).replace("\n", "\r\n\r\n")
    assert world.grid(map_file(text.encode(encoding))) == world.grid(fork)


def test_an_edited_file_is_read_again(world, map_file):
    path = map_file(budget=5)
    world.grid(path)
    Path(path).write_bytes(Path(map_file(budget=6)).read_bytes())
    assert world.grid(path).budget == 6


values = st.recursive(
    st.none() | st.integers(-1, 3) | st.floats() | st.text(".#G", max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["G", "at", "needs"]), inner),
    max_leaves=6,
)


@given(st.sampled_from(["map", "start", "goal", "budget", "nodes"]), values)
def test_any_value_is_refused_or_gives_a_map_that_can_be_explored(world, map_file, play, key, value):
    path = map_file(**{key: value})
    try:
        grid = world.grid(path)
    except InputError as refusal:
        assert path in str(refusal)
    else:
        assert f'You activate "{grid.goal}"' in str(play(path, "explorer", explore=True))
