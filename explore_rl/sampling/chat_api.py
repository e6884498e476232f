"""Any OpenAI-compatible chat endpoint, for evaluation. The key comes from OPENAI_API_KEY and is never recorded."""

import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

import openai

from explore_envs import InputError
from explore_rl.errors import ContextFull, SamplerError
from explore_rl.recipe import Sampling

ATTEMPTS_AT_EMPTY_REPLIES = 3
_CONTEXT_FULL = re.compile(r"context[ _](length|window|size)|maximum (input|model) length|too (long|large)", re.I)


@dataclass(frozen=True, slots=True)
class ChatReply:
    text: str
    finished: bool
    tokens: int  # of the whole conversation so far


class ChatApi:
    def __init__(self, base_url: str, model: str, settings: Sampling, thinking: bool) -> None:
        self.concurrency = settings.concurrency or 16
        self._base_url, self._model, self._settings, self._thinking = base_url, model, settings, thinking
        self._key = os.environ.get("OPENAI_API_KEY") or "no-key-was-set"
        self._extra_body: dict[str, Any] = {}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        # The client backs off between retries, and for as long as Retry-After asks.
        async with openai.AsyncOpenAI(
            base_url=self._base_url,
            api_key=self._key,
            timeout=self._settings.timeout,
            max_retries=self._settings.retries,
        ) as self._client:
            await self._greet()
            yield

    async def _greet(self) -> None:
        try:
            with suppress(openai.APIStatusError, openai.APITimeoutError):  # not every endpoint lists its models
                served = (await self._client.with_options(max_retries=1).models.list()).data
                if any(model.owned_by == "vllm" for model in served or []):  # others refuse a field they do not know
                    self._extra_body = {"chat_template_kwargs": {"enable_thinking": self._thinking}}
        except openai.APIConnectionError:
            raise InputError(f"Nothing answers at {self._base_url}.") from None

    async def chat(self, messages: list[Any], max_tokens: int, temperature: float, seed: int) -> ChatReply:
        reply = None
        for attempt in range(ATTEMPTS_AT_EMPTY_REPLIES):
            response = await self._request(messages, max_tokens, temperature, (seed + attempt) % 2**31)
            if not getattr(response, "choices", None):
                continue
            choice, tokens = response.choices[0], response.usage.total_tokens if response.usage else 0
            reply = ChatReply(choice.message.content or "", choice.finish_reason != "length", tokens)
            if reply.text or not reply.finished:
                break
        if reply is None:
            raise SamplerError("The endpoint keeps answering without a reply.")
        return reply  # a model that says nothing every time has wasted its turn

    async def _request(self, messages: list[Any], max_tokens: int, temperature: float, seed: int) -> Any:
        try:
            return await self._client.chat.completions.create(
                model=self._model,
                messages=messages,
                max_completion_tokens=max_tokens,
                temperature=temperature,
                seed=seed,
                extra_body=self._extra_body,
            )
        except (openai.AuthenticationError, openai.PermissionDeniedError) as error:
            raise InputError(f"{self._base_url} refused the key in OPENAI_API_KEY ({error.status_code}).") from None
        except (openai.BadRequestError, openai.NotFoundError) as error:
            if _CONTEXT_FULL.search(error.message):
                raise ContextFull from None
            raise InputError(f"{self._base_url} refused: {error.message.replace(self._key, '[key]')}") from None
        except (openai.APIError, ValueError) as error:
            raise SamplerError(f"{type(error).__name__} after {self._settings.retries} retries") from None
