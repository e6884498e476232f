"""A whole world in one file: search a cellar for one thing."""

from collections.abc import Iterator, Sequence
from random import Random

from explore_envs import Checkpoint, Episode, Exchange, Step, World
from explore_envs.world import TurnKind

CONTAINERS = ["barrel", "basket", "chest", "crate", "jar", "sack"]
THINGS = ["apple", "candle", "coin", "key", "map", "rope", "spoon"]
SEEDS = {"train": range(200, 1000), "valid": range(100, 200), "test": range(100)}
REFUSAL = "You cannot do that."  # never the agent's own words: they would earn ECC


def layout(instance: str) -> dict[str, str]:
    rng = Random(instance)
    return dict(zip(rng.sample(CONTAINERS, 4), rng.sample(THINGS, 4), strict=True))


class Search(Episode):
    def __init__(self, instance: str, explore: bool) -> None:
        self.contents, self.within_reach = layout(instance), ""
        self.goal = None if explore else min(self.contents.values())
        self.observation = f"You see: {', '.join(self.contents)}." + (f" Take the {self.goal}." if self.goal else "")

    def actions(self) -> Sequence[str]:
        taking = [f"take {self.within_reach}"] if self.within_reach else []
        return [*(f"open {container}" for container in self.contents), *taking]

    def step(self, action: str) -> Step:
        verb, _, name = action.partition(" ")
        if action not in self.actions():
            self.observation = REFUSAL
        elif verb == "open":
            self.within_reach = self.contents[name]
            self.observation = f"The {name} holds the {self.within_reach}."
        else:
            self.observation = f"You take the {name}."
        return Step(self.observation, won=self.observation == f"You take the {self.goal}.")


class Cellar(World):
    splits = tuple(SEEDS)
    instructions = "You are in a cellar. Actions: open CONTAINER, take THING (from the container you last opened)."
    default_turns = 8

    def instances(self, split: str) -> Sequence[str]:
        return [str(seed) for seed in SEEDS.get(split, ())]

    def start(self, instance: str, explore: bool = False) -> Episode:
        return Search(instance, explore)

    def checkpoints(self, instance: str) -> Sequence[Checkpoint]:
        things = [Checkpoint("object", thing, (rf"holds the {thing}\.",)) for thing in layout(instance).values()]
        return [*things, Checkpoint("affordance", "take", (r"\AYou take ",))]

    def classify(self, turn: Exchange) -> TurnKind:
        return "invalid" if turn.observation == REFUSAL else "other"

    def script(self, name: str, episode: Episode, rng: Random) -> Iterator[str]:
        return tour(episode) if name in ("explorer", "teacher") else super().script(name, episode, rng)


def tour(episode: Episode) -> Iterator[str]:
    for opening in episode.actions():
        yield opening
        yield episode.actions()[-1]
