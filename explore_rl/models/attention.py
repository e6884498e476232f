"""Lets the caller decide which tokens of a flat row attend to which: the basis of packing and of the KV cache."""

from collections.abc import Sequence
from typing import Any, Protocol

from torch import Tensor, nn
from torch.nn.attention.bias import causal_lower_right
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

LAYOUT_ATTENTION = "explore_rl_layout"


class Layout(Protocol):
    """Passed to a model as `layout=`. Tensors are [1, heads, tokens, head size], in and out."""

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float | None) -> Tensor: ...


def attend_causally(query: Tensor, key: Tensor, value: Tensor, scale: float | None) -> Tensor:
    """Attention for the last tokens of a sequence, given the keys and values of all of it."""
    mask = causal_lower_right(query.shape[2], key.shape[2])
    return scaled_dot_product_attention(query, key, value, attn_mask=mask, scale=scale, enable_gqa=True)


def shared_length(first: Sequence[int], second: Sequence[int], known: int = 0) -> int:
    """How many leading tokens two sequences share, given that they share `known`."""
    end = min(len(first), len(second))
    return next((index for index in range(known, end) if first[index] != second[index]), end)


def _layout_attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, attention_mask: None, **kwargs: Any
) -> tuple[Tensor, None]:
    # Under autocast, rotary embeddings leave queries and keys in a wider type than values.
    query, key, scale = query.to(value.dtype), key.to(value.dtype), kwargs.get("scaling")
    if layout := kwargs.get("layout"):
        return layout.attend(module.layer_idx, query, key, value, scale).transpose(1, 2), None
    return attend_causally(query, key, value, scale).transpose(1, 2), None


AttentionInterface.register(LAYOUT_ATTENTION, _layout_attention)
