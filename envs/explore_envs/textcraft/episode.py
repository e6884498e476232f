"""The TextCraft simulator. Its messages name only items of the recipe book, and never repeat the agent's text."""

import re
from collections import Counter
from collections.abc import Sequence

from explore_envs.textcraft.recipes import AMOUNT, Recipe, RecipeBook, parse_recipe, satisfies
from explore_envs.world import Episode, Step

REFUSAL = "Could not "
INVENTORY = "Inventory: "


class TextCraftEpisode(Episode):
    def __init__(self, book: RecipeBook, listed: Sequence[Recipe], goal: str | None) -> None:
        self._book = book
        self._listed = listed
        self._goal = goal
        self._held: Counter[str] = Counter()
        self._won = False
        self.opening = "\n".join(["Crafting commands:", *map(str, listed)])
        if goal is not None:
            self.opening += f"\n\nGoal: craft {goal}."
        self.observation = self.opening

    def actions(self) -> Sequence[str]:
        """Those that the listed recipes suggest. Any other raw item or real recipe works too."""
        needs = {need for recipe in self._listed for need in recipe.ingredients}
        gets = sorted(f"get {count} {name}" for name, count in needs if name in self._book.raw)
        crafts = [str(recipe) for recipe in self._listed if self._cost(recipe) is not None]
        return [*gets, *crafts, "inventory"]

    def step(self, action: str) -> Step:
        command = " ".join(action.lower().split()).removesuffix(".")
        self.observation = f"{REFUSAL}act: the episode is over." if self._won else self._run(command)
        return Step(self.observation, won=self._won)

    def _run(self, command: str) -> str:
        if command == "inventory":
            held = " ".join(f"[{item}] ({count})" for item, count in sorted(self._held.items()))
            return INVENTORY + (held or "You are not carrying anything.")
        if found := re.fullmatch(rf"get ({AMOUNT}) (.+)", command):
            return self._get(found[2], int(found[1]))
        if request := parse_recipe(command):
            return self._craft(request)
        return f"{REFUSAL}understand that. Use get N ITEM, craft N ITEM using N ITEM, N ITEM, or inventory."

    def _get(self, item: str, count: int) -> str:
        if item not in self._book.raw:
            return f"{REFUSAL}find that item. Only raw items can be got."
        self._held[item] += count
        return f"Got {count} {item}"

    def _craft(self, request: Recipe) -> str:
        recipe = next((recipe for recipe in self._book.making.get(request.item, ()) if _follows(request, recipe)), None)
        if recipe is None:
            return f"{REFUSAL}find a recipe with exactly those items and counts."
        cost = self._cost(request)
        if cost is None:
            return f"{REFUSAL}find enough items to craft {recipe.item}."
        self._held -= cost
        self._held[recipe.item] += recipe.count
        self._won = recipe.item == self._goal
        return f"Crafted {recipe.count} {recipe.item}"

    def _cost(self, recipe: Recipe) -> Counter[str] | None:
        """The held items that crafting would use up, or None if there are too few."""
        cost: Counter[str] = Counter()
        for ingredient, missing in recipe.ingredients:
            for item in sorted(item for item in self._held if satisfies(item, ingredient)):
                taken = min(missing, self._held[item] - cost[item])
                cost[item] += taken
                missing -= taken
            if missing:
                return None
        return cost


def _follows(request: Recipe, recipe: Recipe) -> bool:
    """Whether the request names just the recipe's ingredients, in any order, a family by itself or by a member."""
    return len(request.ingredients) == len(recipe.ingredients) and all(
        any(satisfies(given, ingredient) and amount == count for given, amount in request.ingredients)
        for ingredient, count in recipe.ingredients
    )
