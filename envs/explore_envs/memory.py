"""A mechanical digest of what an agent observed: the memory harness, and Explore-then-Act's knowledge."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from explore_envs.world import Exchange, TurnKind

ERRORS_SHOWN = 5


class Memory(Protocol):
    def observe(self, turn: Exchange) -> None: ...

    def text(self, after_reset: bool = False) -> str:
        """The digest of the world as it is now or, with `after_reset`, as it will be once it starts again."""


class ObservationMemory:
    """The digest for a world with none of its own: what each action showed, and the latest refusals."""

    def __init__(self, classify: Callable[[Exchange], TurnKind]) -> None:
        self._classify = classify
        self._first: dict[str, str] = {}
        self._latest: dict[str, str] = {}
        self._refused: dict[str, None] = {}

    def observe(self, turn: Exchange) -> None:
        self._refused.pop(turn.action, None)
        if self._classify(turn) == "invalid":
            self._refused[turn.action] = None
        else:
            self._first.setdefault(turn.action, turn.observation)
            self._latest[turn.action] = turn.observation

    def text(self, after_reset: bool = False) -> str:
        shown = self._first if after_reset else self._latest
        lines = [f"{action}: {' '.join(observation.split())}" for action, observation in shown.items()]
        if self._refused:
            lines.append("Did not work: " + "; ".join(list(self._refused)[-ERRORS_SHOWN:]))
        return "\n".join(lines)
