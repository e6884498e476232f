"""Reads a model's current weights out whole, however they are adapted or sharded. Every rank must take part."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from peft import PeftModel
from peft.tuners.lora import LoraLayer
from torch import Tensor
from torch.distributed.tensor import DTensor

from explore_rl.models.loading import Model


def unwrap_adapter(model: Model) -> Model:
    return model.get_base_model() if isinstance(model, PeftModel) else model


def merged_weights(model: Model) -> Iterator[tuple[str, Tensor]]:
    """The policy's weights under the base model's names. Merging in place would round the frozen base away."""
    layers: list[Any] = [layer for layer in model.modules() if isinstance(layer, LoraLayer)]
    adapters = {layer.get_base_layer().weight: layer for layer in layers}
    for name, parameter in unwrap_adapter(model).named_parameters():
        if ".lora_" in name:
            continue
        weight = _whole(parameter)
        if layer := adapters.get(parameter):
            down, up = _whole(layer.lora_A["default"].weight), _whole(layer.lora_B["default"].weight)
            delta = layer.scaling["default"] * (up.float() @ down.float())
            weight = (weight + (delta.T if layer.fan_in_fan_out else delta)).to(weight.dtype)
        yield name.replace(".base_layer", ""), weight


def trained_weights(model: Model) -> dict[str, Tensor]:
    """What training changes: the adapter, or every weight."""
    return {name: _whole(weight).cpu() for name, weight in model.named_parameters() if weight.requires_grad}


def save_weights(model: Model, weights: dict[str, Tensor] | None, folder: Path) -> None:
    """Write `trained_weights`, or else the model's own, in the layout that transformers, peft and vLLM load."""
    # Left to itself, peft asks the hub on every save whether the vocabulary was resized.
    options = {"save_embedding_layers": False} if isinstance(model, PeftModel) else {}
    model.save_pretrained(folder, state_dict=weights, **options)
    (folder / "README.md").unlink(missing_ok=True)  # peft's empty model card
    for file in folder.glob("*.safetensors"):  # written for their owner alone, whatever the umask allows
        file.chmod(folder.stat().st_mode & 0o666)


@torch.no_grad()
def _whole(parameter: Tensor) -> Tensor:
    return parameter.full_tensor() if isinstance(parameter, DTensor) else parameter.detach()
