"""Refuses a recipe that cannot work, before any weights load and before a run folder exists."""

import math
from collections.abc import Sequence
from contextlib import closing
from importlib.util import find_spec
from random import Random
from typing import Any

import torch
from accelerate import Accelerator

from explore_envs import InputError, World
from explore_envs.errors import missing_extra
from explore_rl.models.loading import check_context, check_plain_attention, compute_dtype, is_adapter, load_config
from explore_rl.models.memory import device_bytes, skeleton
from explore_rl.recipe import Recipe
from explore_rl.rollout.chat_format import ChatFormat
from explore_rl.rollout.job import Job, Kind
from explore_rl.rollout.prompter import Prompter, system_prompt
from explore_rl.sampling.backends import check_sampler, choose_backend
from explore_rl.training.rewards import check_terms

QUICKSTART = "To try explore-rl on this machine, run: explore-rl train quickstart"
MAX_PARAMETERS_ON_A_CPU = 2e9  # beyond this a step takes days
USABLE_SHARE = 0.92  # of a device's memory


def check_model(recipe: Recipe, accelerator: Accelerator) -> None:
    device = accelerator.device
    if is_adapter(recipe.model):
        raise InputError(f"{recipe.model} is an adapter. Train from its merged model: explore-rl export {recipe.model}")
    try:
        config = load_config(recipe.model)
    except InputError as error:
        raise InputError(f"{error}\nThere is no GPU here. {QUICKSTART}" if device.type == "cpu" else error) from None
    _check_fits(recipe, config, device, accelerator.num_processes if accelerator.is_fsdp2 else 1)
    check_context(config, recipe.rollout.max_context)
    check_plain_attention(config, recipe.rollout.max_context)
    check_sampler(recipe.model, recipe.agent, device, recipe.lora.rank if recipe.lora else None, trains=True)
    for tracker in recipe.log_with:
        if not find_spec(tracker):
            raise missing_extra(f"log_with={tracker}", "logging")


def _check_fits(recipe: Recipe, config: Any, device: torch.device, shards: int) -> None:
    parameters, backend = skeleton(config).num_parameters(), choose_backend(recipe.sampler, device)
    name, room = f"{recipe.model} ({parameters / 1e9:.1f}B parameters)", USABLE_SHARE * device_bytes(device)
    if device.type == "cpu" and parameters > MAX_PARAMETERS_ON_A_CPU:
        raise InputError(f"{name} needs a GPU, and there is none here. {QUICKSTART}")
    copy = parameters * compute_dtype(recipe.precision, device).itemsize
    # Every weight trains in fp32, and has two moments. Its gradient exists only during the update.
    loaded, moments = (copy, 0) if recipe.lora else (4 * parameters, 8 * parameters)
    resident = (loaded + moments) / shards + (copy if recipe.loss.kl else 0)
    updating = max(resident + moments / 2 / shards, loaded) + (copy if backend == "torch" else 0)
    if (needed := max(updating, resident + (0 if backend == "vllm-server" else copy))) > room:
        sizes = f"needs over {needed / 1e9:.0f} GB, and this {device.type} device has {device_bytes(device) / 1e9:.0f}"
        raise InputError(f"Training {name} {sizes}. {QUICKSTART}")
    left = (room - resident) / device_bytes(device)
    if backend == "vllm" and device.type == "cuda" and recipe.sampler.gpu_memory > left:
        setting = f"sampler.gpu_memory={math.floor(100 * left) / 100}"
        raise InputError(f"Training {name} leaves too little of the GPU to vLLM. Set {setting}, or shard with FSDP2.")


def check_first_prompts(recipe: Recipe, worlds: Sequence[World], chat: ChatFormat) -> None:
    examples = [(world, world.instances(env.split)[0]) for world, env in zip(worlds, recipe.env, strict=True)]
    check_terms(recipe.reward, examples)
    kinds: tuple[Kind, ...] = ("task", "explore")
    for job in (Job(world, instance, kind, 1, 0) for world, instance in examples for kind in kinds):
        with closing(job.world.start(job.instance, job.kind == "explore")) as episode:
            prompt = chat.opening(system_prompt(recipe.agent, job), Prompter(recipe.agent, job, episode).opening())
            if recipe.warm_start.steps:
                job.world.script(recipe.warm_start.policy, episode, Random(0))
        if (needed := len(prompt) + recipe.rollout.max_reply_tokens) > recipe.rollout.max_context:
            raise InputError(
                f"rollout.max_context is {recipe.rollout.max_context}, "
                f"but the first prompt and reply in {job.world.spec} need {needed} tokens."
            )
