"""LoRA adapters: peft's modules and files, with a cheaper forward pass."""

from types import MethodType
from typing import Any

from peft import LoraConfig, get_peft_model
from peft.tuners.lora import Linear as LoraLinear
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from explore_rl.models.loading import Model
from explore_rl.recipe import Lora


def add_adapter(model: Model, settings: Lora) -> Model:
    """Adapt every linear module of the top layers."""
    depth, modules = model.config.num_hidden_layers, model.base_model.named_modules()
    layers = "|".join(map(str, range(max(depth - (settings.top_layers or depth), 0), depth)))
    linear = {name.rpartition(".")[2] for name, module in modules if isinstance(module, nn.Linear | Conv1D)}
    targets = rf".*\.({layers})\..*\b({'|'.join(sorted(linear))})"
    config = LoraConfig(task_type="CAUSAL_LM", r=settings.rank, lora_alpha=settings.alpha, target_modules=targets)
    return get_peft_model(model, config)


def fuse_adapter(model: Model) -> Model:
    """peft widens each input to fp32, and passes over each output twice more to scale and add. This does neither."""
    for module in model.modules():
        if isinstance(module, LoraLinear):
            module.forward = MethodType(_fused_forward, module)  # type: ignore[method-assign]
    return model


def _fused_forward(layer: Any, inputs: Tensor) -> Tensor:
    rows = inputs.flatten(0, -2)
    outputs: Tensor = layer.base_layer(rows)
    down, up = (part["default"].weight.to(outputs.dtype) for part in (layer.lora_A, layer.lora_B))
    return outputs.addmm_(rows @ down.T, up.T, alpha=layer.scaling["default"]).view(*inputs.shape[:-1], -1)
