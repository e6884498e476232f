"""The rollout loop: many episodes at once, each advancing on its own."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress

from explore_envs import Episode, Exchange, SimulatorError
from explore_rl.errors import ContextFull, SamplerError
from explore_rl.rollout.job import Job
from explore_rl.rollout.policies import Conversation, Policy
from explore_rl.rollout.prompter import Prompter
from explore_rl.rollout.replies import DONE, after_thinking
from explore_rl.rollout.threads import call_world
from explore_rl.rollout.trajectory import Trajectory, Turn

Play = Callable[[Sequence[Job]], list[Trajectory]]


def play(
    policy: Policy,
    jobs: Sequence[Job],
    on_finish: Callable[[Trajectory], None] = lambda trajectory: None,
    on_turn: Callable[[], None] = lambda: None,
) -> list[Trajectory]:
    """Play every job, and return the trajectories in the jobs' order. An error in a callback ends all episodes."""
    trajectories: dict[int, Trajectory] = {}
    queue = enumerate(jobs)

    async def work() -> None:
        for index, job in queue:
            with policy.attend_to(index):
                trajectories[index] = await _play_one(job, policy.converse(job, index), on_turn)
            on_finish(trajectories[index])

    async def run() -> None:
        async with policy.running():
            try:
                async with asyncio.TaskGroup() as workers:
                    for _ in range(min(policy.concurrency, len(jobs))):
                        workers.create_task(work())
            except BaseExceptionGroup as failures:
                raise failures.exceptions[0] from None

    if jobs:
        asyncio.run(run())
    return [trajectories[index] for index in range(len(jobs))]


async def _play_one(job: Job, conversation: Conversation, on_turn: Callable[[], None]) -> Trajectory:
    world = job.world
    trajectory = Trajectory(world.spec, job.instance, job.kind, job.max_turns, job.member, job.group)
    trajectory.knowledge = job.knowledge
    try:
        episode = await call_world(world, world.start, job.instance, job.kind == "explore")
        try:
            await _take_turns(job, episode, conversation, trajectory, on_turn)
        finally:
            await call_world(world, episode.close)
        await call_world(world, trajectory.mark_checkpoints, world)
    except (SimulatorError, SamplerError) as error:
        trajectory.ending, trajectory.error = "lost", str(error)
    trajectory.tokens, trajectory.total_tokens = conversation.tokens, conversation.length
    return trajectory


async def _take_turns(
    job: Job, episode: Episode, conversation: Conversation, trajectory: Trajectory, on_turn: Callable[[], None]
) -> None:
    world, agent = job.world, conversation.agent
    prompter = Prompter(agent, job, episode)
    trajectory.opening = episode.observation
    message = await call_world(world, prompter.opening)
    while len(trajectory.turns) < job.max_turns:
        on_turn()
        try:
            reply = await conversation.reply(message, agent.rollout.max_reply_tokens, episode)
        except ContextFull:
            trajectory.ending = "context_full"
            return
        if reply.action.lower() == DONE:
            trajectory.ending, trajectory.closing_reply, message = "stopped", reply.text, ""
            break
        # A reply with no action goes to the world as an empty one, so that it costs a turn there too.
        step = await call_world(world, episode.step, reply.action)
        exchange = Exchange(reply.action, step.observation)
        kind = world.classify(exchange) if reply.action else "invalid"
        trajectory.turns.append(Turn(*exchange, kind, reply.text, step.score, conversation.length))
        if step.done:
            trajectory.ending, message = "won" if step.won else "ended", step.observation
            break
        message = await call_world(world, prompter.after, exchange)
    if job.summarise:
        with suppress(ContextFull):
            request = f"{message}\n\n{agent.prompts.summary}".lstrip()
            notes = await conversation.reply(request, agent.rollout.max_summary_tokens, episode)
            trajectory.summary = after_thinking(notes.text).strip()
