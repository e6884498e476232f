"""An instance's checkpoints, read from the simulator's object tree as it stands before the first turn."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import Any

from explore_envs.coverage import Checkpoint
from explore_envs.scienceworld.jvm import JavaObject
from explore_envs.scienceworld.simulator import Simulator
from explore_envs.scienceworld.tasks import Setup
from explore_envs.scienceworld.text import AGENT_LINE, ARRIVAL, ROOM_VIEW

Node = dict[str, Any]  # an object in the simulator's JSON tree

# Objects count only in descriptions: not in refusals, menus, the `objects` list, books or the task.
DESCRIPTION = rf"{ROOM_VIEW}|\A(?:Inside the |In your inventory|[Aa]n? )"
# A description lists phrases such as "a red apple" between these, so "an orange" is not in "an orange juice".
BEFORE_PHRASE = r"(?:\t|: |, |containing )"
DETAILS = r" \((?:containing|that|on fire)| in the \w+ stage| with | titled |its terminal"
AFTER_PHRASE = rf"(?=[,.)\n]|\Z|{DETAILS})"
TOOL_SUCCESS = {
    "axe": r"\AYou (?:chop down|hit) the ",
    "lighter": r"\AThe lighter heats up the ",
    "shovel": r"\AYou dig a hole ",
    "thermometer": r"\Athe thermometer measures a temperature ",
}
ARTICLE = re.compile(r"\A(?:a substance called|a adult|[Aa]n?|the) ")
IGNORED = re.compile(r"sewer|agent|inventory|anode|cathode|terminal \d")


def extract(simulator: Simulator, setup: Setup) -> list[Checkpoint]:
    game = simulator.load(setup)
    simulator.release(game)  # it lasts until the end of these calls
    universe = game.interface.universe()
    places = json.loads(universe.toJSON())["contents"].values()
    rooms = [place for place in places if not IGNORED.fullmatch(place["name"])]
    room_names = sorted(room["name"] for room in rooms)
    nodes = {int(node["uuid"]): node for room in rooms for node in _contents(room)}

    phrases: defaultdict[str, set[str]] = defaultdict(set)
    objects = simulator.jvm.singleton("scienceworld.input.InputParser").collectObjects(universe, False).iterator()
    while objects.hasNext():
        thing = objects.next()
        if node := nodes.get(thing.uuid()):
            forms = _life_phrases(thing) if node["propLife"] else [_phrase(thing)]
            phrases[ARTICLE.sub("", forms[0])].update(forms)

    affordances = dict(affordance for node in nodes.values() for affordance in _affordances(node))
    door_verb = "close" if "(that is open)" in game.interface.freeActionLook() else "open"
    affordances.update([_toggle(door_verb, "door")])

    peek = rf"(?:{ROOM_VIEW}|\AInside the (?:{'|'.join(room_names)}) is:)(?![\s\S]*{AGENT_LINE})"
    return [
        *(_location(room, peek) for room in room_names),
        *(_object(name, forms, peek) for name, forms in sorted(phrases.items())),
        *(Checkpoint("affordance", name, (pattern,)) for name, pattern in sorted(affordances.items())),
    ]


def _location(room: str, peek: str) -> Checkpoint:
    patterns = (rf"{ARRIVAL}{room}\.", rf"{ROOM_VIEW}{room}\.", rf"\AInside the {room} is:")
    return Checkpoint("location", room, patterns, unless=(peek,))


def _object(name: str, phrases: set[str], peek: str) -> Checkpoint:
    phrase = f"(?:{'|'.join(map(re.escape, sorted(phrases)))}){AFTER_PHRASE}"
    return Checkpoint("object", name, (BEFORE_PHRASE + phrase, rf"\A{phrase}"), (DESCRIPTION,), (peek,))


def _contents(container: Node) -> Iterator[Node]:
    for node in container["contents"].values():
        if not IGNORED.fullmatch(node["name"]):
            yield node
        yield from _contents(node)


def _phrase(thing: JavaObject) -> str:
    """How descriptions print a thing: "a red apple", "soil", "A book (Beowulf)"."""
    description = " ".join(thing.getDescription(0).split())
    return re.split(rf"[,.]|{DETAILS}", description, maxsplit=1)[0]


def _life_phrases(thing: JavaObject) -> list[str]:
    """A living thing ages while the agent explores, so it counts at any stage of life, and dead. Adult first."""
    cycle, life = thing.lifecycle().get(), thing.propLife().get()
    phrases: list[str] = []
    for stage, dead in product(range(cycle.stages().size()), (True, False)):
        getattr(cycle, "curStage_$eq")(stage)
        getattr(life, "isDead_$eq")(dead)
        phrases.insert(0 if cycle.getCurStageName() == "adult" else len(phrases), _phrase(thing))
    return phrases


def _affordances(node: Node) -> Iterator[tuple[str, str]]:
    """What can be done with a thing as it is found, and the message that says it was."""
    name, container, device, food = (node[key] for key in ("name", "propContainer", "propDevice", "propEdibility"))
    if container and container["isClosable"]:
        yield _toggle("close" if container["isOpen"] else "open", name)
    if device and device["isActivable"] and not device["isBroken"]:
        yield _toggle("deactivate" if device["isActivated"] else "activate", name)
    if device and device["isUsable"]:
        yield f"use {name}", TOOL_SUCCESS[name]
    # Poison's message names nothing, and a plant stops being edible as it grows.
    if food and food["isEdible"] and not food["isPoisonous"] and not node["propLife"]:
        yield f"eat {name}", rf"\AThe {re.escape(name)} was delicious\."


def _toggle(verb: str, name: str) -> tuple[str, str]:
    state = "open" if verb == "open" else f"{verb}d"
    return f"{verb} {name}", rf"\AThe {re.escape(name)} is now {state}\."
