"""Ways to play that several tests share."""

from itertools import islice
from random import Random

from explore_envs.alfworld.game import KNIVES

VERB_WEIGHTS = {"go": 3, "take": 6, "open": 4, "move": 1.5, "put": 1.5, "close": 1, "examine": 1.5, "look": 1}
RARE_VERBS = ("clean", "heat", "cool", "slice", "use")


def sample(instances, count):
    return Random(0).sample(instances, min(count, len(instances)))


def play(world, instance, policy, turns, explore=False, seed=0):
    """The episode, and whether it was won."""
    episode = world.start(instance, explore)
    actions = islice(world.script(policy, episode, Random(seed)), turns)
    return episode, any(episode.step(action).won for action in actions)


def observations(episode):
    return [episode.opening, *(turn.observation for turn in episode.turns)]


def _unchecked_action(game, rng):
    """Well formed and about things that exist, but seldom possible just now."""
    thing, other = rng.choices(game.objects, k=2)
    place = rng.choice(list(game.locations))
    return rng.choice(
        [
            *(f"{verb} {place}" for verb in ("go to", "open", "close", "examine")),
            *(f"{verb} {thing} with {place}" for verb in ("clean", "heat", "cool")),
            *(f"take {thing} from {place}", f"move {thing} to {place}", f"put {thing} in/on {place}"),
            *(f"examine {thing}", f"use {thing}", f"slice {thing} with {other}"),
            *("help", "Look", "  look\n", "", f"go to  {place}"),
        ]
    )


def _appeal(game, action):
    """Favour appliances, knives and food, which the rare verbs need."""
    name = " ".join(action.removeprefix("go to").removeprefix("take").split()[:2])
    things = game.contents.get(name, {name})
    has_knife = any(game.kinds.get(thing) in KNIVES for thing in things)
    return 1 + 8 * (name in game.appliances) + 8 * has_knife + 4 * bool(game.traits["sliceable"] & things)


def biased_action(episode, rng):
    if rng.random() < 0.1:
        return _unchecked_action(episode.game, rng)
    by_verb = {}
    for action in episode.actions():
        by_verb.setdefault(action.split()[0], []).append(action)
    last = episode.turns[-1].action.partition(" ")[0] if episode.turns else ""
    done = {turn.action for turn in episode.turns}
    weights = VERB_WEIGHTS | {verb: 10 for verb in RARE_VERBS if not done.issuperset(by_verb.get(verb, ()))}
    if last in (*RARE_VERBS, "move", "put"):  # these change what `examine` and `look` say
        weights |= {"examine": 5, "look": 4}
    [verb] = rng.choices(list(by_verb), [weights.get(verb, 0.3) for verb in by_verb])
    return rng.choices(by_verb[verb], [_appeal(episode.game, action) for action in by_verb[verb]])[0]


def wander_and_win(world, episode, rng, before, after):
    """Wander, then win, then wander on, which can undo the win."""
    for _ in range(before):
        yield biased_action(episode, rng)
    yield from world.script("solver", episode, rng)
    for _ in range(after):
        yield biased_action(episode, rng)
