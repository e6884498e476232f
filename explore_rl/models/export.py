"""Writes a checkpoint as a model that needs neither peft nor its base."""

from pathlib import Path

import torch

from explore_rl.checkpoint_folder import MANIFEST
from explore_rl.models.loading import is_adapter, load_model, load_tokenizer
from explore_rl.models.weights import save_weights
from explore_rl.storage import read_record, staged, write_record


def export_model(checkpoint: Path, target: Path) -> None:
    # In fp32, because bf16 would round much of a small update away.
    model = load_model(str(checkpoint), torch.float32, torch.device("cpu"))
    with staged(target) as folder:
        save_weights(model.merge_and_unload() if is_adapter(str(checkpoint)) else model, None, folder)
        load_tokenizer(str(checkpoint)).save_pretrained(folder)
        write_record(folder / MANIFEST, read_record(checkpoint / MANIFEST) | {"checksums": {}})
