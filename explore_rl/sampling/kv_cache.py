"""The torch sampler's KV cache: one slot an episode, written in place and never copied per token."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from explore_rl.models.attention import attend_causally


class KVCache:
    def __init__(self, slots: int, max_length: int) -> None:
        self._slots, self._max_length = slots, max_length
        self._layers: dict[tuple[int, str], Tensor] = {}  # [slots, heads, capacity, head size]

    def holding(self, layer: int, name: str, like: Tensor, length: int) -> Tensor:
        """A layer's keys or values, grown if need be to hold `length` tokens in every slot."""
        held = self._layers.get((layer, name))
        if held is None or held.shape[2] < length:
            capacity = min(length * 3 // 2 + 256, self._max_length)
            grown = like.new_zeros(self._slots, like.shape[1], capacity, like.shape[3])
            if held is not None:
                grown[:, :, : held.shape[2]] = held
            held = self._layers[layer, name] = grown
        return held


@dataclass(frozen=True, slots=True)
class Span:
    """Tokens `start` to `end` of a slot, to compute now. Those from `borrow_from` to `start` are `donor`'s too."""

    slot: int
    start: int
    end: int
    donor: int = 0
    borrow_from: int | None = None


class CacheLayout:
    """One forward pass: first a token each of the `decoding` slots, then the `prefilling` spans."""

    def __init__(self, cache: KVCache, decoding: list[Span], prefilling: list[Span], device: torch.device) -> None:
        self._cache, self._decoding, self._prefilling = cache, decoding, prefilling
        spans = decoding + prefilling
        self._longest = max(span.end for span in spans)
        self._slots = torch.tensor([span.slot for span in spans for _ in range(span.start, span.end)], device=device)
        self.positions = torch.tensor([at for span in spans for at in range(span.start, span.end)], device=device)
        self.last_tokens = torch.tensor([span.end - span.start for span in spans], device=device).cumsum(0) - 1
        # Decoding reads a block of neighbouring slots where they lie. An idle slot in it sees one token.
        ends = {span.slot: span.end for span in decoding}
        self._block = slice(min(ends, default=0), max(ends, default=-1) + 1)
        lengths = torch.tensor([ends.get(slot, 1) for slot in range(self._block.start, self._block.stop)])
        self._visible = (torch.arange(max(ends.values(), default=0)) < lengths.view(-1, 1, 1, 1)).to(device)

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float | None) -> Tensor:
        keys, values = self._store(layer, "keys", key), self._store(layer, "values", value)
        single, *chunks = query.split([len(self._decoding), *(span.end - span.start for span in self._prefilling)], 2)
        outputs = [self._decode(single, keys, values, scale)] if self._decoding else []
        for span, chunk in zip(self._prefilling, chunks, strict=True):
            seen = (slice(span.slot, span.slot + 1), slice(None), slice(span.end))
            outputs.append(attend_causally(chunk, keys[seen], values[seen], scale))
        return torch.cat(outputs, dim=2)

    def _store(self, layer: int, name: str, new: Tensor) -> Tensor:
        held = self._cache.holding(layer, name, new, self._longest)
        held[self._slots, :, self.positions] = new[0].transpose(0, 1)
        # In order, because a donor may itself have borrowed in this pass.
        for span in self._prefilling:
            if span.borrow_from is not None:
                borrowed = slice(span.borrow_from, span.start)
                held[span.slot, :, borrowed] = held[span.donor, :, borrowed]
        return held

    def _decode(self, query: Tensor, keys: Tensor, values: Tensor, scale: float | None) -> Tensor:
        _, heads, count, head_size = query.shape
        rows = self._slots[:count] - self._block.start
        seen = (self._block, slice(None), slice(self._visible.shape[3]))
        by_slot = query.new_zeros(len(self._visible), heads, head_size)
        by_slot[rows] = query[0].transpose(0, 1)
        # Query heads that share a key head pose as several tokens of it, so its keys are read once.
        by_slot = by_slot.view(len(by_slot), keys.shape[1], -1, head_size)
        output = scaled_dot_product_attention(by_slot, keys[seen], values[seen], attn_mask=self._visible, scale=scale)
        return output[rows].reshape(count, heads, -1).transpose(0, 1)[None]
