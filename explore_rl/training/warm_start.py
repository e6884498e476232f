"""Supervised steps on a reference policy's episodes, for a model too small to start cold."""

from collections.abc import Callable, Iterator, Sequence

from explore_rl.recipe import Recipe
from explore_rl.rollout.chat_format import ChatFormat
from explore_rl.rollout.job import Job
from explore_rl.rollout.knowledge import exploring_jobs, inform_groups
from explore_rl.rollout.policies import Policy, ScriptedPolicy
from explore_rl.rollout.trajectory import Trajectory
from explore_rl.training.learner import Learner
from explore_rl.training.packing import Example
from explore_rl.training.schedule import Schedule

PlayWith = Callable[[Policy, Sequence[Job]], list[tuple[Job, Trajectory]]]

RISING_SHARE, FALLING_SHARE = 0.03, 0.5  # of the steps, for the learning rate of a model with random weights


def imitate(recipe: Recipe, schedule: Schedule, chat: ChatFormat, learner: Learner, play: PlayWith) -> Iterator[float]:
    """Yields each step's loss, and leaves the optimiser fresh for GRPO."""
    settings = recipe.warm_start
    source = "digest" if recipe.rollout.knowledge == "summary" else recipe.rollout.knowledge  # a script writes none
    teacher = ScriptedPolicy(recipe.agent, settings.policy, chat)
    for step in range(1, settings.steps + 1):
        jobs = schedule.demonstrations(step)
        played = play(teacher, [job for job in jobs if job.kind != "informed"])
        if informed := [job for job in jobs if job.kind == "informed"]:
            scouted = play(
                ScriptedPolicy(recipe.agent, settings.policy),
                exploring_jobs(informed, recipe.rollout.explore_budget, source),
            )
            played += play(teacher, inform_groups(informed, (trajectory for _, trajectory in scouted), source))
        share = _rise_and_fall(step, settings.steps) if settings.from_scratch else 1.0
        learner.set_learning_rate(share * recipe.warm_start_learning_rate)
        yield learner.imitate([Example(each.tokens) for _, each in played if each.tokens.sampled])
    learner.optimizer.state.clear()
    learner.set_learning_rate(recipe.learning_rate)


def _rise_and_fall(step: int, steps: int) -> float:
    return min(step / RISING_SHARE, steps, (steps - step + 1) / FALLING_SHARE) / steps
