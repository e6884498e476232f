"""The GRPO loss of each sampled token. The learner sums it, and divides by all sampled tokens of the step."""

import torch
from torch import Tensor

from explore_rl.recipe import Loss


def policy_loss(logprobs: Tensor, old: Tensor, sampler: Tensor, advantages: Tensor, settings: Loss) -> Tensor:
    """The clipped objective. `old` is the trainer's log-prob before this step's first update."""
    ratio = (logprobs - old).exp()
    clipped = ratio.clamp(1 - settings.clip_low, 1 + settings.clip_high)
    # Per token: a product over a long episode would vanish or explode.
    mismatch = (old - sampler).exp().clamp(max=settings.max_sampler_ratio)
    return -mismatch * torch.minimum(ratio * advantages, clipped * advantages)


def kl_to_reference(logprobs: Tensor, old: Tensor, reference: Tensor) -> Tensor:
    """An estimate of KL(policy, reference). The ratio makes its gradient unbiased as well as its value."""
    gap = reference - logprobs
    return (gap.exp() - gap - 1) * (logprobs - old).exp()
