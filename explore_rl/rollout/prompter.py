"""Everything that a policy is told during one episode."""

from explore_envs import Episode, Exchange
from explore_rl.recipe import Agent
from explore_rl.rollout.job import Job
from explore_rl.rollout.replies import reply_form


def system_prompt(agent: Agent, job: Job) -> str:
    form = reply_form(agent.rollout.thought)
    return agent.prompts.system.format(instructions=job.world.instructions, reply_form=form)


class Prompter:
    def __init__(self, agent: Agent, job: Job, episode: Episode) -> None:
        self._agent, self._job, self._episode = agent, job, episode
        self._memory = job.world.memory(episode.observation) if agent.rollout.memory else None

    def opening(self) -> str:
        prompts = self._agent.prompts
        template = prompts.explore if self._job.kind == "explore" else prompts.task
        message = template.format(opening=self._episode.observation)
        if self._job.kind in ("informed", "mismatched"):
            message = prompts.knowledge.format(knowledge=self._job.knowledge, prompt=message)
        return self._with_actions(message)

    def after(self, turn: Exchange) -> str:
        message = turn.observation
        if not turn.action:
            message += "\n" + self._agent.prompts.correction.format(reply_form=reply_form(self._agent.rollout.thought))
        if self._memory:
            self._memory.observe(turn)
            message += f"\n\nMemory:\n{self._memory.text()}"
        return self._with_actions(message)

    def _with_actions(self, message: str) -> str:
        if self._agent.rollout.list_actions:
            return f"{message}\nValid actions: {'; '.join(self._episode.actions())}"
        return message
