"""Any world as a Gymnasium environment, for other trainers. It needs the `gymnasium` extra."""

from typing import Any

from explore_envs.coverage import cover
from explore_envs.errors import missing_extra
from explore_envs.registry import load_world
from explore_envs.world import Episode

try:
    import gymnasium
except ModuleNotFoundError:
    raise missing_extra("The Gymnasium adapter", "gymnasium") from None


class AnyText(gymnasium.spaces.Text):
    """Samples short ASCII strings, and contains every string."""

    def __init__(self) -> None:
        super().__init__(max_length=40)

    def contains(self, x: Any) -> bool:
        return isinstance(x, str)


class WorldEnv(gymnasium.Env[str, str]):
    """An episode's rewards add up to success or, with `explore`, to the ECC that it gained after the opening text."""

    def __init__(self, env: str, split: str, explore: bool = False, max_turns: int | None = None) -> None:
        self.world = load_world(env)
        self.action_space, self.observation_space = AnyText(), AnyText()
        self.episode: Episode | None = None
        self._instances, self._explore = self.world.instances(split), explore
        self._max_turns = max_turns or self.world.default_turns

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[str, dict[str, Any]]:
        """Start `options["instance"]`, or else a random instance of the split."""
        super().reset(seed=seed)
        drawn = self._instances[int(self.np_random.integers(len(self._instances)))]
        self._instance = (options or {}).get("instance", drawn)
        if self.episode:
            self.episode.close()
        self.episode, self._turns = self.world.start(self._instance, self._explore), 0
        self._checkpoints = self._left = self.world.checkpoints(self._instance)
        self._gain(self.episode.observation)
        return self.episode.observation, self._info(won=False, score=0.0)

    def step(self, action: str) -> tuple[str, float, bool, bool, dict[str, Any]]:
        if not self.episode:
            raise gymnasium.error.ResetNeeded("Call reset before step.")
        step = self.episode.step(action)
        self._turns += 1
        gain = self._gain(step.observation)
        reward = gain if self._explore else float(step.won)
        truncated = not step.done and self._turns >= self._max_turns
        return step.observation, reward, step.done, truncated, self._info(step.won, step.score)

    def close(self) -> None:
        self.world.close()

    def _gain(self, observation: str) -> float:
        turns = cover(self._left, [observation]).first_turns
        self._left = [checkpoint for checkpoint, turn in zip(self._left, turns, strict=True) if turn is None]
        return (len(turns) - len(self._left)) / len(self._checkpoints)

    def _info(self, won: bool, score: float) -> dict[str, Any]:
        ecc = 1 - len(self._left) / len(self._checkpoints)
        return {"instance": self._instance, "ecc": ecc, "won": won, "score": score}
