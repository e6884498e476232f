"""The facts worth discovering in a game, and the texts that prove each.

ALFWorld never repeats the player's words, so no pattern needs a guard.
Each starts with a literal, which `re` finds fast, and looks behind only after it.
"""

from functools import lru_cache

from explore_envs.alfworld.game import CACHED_NAMES, KNIVES, Game
from explore_envs.coverage import Checkpoint

SUCCESS_MESSAGES = {
    "take": r"You pick up the \w+ \d+ from the ",
    "move": r"You (?:move the \w+ \d+ to|put the \w+ \d+ in/on) the ",
    "clean": r"You clean the \w+ \d+ using the ",
    "heat": r"You heat the \w+ \d+ using the ",
    "cool": r"You cool the \w+ \d+ using the ",
    "slice": r"You sliced the \w+ \d+ with the ",
    "use": r"You turn on the \w+ \d+\.",
}
_VERBS = {verb: Checkpoint("affordance", verb, (message,)) for verb, message in SUCCESS_MESSAGES.items()}


def extract(game: Game) -> list[Checkpoint]:
    return [
        *map(_location, game.locations),
        *map(_object, game.objects),
        *(_opening(place) for place in game.locations if place in game.traits["openable"]),
        *(_VERBS[verb] for verb in _possible_verbs(game)),
    ]


@lru_cache(maxsize=CACHED_NAMES)
def _location(name: str) -> Checkpoint:
    return Checkpoint("location", name, (rf"{name}(?:(?<=On the {name}),|(?<=The {name}) is (?:open|closed)\.)",))


@lru_cache(maxsize=CACHED_NAMES)
def _object(name: str) -> Checkpoint:
    return Checkpoint("object", name, (rf"{name}\b(?<!\w{name})",))


@lru_cache(maxsize=CACHED_NAMES)
def _opening(name: str) -> Checkpoint:
    return Checkpoint("affordance", f"open {name}", (rf"You open the {name}\.",))


def _possible_verbs(game: Game) -> list[str]:
    traits = game.traits
    portable = traits["pickupable"].intersection(game.objects)

    def any_movable(things: frozenset[str]) -> bool:
        return any(game.accepts(place, thing) for thing in things for place in game.locations)

    # Slicing goes by an object's location, which can be out of reach until the object is put down somewhere.
    can_reach_food = any_movable(portable & traits["sliceable"]) or any(
        traits["sliceable"].intersection(game.nearby.get(location, ())) for location in game.locations.values()
    )
    possible = {
        "take": bool(portable),
        "move": any_movable(portable),
        **{verb: bool(portable & traits[verb + "able"]) for verb in game.appliances.values()},
        "slice": can_reach_food and any(game.kinds.get(thing) in KNIVES for thing in portable),
        "use": not traits["toggleable"].isdisjoint(game.objects),
    }
    return [verb for verb in SUCCESS_MESSAGES if possible.get(verb)]
