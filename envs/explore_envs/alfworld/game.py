"""One game as plain data: the room as it starts, its goal, and the wording it is played in."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal, get_args

TaskType = Literal["pick", "look", "clean", "heat", "cool", "pick-two"]
TASK_TYPES: tuple[TaskType, ...] = get_args(TaskType)

APPLIANCES = {"clean": "sinkbasin", "heat": "microwave", "cool": "fridge"}
KNIVES = ("knife", "butterknife")
LAMPS = ("desklamp", "floorlamp")
TRAITS = (
    *("openable", "pickupable", "cleanable", "heatable", "coolable", "sliceable", "toggleable"),
    *("isreceptacleobject", "iscool"),
)

TASK_PREFIX = "Your task is to: "
REFUSAL = "Nothing happens."
CACHED_NAMES = 16_384  # official names recur, but invented ones do not


def kind_of(name: str) -> str:
    """`cabinet` for `cabinet 10`."""
    return name.partition(" ")[0]


@lru_cache(maxsize=CACHED_NAMES)
def _listing_key(name: str) -> tuple[str, int]:
    kind, _, number = name.partition(" ")
    return kind, -int(number)


def in_listing_order(names: Iterable[str]) -> list[str]:
    """As ALFWorld lists things: by kind, highest number first."""
    return sorted(names, key=_listing_key)


@dataclass(frozen=True, slots=True)
class Dialect:
    """What differs between the releases of ALFWorld's domain and grammar."""

    old_wording: bool  # "put X in/on Y" and "You arrive at loc 7", as before alfworld 0.4
    help: str | None
    sinks_clean: bool = False  # whether a sink cleans, as its basin does

    def put(self, thing: str, receptacle: str) -> str:
        return f"put {thing} in/on {receptacle}" if self.old_wording else f"move {thing} to {receptacle}"

    def instructions(self) -> str:
        """Also the `help` of generated games, so it names no example: that would cover a checkpoint."""
        return (
            f"Actions: go to P, open P, close P, take O from P, {self.put('O', 'P')}, clean/heat/cool O with P, "
            "slice O with O, use O, examine P, look, inventory. P is a place, O an object, each with its number."
        )


@dataclass(frozen=True, slots=True)
class Goal:
    task_type: TaskType
    thing: str  # a kind of object
    target: str  # the kind of receptacle to put it in, or of lamp to look at it under
    sentence: str


@dataclass(frozen=True)
class Game:
    """Everything is called by the name that the player reads, such as `cabinet 10`."""

    dialect: Dialect
    goal: Goal
    start: str
    locations: Mapping[str, str]  # receptacle -> location, in listing order; receptacles can share one
    contents: Mapping[str, frozenset[str]]  # receptacle -> objects; an object can be in two
    nearby: Mapping[str, frozenset[str]]  # location -> objects, which need not agree with `contents`
    nested: Mapping[str, frozenset[str]]  # object -> the objects inside it
    kinds: Mapping[str, str]  # object or receptacle -> kind
    traits: Mapping[str, frozenset[str]]  # one of TRAITS -> the names that have it
    fits: frozenset[tuple[str, str]]  # (kind of receptacle, kind of object it accepts)
    needs_open: bool = False  # whether appliances and lamps work only when their receptacle is open

    @cached_property
    def receptacles_at(self) -> Mapping[str, list[str]]:
        grouped: dict[str, list[str]] = {self.start: []}
        for receptacle, location in self.locations.items():
            grouped.setdefault(location, []).append(receptacle)
        return grouped

    @cached_property
    def appliances(self) -> Mapping[str, str]:
        """Receptacle -> the verb that it performs."""
        verbs = {kind: verb for verb, kind in APPLIANCES.items()}
        if self.dialect.sinks_clean:
            verbs["sink"] = "clean"
        return {name: verbs[self.kinds[name]] for name in self.locations if self.kinds[name] in verbs}

    @cached_property
    def objects(self) -> list[str]:
        """The objects that start in some receptacle. The others are out of reach."""
        return in_listing_order(frozenset().union(*self.contents.values()))

    def of_kind(self, kind: str, names: Iterable[str]) -> list[str]:
        return [name for name in names if self.kinds.get(name) == kind]

    def accepts(self, receptacle: str, thing: str) -> bool:
        return (self.kinds[receptacle], self.kinds.get(thing)) in self.fits
