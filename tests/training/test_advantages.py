import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from explore_rl.recipe import Loss
from explore_rl.training.advantages import group_advantages
from explore_rl.training.loss import policy_loss

rewards = st.lists(st.floats(0, 1), min_size=1, max_size=8)


def test_advantage_uses_the_sample_deviation():
    assert group_advantages([0, 0.5, 1], [0] * 3) == pytest.approx([-0.5 / 0.5001, 0, 0.5 / 0.5001])


@given(rewards, rewards)
def test_advantages_never_cross_groups(first, second):
    together = group_advantages(first + second, [0] * len(first) + [1] * len(second))
    assert together == group_advantages(first, [0] * len(first)) + group_advantages(second, [0] * len(second))


@given(st.floats(0, 1), st.lists(st.floats(-1e-6, 1e-6), min_size=2, max_size=8))
def test_a_near_zero_deviation_gives_no_large_advantage(level, noise):
    assert max(map(abs, group_advantages([level + each for each in noise], [0] * len(noise)))) < 0.05


def test_rewards_that_differ_by_rounding_are_tied():
    assert group_advantages([0.1 + 0.2, 0.3, 0.3], [0] * 3) == [0, 0, 0]


def test_sampler_mismatch_does_not_silence_a_long_episode():
    logprobs = torch.full((5000,), -1.0, requires_grad=True)
    old = logprobs.detach()
    policy_loss(logprobs, old, old + 0.05, torch.ones(5000), Loss()).sum().backward()
    assert logprobs.grad.tolist() == pytest.approx([-0.951229] * 5000, abs=1e-5)
