"""Reads a `game.tw-pddl` file into a `Game`."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from explore_envs.alfworld.dialects import recognise
from explore_envs.alfworld.game import TASK_PREFIX, TRAITS, Dialect, Game, Goal, TaskType, in_listing_order
from explore_envs.errors import InputError

MAX_GAME_BYTES = 5_000_000

_FACT = re.compile(r"\((\w+)\s+([\w-]+)\s*([\w-]*)\s*\)")
_TASK = re.compile(TASK_PREFIX + r'([^"]*)')
_RELATIONS = {
    *("atlocation", "receptacleatlocation", "objectatlocation", "inreceptacle", "inreceptacleobject"),
    *("objecttype", "receptacletype", "cancontain"),
}


def _placed(conditions: str) -> str:
    return f"(:goal (and (exists (?r - receptacle) (exists (?o - object) (and {conditions})))))"


def _treated(trait: str, state: str) -> str:
    kinds = "(objecttype ?o {thing}type) (receptacletype ?r {target}type)"
    return _placed(f"({trait} ?o) {kinds} ({state} ?o) (inreceptacle ?o ?r)")


GOALS: dict[TaskType, str] = {
    "pick": _placed("(inreceptacle ?o ?r) (objecttype ?o {thing}type) (receptacletype ?r {target}type)"),
    "clean": _treated("cleanable", "isclean"),
    "heat": _treated("heatable", "ishot"),
    "cool": _treated("coolable", "iscool"),
    "look": """(:goal (and
        (exists (?ot - object ?r - receptacle ?a - agent ?l - location) (and
            (objecttype ?ot {target}type) (toggleable ?ot) (istoggled ?ot)
            (receptacleatlocation ?r ?l) (atlocation ?a ?l) (inreceptacle ?ot ?r)))
        (exists (?o - object ?a - agent) (and (objecttype ?o {thing}type) (holds ?a ?o)))))""",
    "pick-two": """(:goal (and (exists (?r - receptacle) (exists (?o1 - object) (and
        (objecttype ?o1 {thing}type) (receptacletype ?r {target}type) (inreceptacle ?o1 ?r)
        (exists (?o2 - object) (and (not (= ?o1 ?o2))
            (objecttype ?o2 {thing}type) (receptacletype ?r {target}type) (inreceptacle ?o2 ?r))))))))""",
}


def read_game(path: Path) -> Game:
    try:
        if path.stat().st_size > MAX_GAME_BYTES:
            raise InputError(f"it is larger than {MAX_GAME_BYTES:,} bytes")
        data = json.loads(path.read_bytes())
        if not data.get("solvable", True):
            raise InputError("it is marked unsolvable")
        task = _TASK.search(data["grammar"])
        if task is None:
            raise InputError("it has no task sentence")
        dialect = recognise(data["pddl_domain"], data["grammar"].replace(task[0], ""))
        return parse_problem(data["pddl_problem"], task[1], dialect)
    except (InputError, OSError) as error:
        raise InputError(f"Cannot play {path}: {error}.") from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"Cannot play {path}: it is not a well-formed game file ({error!r}).") from error


def parse_problem(problem: str, sentence: str, dialect: Dialect) -> Game:
    text = re.sub(r";.*", "", problem.lower())
    goal_at = text.index("(:goal")
    facts: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
    for predicate, first, second in _FACT.findall(text, text.index("(:init"), goal_at):
        facts[predicate].append((first, second))
    if strange := facts.keys() - _RELATIONS - set(TRAITS):
        raise InputError(f"it starts with facts that no ALFWorld game has: {', '.join(sorted(strange))}")

    names = _name_entities({entity for pairs in facts.values() for pair in pairs for entity in pair})

    def members(predicate: str) -> dict[str, frozenset[str]]:
        grouped = defaultdict(list)
        for member, group in facts[predicate]:
            grouped[names[group]].append(names[member])
        return {group: frozenset(found) for group, found in grouped.items()}

    locations = {names[receptacle]: names[location] for receptacle, location in facts["receptacleatlocation"]}
    receptacles = in_listing_order(locations)
    contents = members("inreceptacle")
    kinds = {names[name]: kind.removesuffix("type") for name, kind in facts["objecttype"] + facts["receptacletype"]}
    return Game(
        dialect=dialect,
        goal=_parse_goal(text[goal_at:], sentence),
        start=names[facts["atlocation"][0][1]],
        locations={receptacle: locations[receptacle] for receptacle in receptacles},
        contents={receptacle: contents.get(receptacle, frozenset()) for receptacle in receptacles},
        nearby=members("objectatlocation"),
        nested=members("inreceptacleobject"),
        kinds=kinds,
        traits={trait: frozenset(names[name] for name, _ in facts[trait]) for trait in TRAITS},
        fits=frozenset((outer[:-4], inner[:-4]) for outer, inner in facts["cancontain"]),
    )


def _name_entities(ids: Iterable[str]) -> dict[str, str]:
    """Number each kind downwards in the order of its ids. Types and the agent have no `_bar_` and get no name."""
    counts: Counter[str] = Counter()
    names = {}
    for entity in sorted(ids, reverse=True):
        kind, bar, _ = entity.partition("_bar_")
        if bar:
            if "basin" in entity:
                kind += "basin"
            counts[kind] += 1
            names[entity] = f"{kind} {counts[kind]}"
    return names


def _parse_goal(text: str, sentence: str) -> Goal:
    def squeezed(goal: str) -> str:
        return "".join(goal.split()).rstrip(")")

    thing = re.search(r"\(objecttype\s+\?o1?\s+(\w+)type", text)
    target = re.search(r"type\s+\?(?:r|ot)\s+(\w+)type", text)
    if thing and target:
        for task_type, form in GOALS.items():
            if squeezed(form.format(thing=thing[1], target=target[1])) == squeezed(text):
                return Goal(task_type, thing[1], target[1], sentence)
    raise InputError("its goal is none of ALFWorld's six task types")
