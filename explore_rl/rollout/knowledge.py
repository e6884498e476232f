"""Carries what an exploration found into the prompt of a task."""

import re
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace

from explore_envs import World
from explore_rl.recipe import KnowledgeSource
from explore_rl.rollout.job import Job
from explore_rl.rollout.trajectory import Trajectory

_SMALL_WORDS = {"a", "an", "and", "at", "in", "is", "it", "of", "on", "or", "the", "to", "with", "you", "your"}


def digest(world: World, exploration: Trajectory) -> str:
    """Knowledge put together mechanically, from nothing but what the agent saw."""
    memory = world.memory(exploration.opening)
    for exchange in exploration.exchanges:
        memory.observe(exchange)
    return memory.text(after_reset=True)


def knowledge_for(job: Job, exploration: Trajectory, source: KnowledgeSource) -> str:
    notes = exploration.summary or digest(job.world, exploration)
    if source != "excerpt":
        return notes
    # The goal is whatever a task's opening says and an exploration's does not.
    goal = _opening_words(job, explore=False) - _opening_words(job, explore=True) - _SMALL_WORDS
    return "\n".join(line for line in notes.splitlines() if _words(line) & goal)


def exploring_jobs(jobs: Sequence[Job], budget: int, source: KnowledgeSource) -> list[Job]:
    """One exploration for each group."""
    scouts = (job for job in jobs if job.member == 0)
    return [replace(job, kind="explore", max_turns=budget, summarise=source == "summary") for job in scouts]


def inform_groups(jobs: Sequence[Job], explorations: Iterable[Trajectory], source: KnowledgeSource) -> list[Job]:
    """A group shares the knowledge of its first exploration, so that advantages tell only how well it was used.

    A group whose explorations were all lost is left out.
    """
    job_of = {job.group: job for job in jobs}
    first = {exploration.group: exploration for exploration in reversed(list(explorations))}
    known = {group: knowledge_for(job_of[group], exploration, source) for group, exploration in first.items()}
    return [replace(job, knowledge=known[job.group]) for job in jobs if job.group in known]


def _opening_words(job: Job, explore: bool) -> set[str]:
    with closing(job.world.start(job.instance, explore)) as episode:
        return _words(episode.observation)


def _words(text: str) -> set[str]:
    return {word for word in re.findall(r"\w+", text.lower()) if not word.isdecimal()}
