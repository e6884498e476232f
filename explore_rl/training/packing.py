"""Packs episodes into flat rows with no padding, in which a prefix that several share appears once."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

from explore_rl.models.attention import attend_causally, shared_length
from explore_rl.rollout.trajectory import Tokens


@dataclass(frozen=True, slots=True)
class Example:
    tokens: Tokens
    advantage: float = 0.0

    @property
    def inputs(self) -> list[int]:
        """An episode ends with a reply, whose last token is only ever a target."""
        return self.tokens.ids[:-1]


def split_batches(examples: Sequence[Example], budget: int, ranks: int = 1) -> list[list[list[Example]]]:
    """Each rank's batches, balanced by tokens to compute. An episode longer than `budget` is a batch of its own."""
    ordered = sorted(examples, key=lambda example: example.inputs)
    inputs = [example.inputs for example in ordered]
    costs = [len(ids) - shared_length(before, ids) for before, ids in pairwise([[], *inputs])]
    total, spent, room = sum(costs), 0, 0
    batches: list[list[list[Example]]] = [[] for _ in range(ranks)]
    for example, ids, cost in zip(ordered, inputs, costs, strict=True):
        own = batches[min(int((spent + cost / 2) * ranks / total), ranks - 1)]
        if own and cost <= room:
            own[-1].append(example)
            room -= cost
        else:
            own.append([example])
            room = max(budget - len(ids), 0)
        spent += cost
    return batches


class PackedBatch:
    """A prefix tree of episodes laid out as one row. It is also the attention layout for that row."""

    def __init__(self, examples: Sequence[Example], device: torch.device) -> None:
        ids: list[int] = []
        positions: list[int] = []
        paths: list[int] = []
        self._new_lengths: list[int] = []
        self._path_lengths: list[int] = []
        predictions: dict[tuple[int, int], int] = {}  # (place in the row, next token), each scored once
        chosen: list[int] = []
        before: list[int] = []
        path: list[int] = []  # where in the row each of an episode's tokens lies
        for example in examples:
            inputs = example.inputs
            shared = shared_length(before, inputs)
            path = path[:shared] + list(range(len(ids), len(ids) + len(inputs) - shared))
            if shared < len(inputs):
                ids += inputs[shared:]
                positions += range(shared, len(inputs))
                paths += path
                self._new_lengths.append(len(inputs) - shared)
                self._path_lengths.append(len(inputs))
            for at in example.tokens.sampled:
                chosen.append(predictions.setdefault((path[at - 1], example.tokens.ids[at]), len(predictions)))
            before = inputs

        def tensor(values: Sequence[float]) -> Tensor:
            return torch.tensor(values, device=device)

        self.ids, self.positions, self._paths = tensor(ids), tensor(positions), tensor(paths)
        self.predict_from = tensor([place for place, _ in predictions])
        self.targets = tensor([token for _, token in predictions])
        # From here on, one value for each sampled token of each episode, in order.
        self.prediction_of = tensor(chosen)
        self.sampler_logprobs = tensor([logprob for example in examples for logprob in example.tokens.logprobs])
        self.advantages = tensor([example.advantage for example in examples for _ in example.tokens.sampled])

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float | None) -> Tensor:
        """Each episode's new tokens attend to its own path, so nothing is spent on other episodes."""
        queries = query.split(self._new_lengths, dim=2)
        keys = key.index_select(2, self._paths).split(self._path_lengths, dim=2)
        values = value.index_select(2, self._paths).split(self._path_lengths, dim=2)
        return torch.cat([attend_causally(*parts, scale) for parts in zip(queries, keys, values, strict=True)], dim=2)
