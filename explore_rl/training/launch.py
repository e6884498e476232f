"""Checks a recipe, assembles a trainer for it, and starts or resumes the run."""

from collections.abc import Sequence
from contextlib import ExitStack, closing

from explore_envs import World
from explore_rl.checkpoint_folder import checkpoint_path, saved_steps
from explore_rl.models.loading import load_tokenizer
from explore_rl.recipe import Recipe
from explore_rl.rollout.chat_format import ChatFormat
from explore_rl.rollout.policies import ModelPolicy
from explore_rl.run_folder import RunFolder
from explore_rl.sampling.backends import start_sampler
from explore_rl.storage import Json, sole_writer
from explore_rl.training.learner import Learner, load_trainable
from explore_rl.training.operations.monitoring import Monitor
from explore_rl.training.operations.preflight import check_first_prompts, check_model
from explore_rl.training.operations.ranks import StopRequest, on_main, start_ranks
from explore_rl.training.operations.snapshots import check_intact, restore_optimizer
from explore_rl.training.operations.trackers import start_trackers
from explore_rl.training.operations.warm_cache import shared_warm_start
from explore_rl.training.schedule import Schedule
from explore_rl.training.trainer import Trainer


def launch_training(recipe: Recipe, worlds: Sequence[World]) -> None:
    """Train a recipe on its worlds, continuing from the latest checkpoint in its `output_dir`."""
    accelerator = start_ranks(recipe)
    check_model(recipe, accelerator)
    tokenizer = load_tokenizer(recipe.model)
    chat = ChatFormat(tokenizer, recipe.rollout.thinking)
    schedule, monitor = Schedule(recipe, worlds), Monitor(recipe, worlds)
    check_first_prompts(recipe, worlds, chat)

    folder, stop, device = RunFolder(recipe.output_dir), StopRequest(), accelerator.device
    with ExitStack() as running, ExitStack() as warming:
        step, rows = on_main(lambda: _claim(folder, recipe, running, warming))
        snapshot = checkpoint_path(folder.path, step or 0)
        # vLLM sizes its cache by the memory that is free when it starts, so it goes first.
        sampler = start_sampler(recipe.model, recipe.agent, device, folder.path / ".exchange", shares_gpu=True)
        running.enter_context(closing(sampler))
        model = load_trainable(recipe, recipe.model if step is None else str(snapshot), device)
        learner = Learner(recipe, model, accelerator, stop)
        restore_optimizer(snapshot, learner)
        start_trackers(accelerator, recipe, step or 0)
        policy = ModelPolicy(recipe.agent, chat, sampler)
        trainer = Trainer(recipe, accelerator, folder, schedule, policy, learner, tokenizer, monitor, stop, rows)
        running.enter_context(stop.listening())
        for tracker in accelerator.trackers:
            running.callback(tracker.finish)
        if step is None:
            trainer.warm_start()
        warming.close()
        trainer.run()


def _claim(folder: RunFolder, recipe: Recipe, running: ExitStack, warming: ExitStack) -> tuple[int | None, list[Json]]:
    """Lock the run folder and rewind it to its latest snapshot. Returns that step, if any, and its metrics."""
    running.enter_context(sole_writer(folder.path))
    folder.check_continuable(recipe)
    if not saved_steps(folder.path):
        folder.rewind(recipe, None)
    warming.enter_context(shared_warm_start(recipe))
    step = max(saved_steps(folder.path), default=None)
    if step is not None:
        check_intact(checkpoint_path(folder.path, step))
    return step, folder.rewind(recipe, step)
