"""Seeded changes that make a game unlike what a model has learned, and leave it solvable."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from random import Random

from explore_envs.alfworld.game import APPLIANCES, KNIVES, LAMPS, Game, in_listing_order, kind_of

_COVERED_SHARE = 1 / 3
_DECOY_PREFIXES = ("toy", "fake", "broken", "model")
_DECOYS = 3


def _rehouse(game: Game, homes: Mapping[str, str]) -> Game:
    """Make each of these objects start in the given receptacle and nowhere else. It can be put back there."""
    contents = {place: things.difference(homes) for place, things in game.contents.items()}
    nearby = {location: things.difference(homes) for location, things in game.nearby.items()}
    for thing, place in homes.items():
        contents[place] |= {thing}
        location = game.locations[place]
        nearby[location] = nearby.get(location, frozenset()) | {thing}
    fits = game.fits | {(game.kinds[place], game.kinds[thing]) for thing, place in homes.items()}
    return replace(game, contents=contents, nearby=nearby, fits=fits)


def move_objects(game: Game, rng: Random) -> Game:
    """Every portable object starts where its kind does not belong or, failing that, at least somewhere else."""
    homes = {}
    for thing in game.objects:
        if thing in game.traits["pickupable"]:
            barred = game.goal.target if game.kinds[thing] == game.goal.thing else None
            elsewhere = [
                place for place, things in game.contents.items() if thing not in things and game.kinds[place] != barred
            ]
            if places := [place for place in elsewhere if not game.accepts(place, thing)] or elsewhere:
                homes[thing] = rng.choice(places)
    return _rehouse(game, homes)


def change_preconditions(game: Game, rng: Random) -> Game:
    """Appliances and lamps work only when open. The sink basin, lamp stands and some surfaces get a cover."""
    covered = {
        place
        for place, things in game.contents.items()
        if rng.random() < _COVERED_SHARE or place in game.appliances or things & game.traits["toggleable"]
    }
    return replace(game, needs_open=True, traits={**game.traits, "openable": game.traits["openable"] | covered})


def add_distractors(game: Game, rng: Random) -> Game:
    """Look-alikes of the goal's object, such as `toyapple 1`, lie where it belongs. They can only be carried."""
    real = game.goal.thing
    accepting = {place_kind for place_kind, kind in game.fits if kind == real}
    places = [place for place in game.locations if game.kinds[place] in accepting] or list(game.locations)
    homes = {f"{prefix}{real} 1": rng.choice(places) for prefix in rng.sample(_DECOY_PREFIXES, _DECOYS)}
    with_decoys = replace(
        game,
        kinds={**game.kinds, **{decoy: kind_of(decoy) for decoy in homes}},
        traits={**game.traits, "pickupable": game.traits["pickupable"].union(homes)},
        fits=game.fits | {(place_kind, kind_of(decoy)) for place_kind in accepting for decoy in homes},
    )
    return _rehouse(with_decoys, homes)


def use_nonsense_names(game: Game, rng: Random) -> Game:
    """Every kind gets an invented name, but for the appliances, knives and lamps that the verbs need."""
    kept = {*APPLIANCES.values(), *KNIVES, *LAMPS}
    words: dict[str, str] = {}
    for kind in sorted({*game.kinds.values(), *map(kind_of, [*game.kinds, *game.objects])} - kept):
        while (word := _invent_word(rng)) in words.values():
            pass
        words[kind] = word

    def rename(text: str) -> str:
        return re.sub(r"[a-z]+", lambda word: words.get(word[0], word[0]), text)

    def rename_all(names: Iterable[str]) -> frozenset[str]:
        return frozenset(map(rename, names))

    # Some objects fit nowhere, and fill the hand for good. With no name to warn of that, each can be put back.
    fits = game.fits | {(game.kinds[place], game.kinds[o]) for place, things in game.contents.items() for o in things}
    goal = game.goal
    originals = {rename(place): place for place in game.locations}
    places = in_listing_order(originals)
    return replace(
        game,
        goal=replace(goal, thing=rename(goal.thing), target=rename(goal.target), sentence=rename(goal.sentence)),
        locations={place: game.locations[originals[place]] for place in places},
        contents={place: rename_all(game.contents[originals[place]]) for place in places},
        nearby={location: rename_all(things) for location, things in game.nearby.items()},
        nested={rename(outer): rename_all(things) for outer, things in game.nested.items()},
        kinds={rename(name): rename(kind) for name, kind in game.kinds.items()},
        traits={trait: rename_all(names) for trait, names in game.traits.items()},
        fits=frozenset((words.get(outer, outer), words.get(inner, inner)) for outer, inner in fits),
    )


def _invent_word(rng: Random) -> str:
    consonants, vowels = "bdfgklmnprstvz", "aeiou"
    return "".join(map(rng.choice, (consonants, vowels, consonants, vowels, "kvxz")))


PERTURBATIONS: Mapping[str, Callable[[Game, Random], Game]] = {
    "moved": move_objects,
    "preconditions": change_preconditions,
    "distractors": add_distractors,
    "nonsense": use_nonsense_names,
}
