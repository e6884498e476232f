from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from explore_envs import load_world
from explore_rl.recipe import Mix
from explore_rl.training.schedule import InstancePool, Schedule, interleave, kind_of
from tests.reference import jobs_of, small_recipe


@given(st.tuples(st.integers(0, 7), st.integers(0, 7)).filter(any))
def test_every_cycle_is_exactly_the_mix(ratio):
    task, explore = ratio
    steps = [kind_of(Mix(task=task, explore=explore), step) for step in range(1, 3 * (task + explore) + 1)]
    assert [kind for kind, _ in steps] == (["task"] * task + ["explore"] * explore) * 3
    assert [earlier for kind, earlier in steps if kind == "task"] == list(range(3 * task))
    assert [earlier for kind, earlier in steps if kind == "explore"] == list(range(3 * explore))


@given(st.lists(st.integers(1, 9), min_size=1, max_size=4))
def test_worlds_are_drawn_by_weight_and_spread_out(weights):
    cycle = interleave(weights)
    assert Counter(cycle) == dict(enumerate(weights))
    for end in range(len(cycle)):
        for index, weight in enumerate(weights):
            assert abs(cycle[:end].count(index) - end * weight / len(cycle)) <= 2


def test_a_step_depends_only_on_the_seed_and_the_step():
    def plan(step, *overrides):
        return [(job.instance, job.seed) for job in jobs_of(small_recipe("m", *overrides), step)]

    assert plan(7) == plan(7)
    assert not set(plan(7)) & set(plan(8) + plan(7, "seed=1"))
    assert len({seed for _, seed in plan(7)}) == len(plan(7))


def test_a_step_has_one_kind_and_a_group_one_instance():
    for step in range(1, 7):
        jobs = jobs_of(small_recipe("m", "mix=2:1"), step)
        assert {job.kind for job in jobs} == {"explore" if step % 3 == 0 else "task"}
        assert set(Counter((job.group, job.instance) for job in jobs).values()) == {4}


def test_mixes_see_the_same_tasks_at_equal_task_updates():
    sixth_task_step = [jobs_of(small_recipe("m", f"mix={mix}"), step) for mix, step in [("1:0", 6), ("5:1", 7)]]
    assert len({tuple(job.instance for job in jobs) for jobs in sixth_task_step}) == 1


def test_each_pass_holds_every_instance_once_in_a_new_order():
    world = load_world("alfworld")
    instances, pool = world.instances("generated-test"), InstancePool(world, "generated-test")
    first, second = ([pool.draw(5, lap * len(instances) + at) for at in range(len(instances))] for lap in (0, 1))
    assert sorted(first) == sorted(second) == sorted(instances)
    assert first != second


def test_a_world_that_balances_task_types_draws_the_type_first():
    world = load_world("alfworld")
    world.balances_task_types, world.task_type = True, lambda instance: str(instance.endswith("/7"))
    pool = InstancePool(world, "generated-test")
    assert [pool.draw(0, index) for index in range(40)].count("generated-test/7") == 20


def test_weights_hold_across_steps():
    recipe = small_recipe("m", "env=[{name: alfworld, split: generated-train, weight: 2}, gridworld]")
    groups = [job.world.spec for step in (1, 2, 3) for job in jobs_of(recipe, step) if job.member == 0]
    assert Counter(groups) == {"alfworld": 4, "gridworld": 2}


def test_demonstrations_have_the_share_asked_for_whatever_the_mix():
    def shown(mix):
        recipe = small_recipe("m", f"mix={mix}", "warm_start={steps: 4, episodes: 3, mix: '3:1'}")
        schedule = Schedule(recipe, [load_world("alfworld")])
        return [(job.kind, job.instance) for step in range(1, 5) for job in schedule.demonstrations(step)]

    assert shown("1:0") == shown("0:1")
    assert Counter(kind for kind, _ in set(shown("1:0"))) == {"task": 9, "explore": 3}
