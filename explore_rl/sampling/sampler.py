"""The interface of every token sampler."""

from abc import ABC, abstractmethod
from contextlib import AbstractAsyncContextManager, AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Request:
    episode: int  # unique among the episodes in play; each prompt of an episode extends its last one
    group: int  # episodes of a group share a prompt, so they belong in one cache
    prompt: list[int]
    max_tokens: int
    temperature: float
    stop_ids: frozenset[int]
    seed: int


@dataclass(frozen=True, slots=True)
class Completion:
    ids: list[int]  # with the stop token, if one was sampled
    logprobs: list[float]  # over the whole vocabulary, at the request's temperature


class Sampler(ABC):
    concurrency: int  # how many episodes to play at once

    @abstractmethod
    def running(self) -> AbstractAsyncContextManager[None]:
        """Requests are served inside this block, and weights change only outside it."""

    def attend_to(self, episode: int) -> AbstractContextManager[None]:
        """Spans an episode, from before its world starts to after its last request."""
        return nullcontext()

    @abstractmethod
    async def sample(self, request: Request) -> Completion: ...

    @abstractmethod
    def load_weights(self, model: Any) -> None:
        """Sample from this model's current weights, with nothing cached from earlier ones. Every rank calls it."""

    def close(self) -> None:  # noqa: B027
        """Undo what the sampler left outside this process."""
