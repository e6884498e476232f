"""Group-normalised advantages."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean, stdev

# Rewards this close differ only by rounding.
TIE_TOLERANCE = 1e-9


def group_advantages(rewards: Sequence[float], groups: Sequence[int]) -> list[float]:
    """(reward - group mean) / (group sample deviation + 1e-4), and exactly zero throughout a tied group."""
    members: dict[int, list[int]] = defaultdict(list)
    for index, group in enumerate(groups):
        members[group].append(index)
    advantages = [0.0] * len(rewards)
    for indices in members.values():
        earned = [rewards[index] for index in indices]
        if max(earned) - min(earned) > TIE_TOLERANCE:
            mean, scale = fmean(earned), stdev(earned) + 1e-4
            for index in indices:
                advantages[index] = (rewards[index] - mean) / scale
    return advantages
