"""Turns examples into optimiser steps, on one rank or many."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import nullcontext

import torch
from accelerate import Accelerator
from accelerate.utils import broadcast_object_list
from torch import Tensor

from explore_rl.errors import RunError
from explore_rl.models.adapters import add_adapter, fuse_adapter
from explore_rl.models.loading import Model, compute_dtype, is_adapter, load_model
from explore_rl.recipe import Recipe
from explore_rl.rollout.trajectory import Tokens
from explore_rl.seeds import derive_seed
from explore_rl.training.loss import kl_to_reference, policy_loss
from explore_rl.training.operations.ranks import StopRequest, sum_over_ranks
from explore_rl.training.packing import Example, PackedBatch, split_batches
from explore_rl.training.scorer import Scorer

# Every rank runs as many passes as the busiest, or their collectives would hang. This fills in, with no weight.
_FILLER = [Example(Tokens([1, 1], [1], [0.0]))]


def load_trainable(recipe: Recipe, source: str, device: torch.device) -> Model:
    """What trains is always fp32; a frozen base is held in the type it computes in."""
    if not recipe.lora:
        model = load_model(source, torch.float32, device)
        return model.merge_and_unload().requires_grad_(True) if is_adapter(source) else model
    model = load_model(source, compute_dtype(recipe.precision, device), device)
    torch.manual_seed(derive_seed(recipe.seed, "adapter"))
    return fuse_adapter(model if is_adapter(source) else add_adapter(model, recipe.lora))


class Learner:
    def __init__(self, recipe: Recipe, model: Model, accelerator: Accelerator, stop: StopRequest) -> None:
        self._recipe, self._accelerator, self._stop = recipe, accelerator, stop
        self._dtype = compute_dtype(recipe.precision, accelerator.device)
        self._reference: Scorer | None = None
        self.model = model
        trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
        optimizer = torch.optim.AdamW(
            trained, recipe.learning_rate, weight_decay=recipe.optimizer.weight_decay, fused=True
        )
        scorer = Scorer(model, self._dtype).train()
        # Ranks must cut the same batches, whatever memory each has.
        (self._batch_tokens,) = broadcast_object_list([recipe.optimizer.batch_tokens or scorer.best_batch_tokens()])
        self.scorer, prepared = accelerator.prepare(scorer, optimizer)
        self.optimizer: torch.optim.Optimizer = prepared.optimizer

    def set_reference(self, source: str) -> None:
        model = load_model(source, self._dtype, self._accelerator.device).requires_grad_(False)
        self._reference = Scorer(model, self._dtype)

    def set_learning_rate(self, learning_rate: float) -> None:
        for group in self.optimizer.param_groups:
            group["lr"] = learning_rate

    def imitate(self, examples: Sequence[Example]) -> float:
        """One supervised step on the examples' replies. Returns the mean loss."""
        divisor = sum(len(example.tokens.sampled) for example in examples)
        loss, _ = self._descend(self._pack(examples), lambda batch, logprobs: -logprobs, divisor, temperature=1.0)
        return loss

    def reinforce(self, examples: Sequence[Example]) -> dict[str, float]:
        """One GRPO step. Returns its statistics: none if there was nothing to learn from."""
        settings, temperature = self._recipe.loss, self._recipe.rollout.temperature
        divisor = sum(len(example.tokens.sampled) for example in examples)
        trained = [example for example in examples if example.tokens.sampled and (example.advantage or settings.kl)]
        if not trained:
            return {}
        old: dict[PackedBatch, Tensor] = {}
        reference: dict[PackedBatch, Tensor] = {}
        sums = defaultdict[str, float](float)

        def token_losses(batch: PackedBatch, logprobs: Tensor) -> Tensor:
            if batch not in old:
                old[batch] = logprobs.detach()
                sums["sampler_gap"] += (old[batch] - batch.sampler_logprobs).abs().sum().item()
                if self._reference:
                    with torch.no_grad():
                        reference[batch] = self._reference(batch, temperature)
                    sums["kl"] += kl_to_reference(old[batch], old[batch], reference[batch]).sum().item()
            losses = policy_loss(logprobs, old[batch], batch.sampler_logprobs, batch.advantages, settings)
            if self._reference:
                losses = losses + settings.kl * kl_to_reference(logprobs, old[batch], reference[batch])
            return losses

        batches = self._pack(trained)
        for epoch in range(self._recipe.optimizer.epochs):
            # Once the weights have moved, the step has to finish before anything is saved.
            loss, grad_norm = self._descend(batches, token_losses, divisor, temperature, may_stop=epoch == 0)
        count = sum(len(example.tokens.sampled) for example in trained)
        computed = sum(len(batch.ids) for batch in batches if batch)
        gap, kl, computed_tokens = sum_over_ranks([sums["sampler_gap"], sums["kl"], computed])
        statistics = {"loss": loss, "grad_norm": grad_norm, "sampler_gap": gap / count}
        statistics |= {"trained_tokens": count, "computed_tokens": int(computed_tokens)}
        return statistics | ({"kl": kl / count} if self._reference else {})

    def _pack(self, examples: Sequence[Example]) -> list[PackedBatch | None]:
        accelerator = self._accelerator
        by_rank = split_batches(examples, self._batch_tokens, accelerator.num_processes)
        own = [PackedBatch(batch, accelerator.device) for batch in by_rank[accelerator.process_index]]
        return [*own, *[None] * (max(map(len, by_rank)) - len(own))]

    def _descend(
        self,
        batches: Sequence[PackedBatch | None],
        token_losses: Callable[[PackedBatch, Tensor], Tensor],
        divisor: int,
        temperature: float,
        may_stop: bool = True,
    ) -> tuple[float, float]:
        accelerator, total = self._accelerator, 0.0
        self.optimizer.zero_grad()
        for index, batch in enumerate(batches):
            if may_stop:
                self._stop.agree()
            # FSDP would keep whole gradients while it waits, which is what sharding is meant to avoid.
            waits = index < len(batches) - 1 and not accelerator.is_fsdp2
            with accelerator.no_sync(self.scorer) if waits else nullcontext():
                logprobs = self.scorer(batch or PackedBatch(_FILLER, accelerator.device), temperature)
                loss = token_losses(batch, logprobs).sum() / divisor if batch else 0 * logprobs.sum()
                (loss * accelerator.num_processes).backward()  # gradients are averaged over ranks
            total += loss.item()
        (total,) = sum_over_ranks([total])
        grad_norm = float(accelerator.clip_grad_norm_(self.scorer.parameters(), self._recipe.optimizer.max_grad_norm))
        if not math.isfinite(total + grad_norm):
            raise RunError("The loss or its gradient is not finite. Try a lower optimizer.learning_rate.")
        self.optimizer.step()
        self.optimizer.zero_grad()
        return total, grad_norm
