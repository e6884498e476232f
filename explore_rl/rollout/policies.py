"""Who plays: a model behind a token sampler, a model behind a chat API, or a world's reference policy."""

from __future__ import annotations

from abc import ABC, abstractmethod
from contextlib import AbstractAsyncContextManager, AbstractContextManager, nullcontext
from itertools import count
from random import Random
from typing import TYPE_CHECKING, NamedTuple

from explore_envs import Episode
from explore_envs.world import Script
from explore_rl.errors import ContextFull
from explore_rl.recipe import Agent
from explore_rl.rollout.job import Job
from explore_rl.rollout.prompter import system_prompt
from explore_rl.rollout.replies import DONE, parse_action, write_reply
from explore_rl.rollout.threads import call_world
from explore_rl.rollout.trajectory import Tokens
from explore_rl.sampling.sampler import Request, Sampler
from explore_rl.seeds import derive_seed

if TYPE_CHECKING:
    from explore_rl.rollout.chat_format import ChatFormat
    from explore_rl.sampling.chat_api import ChatApi


class Reply(NamedTuple):
    text: str
    action: str


class Conversation(ABC):
    """A policy's side of one episode."""

    def __init__(self, agent: Agent, job: Job) -> None:
        self.agent, self.job = agent, job
        self.tokens = Tokens()
        self.length = 0  # in tokens
        self._seeds = (derive_seed(job.seed, turn) for turn in count())

    @abstractmethod
    async def reply(self, message: str, max_tokens: int, episode: Episode) -> Reply:
        """Raises ContextFull, with the conversation unchanged, when a whole reply might not fit."""

    def _append(self, chat: ChatFormat, message: str, max_tokens: int) -> list[int]:
        """The ids that add a message to this conversation."""
        ids = self.tokens.ids
        new = chat.following(ids[-1], message) if ids else chat.opening(system_prompt(self.agent, self.job), message)
        if len(ids) + len(new) + max_tokens > self.agent.rollout.max_context:
            raise ContextFull
        return new

    def _record(self, message: list[int], reply: list[int], logprobs: list[float]) -> None:
        self.tokens.ids += message
        self.tokens.add_reply(reply, logprobs)
        self.length = len(self.tokens.ids)


class Policy(ABC):
    agent: Agent
    concurrency: int

    def running(self) -> AbstractAsyncContextManager[None]:
        return nullcontext()

    def attend_to(self, episode_id: int) -> AbstractContextManager[None]:
        return nullcontext()

    @abstractmethod
    def converse(self, job: Job, episode_id: int) -> Conversation: ...


class ModelPolicy(Policy):
    def __init__(self, agent: Agent, chat: ChatFormat, sampler: Sampler) -> None:
        self.agent, self.chat, self.sampler, self.concurrency = agent, chat, sampler, sampler.concurrency

    def running(self) -> AbstractAsyncContextManager[None]:
        return self.sampler.running()

    def attend_to(self, episode_id: int) -> AbstractContextManager[None]:
        return self.sampler.attend_to(episode_id)

    def converse(self, job: Job, episode_id: int) -> Conversation:
        return _SampledConversation(self, job, episode_id)


class _SampledConversation(Conversation):
    def __init__(self, policy: ModelPolicy, job: Job, episode_id: int) -> None:
        super().__init__(policy.agent, job)
        self._chat, self._sampler, self._episode_id = policy.chat, policy.sampler, episode_id

    async def reply(self, message: str, max_tokens: int, episode: Episode) -> Reply:
        chat, job = self._chat, self.job
        new = self._append(chat, message, max_tokens)
        prompt, seed = self.tokens.ids + new, next(self._seeds)
        request = Request(self._episode_id, job.group, prompt, max_tokens, job.temperature, chat.stop_ids, seed)
        completion = await self._sampler.sample(request)
        self._record(new, completion.ids, completion.logprobs)
        text = chat.decode_reply(completion.ids)
        return Reply(text, parse_action(text, finished=completion.ids[-1] in chat.stop_ids))


class ApiPolicy(Policy):
    def __init__(self, agent: Agent, api: ChatApi) -> None:
        self.agent, self.api, self.concurrency = agent, api, api.concurrency

    def running(self) -> AbstractAsyncContextManager[None]:
        return self.api.running()

    def converse(self, job: Job, episode_id: int) -> Conversation:
        return _ApiConversation(self, job)


class _ApiConversation(Conversation):
    def __init__(self, policy: ApiPolicy, job: Job) -> None:
        super().__init__(policy.agent, job)
        self._api = policy.api
        self._messages = [{"role": "system", "content": system_prompt(self.agent, job)}]

    async def reply(self, message: str, max_tokens: int, episode: Episode) -> Reply:
        if self.length + max_tokens > self.agent.rollout.max_context:
            raise ContextFull
        messages = [*self._messages, {"role": "user", "content": message}]
        answer = await self._api.chat(messages, max_tokens, self.job.temperature, next(self._seeds))
        self._messages = [*messages, {"role": "assistant", "content": answer.text}]
        self.length = answer.tokens
        return Reply(answer.text, parse_action(answer.text, answer.finished))


class ScriptedPolicy(Policy):
    """A world's reference policy. Given a chat format, it also records the tokens that a model would have written."""

    concurrency = 8

    def __init__(self, agent: Agent, name: str, chat: ChatFormat | None = None) -> None:
        self.agent, self.name, self.chat = agent, name, chat

    def converse(self, job: Job, episode_id: int) -> Conversation:
        return _ScriptedConversation(self, job)


class _ScriptedConversation(Conversation):
    def __init__(self, policy: ScriptedPolicy, job: Job) -> None:
        super().__init__(policy.agent, job)
        self._name, self._chat = policy.name, policy.chat
        self._script: Script | None = None

    async def reply(self, message: str, max_tokens: int, episode: Episode) -> Reply:
        action = await call_world(self.job.world, self._next_action, episode)
        if not self._chat:
            return Reply(action, action)
        text = write_reply(action, self.agent.rollout.thought)
        ids = self._chat.encode_reply(text)
        self._record(self._append(self._chat, message, max(max_tokens, len(ids))), ids, [0.0] * len(ids))
        return Reply(text, action)

    def _next_action(self, episode: Episode) -> str:
        if not self._script:
            job, given = self.job, (self._name, episode, Random(self.job.seed))
            self._script = (
                job.world.informed_script(*given, job.knowledge) if job.knowledge else job.world.script(*given)
            )
        return next(self._script, DONE)
