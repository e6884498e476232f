"""Chooses and starts a token sampler."""

from importlib.util import find_spec
from pathlib import Path

import torch

from explore_envs.errors import missing_extra
from explore_rl.models.loading import base_of, check_plain_attention, compute_dtype, load_config, load_model
from explore_rl.recipe import Agent, Sampling
from explore_rl.sampling.sampler import Sampler


def choose_backend(settings: Sampling, device: torch.device) -> str:
    if settings.url:
        return "vllm-server"
    if settings.backend == "auto":
        return "vllm" if device.type == "cuda" and find_spec("vllm") else "torch"
    if settings.backend == "vllm" and not find_spec("vllm"):
        raise missing_extra("sampler.backend=vllm", "vllm")
    return settings.backend


def check_sampler(source: str, agent: Agent, device: torch.device, lora_rank: int | None, trains: bool) -> None:
    """Refuse a sampler that could not serve this model, before any weights load."""
    backend, max_context = choose_backend(agent.sampler, device), agent.rollout.max_context
    if backend == "torch":
        check_plain_attention(load_config(source), max_context)
    for url in agent.sampler.url:
        from explore_rl.sampling.vllm_server import Server

        trains_tied_head = trains and lora_rank is None and load_config(source).tie_word_embeddings
        Server(url, agent.sampler.timeout).check(base_of(source), max_context, lora_rank, trains_tied_head)


def start_sampler(source: str, agent: Agent, device: torch.device, exchange: Path, shares_gpu: bool) -> Sampler:
    """A sampler of the base model of `source`. `exchange` is a scratch folder that servers can read."""
    backend, base = choose_backend(agent.sampler, device), base_of(source)
    dtype, max_context = compute_dtype(agent.precision, device), agent.rollout.max_context
    if backend == "vllm-server":
        from explore_rl.sampling.vllm_server import VllmServerSampler

        sampler = VllmServerSampler(agent.sampler, exchange)
        sampler.restore_base()
        return sampler
    if backend == "vllm":
        from explore_rl.sampling.vllm_sampler import VllmSampler

        return VllmSampler(base, dtype, max_context, agent.sampler, shares_gpu)
    from explore_rl.sampling.torch_sampler import TorchSampler

    return TorchSampler(load_model(base, dtype, device), max_context, agent.sampler.concurrency)
