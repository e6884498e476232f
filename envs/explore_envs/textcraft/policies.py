"""TextCraft's reference policies. They plan from the opening text: the world hides nothing but what is raw."""

import re
from collections import Counter
from collections.abc import Generator
from dataclasses import replace

from explore_envs.textcraft.episode import REFUSAL, TextCraftEpisode
from explore_envs.textcraft.recipes import Recipe, parse_recipe, satisfies
from explore_envs.world import Script

Attempt = Generator[str, None, bool]  # actions, then whether they worked

STACK = 64


class Crafter:
    def __init__(self, episode: TextCraftEpisode, smallest_get: int) -> None:
        self._episode = episode
        self._smallest_get = smallest_get
        self.recipes = [recipe for line in episode.opening.splitlines() if (recipe := parse_recipe(line))]
        self.unobtainable: set[str] = set()
        self._spare: Counter[str] = Counter()
        self._obtained: set[str] = set()

    def everything(self) -> Script:
        """Get each item that no listed recipe makes, then craft each recipe that can be."""
        names = dict.fromkeys(name for recipe in self.recipes for name in recipe.inputs)
        for name in [*(name for name in names if not self.recipe_for(name)), *(recipe.item for recipe in self.recipes)]:
            if name not in self._obtained:
                yield from self.stock(name, 1)

    def recipe_for(self, name: str) -> Recipe | None:
        ways = (recipe for recipe in self.recipes if satisfies(recipe.item, name))
        return min(ways, key=lambda recipe: len(recipe.ingredients), default=None)  # plain wool before dyed

    def stock(self, item: str, count: int) -> Attempt:
        """Come to hold `count` of an item, beyond what other crafts have claimed."""
        missing = count - self._spare[item]
        if missing <= 0:
            return True
        if not self._within_reach(item):
            return False
        if recipe := self.recipe_for(item):
            return (yield from self._craft(recipe, -(-missing // recipe.count)))
        amount = max(missing, self._smallest_get)
        yield f"get {amount} {item}"
        if self._episode.observation.startswith(REFUSAL):
            self.unobtainable.add(item)
            return False
        self._gain(item, amount)
        return True

    def _craft(self, recipe: Recipe, times: int) -> Attempt:
        ingredients = tuple((self._member(name), count) for name, count in recipe.ingredients)
        for item, count in ingredients:
            if not (yield from self.stock(item, count * times)):
                return False
            self._spare[item] -= count * times
        yield from [str(replace(recipe, ingredients=ingredients))] * times
        self._gain(recipe.item, recipe.count * times)
        return True

    def _within_reach(self, name: str) -> bool:
        recipe = self.recipe_for(name)
        return all(map(self._within_reach, recipe.inputs)) if recipe else name not in self.unobtainable

    def _member(self, name: str) -> str:
        recipe = self.recipe_for(name)
        return recipe.item if recipe else name

    def _gain(self, item: str, count: int) -> None:
        self._spare[item] += count
        self._obtained.add(item)


def explorer(episode: TextCraftEpisode) -> Script:
    """Learns from the valid actions which items are raw, and so wastes no turn."""
    crafter = Crafter(episode, STACK)
    raw = {action.split(" ", 2)[2] for action in episode.actions() if action.startswith("get ")}
    crafter.unobtainable = {name for recipe in crafter.recipes for name in recipe.inputs} - raw
    yield from crafter.everything()


def teacher(episode: TextCraftEpisode) -> Script:
    """Crafts the goal or, with none, everything. It learns that an item is not raw as a model must: by asking."""
    if goal := re.search(r"^Goal: craft (.+)\.$", episode.opening, re.MULTILINE):
        yield from Crafter(episode, smallest_get=1).stock(goal[1], 1)
    else:
        yield from Crafter(episode, STACK).everything()
