"""Loads tokenizers and models from a hub id, a model folder or a LoRA adapter folder."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer
from transformers.utils.logging import set_tqdm_hook

from explore_envs import InputError
from explore_rl.models.attention import LAYOUT_ATTENTION
from explore_rl.models.memory import skeleton
from explore_rl.recipe import Precision

# The classes that transformers and peft return share no type that describes them.
Model = Any
Tokenizer = Any

# transformers draws a bar for every load and save. Downloads keep theirs.
set_tqdm_hook(lambda bar, arguments, options: bar(*arguments, **options | {"disable": True}))


def is_adapter(source: str) -> bool:
    return (Path(source) / "adapter_config.json").is_file()


def base_of(source: str) -> str:
    """The model that an adapter folder adapts; any other source is its own base."""
    if is_adapter(source):
        return str(json.loads((Path(source) / "adapter_config.json").read_bytes())["base_model_name_or_path"])
    return source


def compute_dtype(precision: Precision, device: torch.device) -> torch.dtype:
    if precision == "auto":
        on_gpu = device.type == "cuda"
        native = torch.cuda.is_bf16_supported(False) if on_gpu else torch.cpu.get_capabilities().get("avx512_bf16")
        precision = "bf16" if native else "fp32"
    return torch.bfloat16 if precision == "bf16" else torch.float32


def load_config(source: str) -> Any:
    with _reading(source):
        return AutoConfig.from_pretrained(base_of(source))


def load_tokenizer(source: str) -> Tokenizer:
    has_own = (Path(source) / "tokenizer_config.json").is_file()
    with _reading(source):
        tokenizer = AutoTokenizer.from_pretrained(source if has_own else base_of(source))
    if not tokenizer.chat_template:
        raise InputError(f"{source} has no chat template. Use an instruction-tuned model.")
    return tokenizer


def load_model(source: str, dtype: torch.dtype, device: torch.device) -> Model:
    """A model that takes `layout=`. An adapter comes wrapped by peft, trainable."""
    base = base_of(source)
    # An adapter records this name, and must find its base from any working directory.
    base = str(Path(base).resolve()) if Path(base).is_dir() else base
    with _reading(source):
        model = AutoModelForCausalLM.from_pretrained(
            base, dtype=dtype, device_map=device, attn_implementation=LAYOUT_ATTENTION
        )
        if is_adapter(source):
            from peft import PeftModel

            return PeftModel.from_pretrained(model, source, is_trainable=True, torch_device="cpu")
    return model


def check_context(config: Any, max_context: int) -> None:
    limit = getattr(config.get_text_config(), "max_position_embeddings", max_context)
    if max_context > limit:
        raise InputError(f"{config.name_or_path} reads at most {limit} tokens: set rollout.max_context={limit}.")


def check_plain_attention(config: Any, max_context: int) -> None:
    """Refuse a model that a `Layout` would compute wrongly."""
    text = config.get_text_config()
    layers = set(getattr(text, "layer_types", None) or ["sliding_attention"])
    window = getattr(text, "sliding_window", None)
    if "sliding_attention" in layers and window and window < max_context:
        raise InputError(f"{config.name_or_path} attends to {window} tokens only: set rollout.max_context={window}.")
    model = skeleton(config)
    if (
        layers - {"full_attention", "sliding_attention"}
        or getattr(text, "attn_logit_softcapping", None)
        or not (model.is_backend_compatible() and model._supports_sdpa)
        or any(isinstance(module, torch.nn.Conv1d) for module in model.modules())  # as recurrent layers have
    ):
        raise InputError(f"{config.name_or_path} ({config.model_type}) needs more than plain causal attention.")


@contextmanager
def _reading(source: str) -> Iterator[None]:
    from safetensors import SafetensorError

    try:
        yield
    except (OSError, ValueError, SafetensorError) as error:
        raise InputError(f"Cannot load the model {source}: {str(error).strip().splitlines()[0]}") from None
