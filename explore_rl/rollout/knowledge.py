"""Carries what an exploration found into the prompt of a task."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from explore_envs import World
from explore_rl.rollout.job import Job
from explore_rl.rollout.trajectory import Trajectory


def digest(world: World, exploration: Trajectory) -> str:
    """Knowledge put together mechanically, from nothing but what the agent saw."""
    memory = world.memory(exploration.opening)
    for exchange in exploration.exchanges:
        memory.observe(exchange)
    return memory.text(after_reset=True)


def inform(job: Job, exploration: Trajectory) -> Job:
    return replace(job, kind="informed", knowledge=exploration.summary or digest(job.world, exploration))


def exploring_jobs(jobs: Sequence[Job], budget: int, summarise: bool = False) -> list[Job]:
    """One exploration for each group."""
    return [replace(job, kind="explore", max_turns=budget, summarise=summarise) for job in jobs if job.member == 0]


def inform_groups(jobs: Sequence[Job], explorations: Iterable[Trajectory]) -> list[Job]:
    """A group shares the knowledge of its first exploration, so that advantages tell only how well it was used.

    A group whose explorations were all lost is left out.
    """
    first = {exploration.group: exploration for exploration in reversed(list(explorations))}
    return [inform(job, first[job.group]) for job in jobs if job.group in first]
