from collections import Counter
from itertools import pairwise
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from explore_envs import Exchange
from explore_envs.gridworld.generator import PRESETS
from explore_envs.gridworld.metric import judge
from explore_envs.gridworld.walker import Walker

STEPS = {"up": (0, 1), "down": (0, -1), "left": (-1, 0), "right": (1, 0)}
DEMANDS = {1: "exploration", 2: "exploitation", 3: "exploitation", 4: "both", None: None}


def around(cells):
    return {(x + dx, y + dy) for x, y in cells for dx, dy in STEPS.values()}


def distance(origin, target, cells):
    reached, steps = {origin}, 0
    while target not in reached:
        reached, steps = reached | (around(reached) & cells), steps + 1
    return steps


def stale(walk):
    edges, visits = Counter(map(frozenset, pairwise(walk))), Counter(walk)
    return len(edges) - len(visits) + 1 + sum(max(n - 2, 0) for n in [*edges.values(), *visits.values()])


def naive_targets(grid, path):
    def met(node):
        return not node.needs or any(set(option) <= active for option in node.needs)

    active = set()
    for cell in path:
        active |= {node.name for node in grid.nodes.values() if node.cell == cell and met(node)}
    frontier = around(path) & grid.cells - set(path)
    pending = {n.cell for n in grid.nodes.values() if n.cell in path and n.name not in active and met(n)}
    if not pending:
        return 1 if frontier else None, frontier
    if grid.nodes[grid.goal].cell in pending:
        return 2, {grid.nodes[grid.goal].cell}
    return 4 if frontier else 3, frontier | pending


def naive_verdicts(grid, actions):
    """The definitions, worked out from the whole path at each move, with none of the package's logic."""
    path, progress_at, verdicts = [grid.start], 0, []
    for action in actions:
        case, targets = naive_targets(grid, path)
        here, known = path[-1], set(path) | (around(path) & grid.cells)
        there = tuple(map(sum, zip(here, STEPS[action], strict=True))) if action in STEPS else None
        if there not in grid.cells:
            error = True
        elif there in targets:
            error, progress_at = False, len(path)
        elif not any(distance(there, target, known) < distance(here, target, known) for target in targets):
            error = True
        elif len(targets) == 1:
            error = False
        else:
            error = stale([*path[progress_at:], there]) > stale(path[progress_at:])
        path += [there] if there in grid.cells else []
        verdicts.append((case, error and case is not None))
    return verdicts


def check_against_naive(world, instance, actions):
    grid = world.grid(instance)
    expected = naive_verdicts(grid, actions)
    actual = [(verdict.demand, verdict.error) for verdict in judge(Walker(grid), actions)]
    assert actual == [(DEMANDS[case], error) for case, error in expected]
    for name, cases in [("exploration_error", (1, 4)), ("exploitation_error", (2, 3, 4))]:
        errors = [error for case, error in expected if case in cases]
        assert measure(world, instance, actions)[name] == (sum(errors) / len(errors) if errors else None)
    return expected


def measure(world, instance, actions):
    return world.measure(instance, [Exchange(action, "") for action in actions])


@settings(max_examples=100)
@given(st.sampled_from(list(PRESETS)), st.integers(0, 9), st.lists(st.sampled_from([*STEPS, "wait"]), min_size=20))
def test_equals_the_naive_metric_on_any_actions(world, preset, seed, actions):
    check_against_naive(world, f"{preset}/{seed}", actions)


@pytest.mark.parametrize("walks", [40, pytest.param(500, marks=pytest.mark.exhaustive)])
def test_equals_the_naive_metric_in_every_case(world, walks):
    """Arbitrary actions seldom get far into a task, so these walks are a forgetful solver's, with slips."""
    rng, seen = Random(0), set()
    for _ in range(walks):
        instance = f"{rng.choice(list(PRESETS)[:14])}/{rng.randrange(10)}"
        episode, actions = world.start(instance, explore=True), []
        for _, action in zip(range(90), world.script(f"forgetful-{rng.randrange(60)}", episode, rng), strict=False):
            for taken in ["wait", action] if rng.random() < 0.05 else [action]:
                episode.step(taken)
                actions.append(taken)
        seen.update(check_against_naive(world, instance, actions))
    assert seen >= {(case, error) for case in (1, 2, 3, 4) for error in (False, True)}


def test_worked_example(world, map_file):
    rates = measure(world, map_file(budget=9), ["jump", "right", "right"])
    assert rates == {"exploration_error": 1 / 3, "exploitation_error": None}


def test_no_moves_have_no_rates(world, map_file):
    assert measure(world, map_file(), []) == {"exploration_error": None, "exploitation_error": None}


def test_exploring_while_the_goal_is_ready_is_an_exploitation_error(world, fork):
    actions = ["left", "right", "right", "right", "left", "up", "down", "left", "left"]
    assert measure(world, fork, actions) == {"exploration_error": 0, "exploitation_error": 1 / 5}


def test_dithering_between_two_targets_is_caught_by_the_stale_score(world, map_file):
    grid = world.grid(map_file(map=["......"], start=[2, 0], nodes={"G": {"at": [5, 0]}}))
    errors = [verdict.error for verdict in judge(Walker(grid), ["right", "left"] * 3)]
    assert errors == [False, False, False, True, True, True]
