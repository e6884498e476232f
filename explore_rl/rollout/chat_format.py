"""Turns messages into token ids by a model's chat template, only ever appending.

Rendering the whole history each turn would re-encode replies, and some templates rewrite earlier turns. Either way
the update would see other tokens than the sampler did.
"""

import re
from functools import lru_cache
from typing import Any

from jinja2 import TemplateError

from explore_envs import InputError

_SYSTEM, _FIRST, _REPLY, _NEXT = (f"@@{name}@@" for name in ("system", "first", "reply", "next"))


class ChatFormat:
    def __init__(self, tokenizer: Any, thinking: bool = False) -> None:
        self._tokenizer, self._thinking = tokenizer, thinking
        history = [("system", _SYSTEM), ("user", _FIRST), ("assistant", _REPLY), ("user", _NEXT)]
        try:
            after_reply = self._render(history).partition(_REPLY)[2]
        except TemplateError as error:
            raise InputError(f"The chat template of {tokenizer.name_or_path} refuses our messages: {error}") from None
        self._before_message, _, self._after_message = after_reply.partition(_NEXT)
        special = {index: token.content for index, token in tokenizer.added_tokens_decoder.items() if token.special}
        between = self._encode(self._before_message)
        closers = [index for index, token in enumerate(between) if token in special]
        if not closers:
            raise InputError(f"The chat template of {tokenizer.name_or_path} ends a reply with no special token.")
        self._closing = between[: closers[0] + 1]
        self.stop_ids = frozenset({self._closing[-1], tokenizer.eos_token_id} - {None})
        self._special = re.compile("|".join(map(re.escape, special.values())))
        self._encode_cached = lru_cache(maxsize=4096)(self._encode)

    def opening(self, system: str, message: str) -> list[int]:
        return self._encode_cached(self._render([("system", self._defuse(system)), ("user", self._defuse(message))]))

    def following(self, last_id: int, message: str) -> list[int]:
        """What comes between a reply and the next. It closes the reply if the model did not."""
        ids = self._encode_cached(self._before_message + self._defuse(message) + self._after_message)
        return ids[len(self._closing) :] if last_id == self._closing[-1] else ids

    def encode_reply(self, text: str) -> list[int]:
        return [*self._encode(self._defuse(text)), self._closing[-1]]

    def decode_reply(self, ids: list[int]) -> str:
        return str(self._tokenizer.decode(ids[:-1] if ids[-1] in self.stop_ids else ids))

    def _render(self, history: list[tuple[str, str]]) -> str:
        messages = [{"role": role, "content": content} for role, content in history]
        options = {"tokenize": False, "add_generation_prompt": True, "enable_thinking": self._thinking}
        return str(self._tokenizer.apply_chat_template(messages, **options))

    def _encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False))

    def _defuse(self, text: str) -> str:
        """Text that spells a special token stays text."""
        return self._special.sub(lambda token: f"{token[0][0]} {token[0][1:]}", text)
