import hashlib
import re
from collections import Counter
from itertools import combinations

import pytest

from explore_envs import load_world
from explore_envs.gridworld.generator import PRESETS, generate
from explore_envs.gridworld.grid import distances
from explore_envs.gridworld.solvable import winning_moves


def layout(grid):
    return grid.cells, grid.start, frozenset(grid.node_at)


@pytest.mark.parametrize("seeds", [4, pytest.param(220, marks=pytest.mark.exhaustive)])
@pytest.mark.parametrize("preset", PRESETS)
def test_maps_follow_their_preset(preset, seeds):
    exploration, graph = PRESETS[preset]
    for seed in range(seeds):
        grid = generate(preset, seed)
        assert distances(grid.start, grid.cells).keys() == grid.cells
        assert winning_moves(grid) <= grid.budget == 3 * len(grid.cells)
        for (x, y), (other_x, other_y) in combinations([grid.start, *grid.node_at], 2):
            assert max(abs(x - other_x), abs(y - other_y)) >= max(2, len(exploration.width_weights))

        *steps, goal = nodes = grid.ordered_nodes()
        assert len(grid.node_at) == graph.nodes
        assert sum(not node.needs for node in nodes) == graph.roots
        assert (goal.name, len(goal.needs)) == (grid.goal, 1)
        assert set().union(*(node.parents for node in nodes)) == {node.name for node in steps}
        for node in steps:
            assert len(node.needs) <= (2 if graph.two_options else 1)
            assert all(1 <= len(option) <= graph.largest_set for option in node.needs)


def test_two_options_are_as_common_as_the_preset_says():
    options = Counter(len(node.needs) for seed in range(20) for node in generate("low-harder", seed).nodes.values())
    assert options[2] / (20 * 6) == pytest.approx(0.6, abs=0.12)


@pytest.mark.parametrize("graph", ["easier", pytest.param("", marks=pytest.mark.exhaustive)])
def test_splits_share_no_layout(world, graph):
    layouts = [{layout(world.grid(i)) for i in world.instances(s) if graph in i} for s in world.splits]
    for one, other in combinations(layouts, 2):
        assert one and other and not one & other


def test_splits_weigh_all_presets_alike(world):
    for split, each in [("train", 200), ("valid", 10), ("test", 10)]:
        assert list(Counter(map(world.task_type, world.instances(split))).values()) == [each] * 25
    assert world.validation_split("train") == "valid"


def test_names_change_nothing_else(world, test_maps):
    def graph(grid):
        cell = {name: node.cell for name, node in grid.nodes.items()}
        needs = {node.cell: [[cell[name] for name in option] for option in node.needs] for node in grid.nodes.values()}
        return layout(grid), needs, cell[grid.goal]

    semantic = load_world("gridworld,names=semantic")
    for instance in test_maps:
        assert graph(world.grid(instance)) == graph(semantic.grid(instance))
        assert all(re.fullmatch("[A-Z0-9]{4}", name) for name in world.grid(instance).nodes)
        assert all(re.fullmatch("[a-z -]+", name) for name in semantic.grid(instance).nodes)


def test_the_test_split_never_changes(world):
    """Results are comparable only while an id means the same map, in every process and Python version."""
    grids = map(world.grid, world.instances("test"))
    described = repr([(sorted(grid.cells), grid.start, grid.nodes, grid.goal) for grid in grids])
    assert hashlib.sha256(described.encode()).hexdigest()[:16] == "d0a128236db705cf"
