"""Loads a hub model or a folder as a policy. This is the only part of evaluation that imports torch."""

from pathlib import Path

import torch
from accelerate import PartialState

from explore_rl.models.loading import check_context, compute_dtype, is_adapter, load_config, load_model, load_tokenizer
from explore_rl.recipe import Agent
from explore_rl.rollout.chat_format import ChatFormat
from explore_rl.rollout.policies import ModelPolicy
from explore_rl.sampling.backends import check_sampler, start_sampler


def load_model_policy(source: str, agent: Agent, exchange: Path) -> ModelPolicy:
    """The caller closes the policy's sampler."""
    device = PartialState(cpu=not torch.cuda.is_available()).device
    check_context(load_config(source), agent.rollout.max_context)
    check_sampler(source, agent, device, lora_rank=1 if is_adapter(source) else None, trains=False)
    chat = ChatFormat(load_tokenizer(source), agent.rollout.thinking)
    sampler = start_sampler(source, agent, device, exchange, shares_gpu=False)
    if is_adapter(source):
        sampler.load_weights(load_model(source, compute_dtype(agent.precision, device), torch.device("cpu")))
    return ModelPolicy(agent, chat, sampler)
