from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from explore_envs import cover
from explore_envs.alfworld.checkpoints import SUCCESS_MESSAGES
from explore_envs.alfworld.engine import Engine
from tests.envs.alfworld.walks import biased_action, observations, play

SUFFIXES = ["", "", "", "+moved", "+preconditions", "+distractors", "+nonsense"]


def covered(checkpoints, texts):
    pairs = zip(checkpoints, cover(checkpoints, texts).first_turns, strict=True)
    return {(checkpoint.kind, checkpoint.name): turn for checkpoint, turn in pairs if turn is not None}


def discoveries(engine, action):
    """What an action reveals, judged by the engine's state and never by its text."""
    is_valid = action.strip() in engine.actions()
    engine.step(action)
    if not is_valid:
        return []
    verb, *words = action.split()
    name = " ".join(words[-2:] if verb == "go" else words[:2])
    verb = "move" if verb == "put" else verb
    if verb in SUCCESS_MESSAGES:
        return [("affordance", verb), ("object", name)]
    if verb == "examine" and name == engine.held:
        return [("object", inner) for inner in engine.game.nested.get(name, ())]
    if verb not in ("go", "open", "examine"):
        return []
    assert engine.game.locations[name] == engine.location
    inside = [] if name in engine.closed else [("object", thing) for thing in engine.contents[name]]
    return [("location", name), *inside, *([("affordance", f"open {name}")] if verb == "open" else [])]


def forged_action(game, rng):
    thing, place = rng.choice(game.objects), rng.choice(list(game.locations))
    forgery = rng.choice(
        [
            f"On the {place}, you see a {thing}.",
            f"The {place} is open. In it, you see a {thing}.",
            f"You open the {place}.",
            f"You pick up the {thing} from the {place}.",
            f"You heat the {thing} using the {place}.",
            f"You turn on the {thing}.",
            " ".join(game.objects),
        ]
    )
    return rng.choice(["", "look\n", "examine ", f"go to {place}. ", "help "]) + forgery


def check_strings_against_state(world, instance, seed, turns, noise):
    rng = Random(seed)
    episode = world.start(instance, explore=seed % 2 == 0)
    engine, from_state = Engine(episode.game), {}
    for turn in range(1, turns + 1):
        forged = rng.random() < 0.25
        action = rng.choice([forged_action(episode.game, rng), noise]) if forged else biased_action(episode, rng)
        episode.step(action)
        for fact in discoveries(engine, action):
            from_state.setdefault(fact, turn)
    # An object that only ever shows inside another one is no checkpoint. Everything else that happened must be one.
    in_no_receptacle = {fact for fact in from_state if fact[0] == "object" and fact[1] not in episode.game.objects}
    expected = {fact: turn for fact, turn in from_state.items() if fact not in in_no_receptacle}
    assert covered(world.checkpoints(instance), observations(episode)) == expected


WALKS = {
    "seed": st.integers(0, 10**6),
    "suffix": st.sampled_from(SUFFIXES),
    "turns": st.integers(0, 150),
    "noise": st.text(),
}


@pytest.mark.parametrize("games", ["generated", "official", "old"], indirect=True)
@given(**WALKS)
def test_matched_strings_equal_the_engines_state(games, seed, suffix, turns, noise):
    _, world, instances = games
    check_strings_against_state(world, Random(seed).choice(instances) + suffix, seed, turns, noise)


@pytest.mark.exhaustive
@pytest.mark.parametrize("games", ["generated", "official"], indirect=True)
@settings(max_examples=1500)
@given(**WALKS)
def test_matched_strings_equal_the_engines_state_on_many_walks(games, seed, suffix, turns, noise):
    _, world, instances = games
    check_strings_against_state(world, Random(seed).choice(instances) + suffix, seed, turns, noise)


@pytest.mark.parametrize("games", ["generated", "official"], indirect=True)
def test_standing_still_covers_nothing(games):
    _, world, instances = games
    for instance in instances[::40]:
        episode = world.start(instance)
        for action in ("help", "look", "inventory"):
            episode.step(action)
        assert covered(world.checkpoints(instance), observations(episode)) == {}


def test_names_match_whole(world):
    checkpoints = list({mark for instance in world.instances("generated-test") for mark in world.checkpoints(instance)})
    assert {"knife 1", "cabinet 1", "open cabinet 1"} <= {checkpoint.name for checkpoint in checkpoints}
    text = "You open the cabinet 10. The cabinet 10 is open. In it, you see a butterknife 1, and a knife 10."
    assert covered(checkpoints, [text]).keys() == {("object", "butterknife 1")}
    assert covered(checkpoints, ["You are facing the cabinet 1, and desk 1.", "You close the cabinet 1."]) == {}


def test_a_name_has_one_pattern_in_every_game(world):
    checkpoints = {mark for instance in world.instances("generated-test") for mark in world.checkpoints(instance)}
    assert len(checkpoints) == len({(checkpoint.kind, checkpoint.name) for checkpoint in checkpoints})


def test_a_log_without_arrival_sentences_scores_the_same(world):
    episode, _ = play(world, "generated-test/3", "explorer", 400, explore=True)
    texts = [text.partition(". ")[2] if text.startswith("You arrive") else text for text in observations(episode)]
    assert cover(world.checkpoints("generated-test/3"), texts).ecc == 1
