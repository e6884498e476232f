"""ALFWorld's rules in plain Python, with the stock engine's texts and quirks."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from explore_envs.alfworld.game import KNIVES, REFUSAL, TASK_PREFIX, Game, in_listing_order

_Effect = tuple[Callable[..., str], *tuple[str, ...]]  # a method that applies an action, then its arguments


def _join(items: Sequence[str]) -> str:
    if len(items) < 2:
        return items[0] if items else "nothing"
    return f"{', '.join(items[:-1])}, and {items[-1]}"


def _listing(names: Iterable[str]) -> str:
    return _join(["a " + name for name in in_listing_order(names)])


class Engine:
    """The changing state of one game."""

    def __init__(self, game: Game) -> None:
        self.game = game
        self.location = game.start
        self.held: str | None = None
        self.contents = dict(game.contents)
        self.closed = set(game.traits["openable"])
        self.treated: dict[str, set[str]] = {"clean": set(), "heat": set(), "cool": set(game.traits["iscool"])}
        self.lit: set[str] = set()
        self._sliced: set[str] = set()
        self._nearby = defaultdict(frozenset, game.nearby)
        self._taken_from: set[tuple[str, str]] = set()

    def opening(self) -> str:
        view = self._look() if self._here() else self._overview(self.game.locations)
        return f"-= Welcome to TextWorld, ALFRED! =-\n\n{view}\n\n{TASK_PREFIX}{self.game.goal.sentence}"

    def actions(self) -> list[str]:
        here = self.location
        trips = ["go to " + receptacle for receptacle, there in self.game.locations.items() if there != here]
        return sorted([*trips, *self._effects_here()])

    def step(self, action: str) -> str:
        action = action.strip()
        if action.startswith("go to "):
            return self._go(action.removeprefix("go to "))
        effect = self._effects_here().get(action)
        return effect[0](*effect[1:]) if effect else REFUSAL

    def won(self) -> bool:
        game, goal = self.game, self.game.goal
        if goal.task_type == "look":
            if self.held is None or game.kinds.get(self.held) != goal.thing:
                return False
            return any(game.of_kind(goal.target, self.lit & self.contents[place]) for place in self._here())
        needed = 2 if goal.task_type == "pick-two" else 1
        return any(len(self.delivered(target)) >= needed for target in game.of_kind(goal.target, game.locations))

    def delivered(self, receptacle: str) -> list[str]:
        """The objects in a receptacle that are of the goal's kind and in the state it asks for."""
        goal = self.game.goal
        things = self.contents[receptacle]
        if goal.task_type in self.treated:
            things = things & self.treated[goal.task_type] & self.game.traits[goal.task_type + "able"]
        return self.game.of_kind(goal.thing, things)

    def _here(self) -> list[str]:
        return self.game.receptacles_at[self.location]

    def _effects_here(self) -> dict[str, _Effect]:
        """Every valid action but `go to`: the one place where preconditions are written."""
        game, held, traits = self.game, self.held, self.game.traits
        effects: dict[str, _Effect] = {"look": (self._look,), "inventory": (self._inventory,)}
        if game.dialect.help is not None:
            effects["help"] = (str, game.dialect.help)
        for place in self._here():
            is_open = place not in self.closed
            effects["examine " + place] = (self._describe, place)
            if not is_open:
                effects["open " + place] = (self._open, place)
            elif place in traits["openable"]:
                effects["close " + place] = (self._close, place)
            if is_open and held is None:
                for thing in self.contents[place] & traits["pickupable"]:
                    effects[f"take {thing} from {place}"] = (self._take, thing, place)
            if is_open and held and game.accepts(place, held):
                effects[game.dialect.put(held, place)] = (self._put, held, place)
            if is_open or not game.needs_open:
                for lamp in self.contents[place] & traits["toggleable"]:
                    effects["use " + lamp] = (self._use, lamp)
                if held and (verb := game.appliances.get(place)) and held in traits[verb + "able"]:
                    effects[f"{verb} {held} with {place}"] = (self._treat, verb, held, place)
        if held:
            effects["examine " + held] = (self._examine, held)
            if game.kinds.get(held) in KNIVES:
                for thing in self._nearby[self.location] & traits["sliceable"]:
                    effects[f"slice {thing} with {held}"] = (self._slice, thing, held)
        return effects

    def _go(self, place: str) -> str:
        location = self.game.locations.get(place, self.location)
        if location == self.location:
            return REFUSAL
        self.location = location
        return f"You arrive at {location if self.game.dialect.old_wording else place}. {self._describe(place)}"

    def _open(self, place: str) -> str:
        self.closed.remove(place)
        return f"You open the {place}. {self._describe(place)}"

    def _close(self, place: str) -> str:
        self.closed.add(place)
        return f"You close the {place}."

    def _take(self, thing: str, place: str) -> str:
        self.held = thing
        self.contents[place] -= {thing}
        self._nearby[self.location] -= {thing}
        self._taken_from.add((thing, place))
        return f"You pick up the {thing} from the {place}."

    def _put(self, thing: str, place: str) -> str:
        self.held = None
        self.contents[place] |= {thing}
        self._nearby[self.location] |= {thing}
        self._taken_from.discard((thing, place))
        if self.game.dialect.old_wording:
            return f"You put the {thing} in/on the {place}."
        return f"You move the {thing} to the {place}."

    def _treat(self, verb: str, thing: str, place: str) -> str:
        self.treated[verb].add(thing)
        if verb != "clean":
            self.treated["cool" if verb == "heat" else "heat"].discard(thing)
        return f"You {verb} the {thing} using the {place}."

    def _use(self, lamp: str) -> str:
        self.lit.add(lamp)
        return f"You turn on the {lamp}."

    def _slice(self, thing: str, knife: str) -> str:
        self._sliced.add(thing)
        return f"You sliced the {thing} with the {knife}."

    def _inventory(self) -> str:
        return f"You are carrying: a {self.held}." if self.held else "You are not carrying anything."

    def _describe(self, place: str) -> str:
        if place in self.closed:
            return f"The {place} is closed."
        if place in self.game.traits["openable"]:
            return f"The {place} is open. In it, you see {_listing(self.contents[place])}."
        return f"On the {place}, you see {_listing(self.contents[place])}."

    def _overview(self, places: Iterable[str]) -> str:
        return f"You are in the middle of a room. Looking quickly around you, you see {_listing(places)}."

    def _look(self) -> str:
        here = self._here()
        if not here:
            return self._overview([])
        # Stock knows that an object is *not* in a receptacle only once it was taken from there, and lists it for each.
        nearby = self._nearby[self.location]
        beside = [thing for thing, place in self._taken_from if thing in nearby and place in here]
        return f"You are facing the {_join(here)}. Next to it, you see {_listing(beside)}."

    def _examine(self, thing: str) -> str:
        if thing in self.game.traits["isreceptacleobject"]:
            return f"This is a normal {thing}. In it, you see {_listing(self.game.nested.get(thing, ()))}."
        words = (("heat", "hot"), ("cool", "cool"), ("clean", "clean"))
        state = " and ".join(word for verb, word in words if thing in self.treated[verb])
        if thing in self._sliced:
            state = f"{state} sliced".lstrip()
        if state:
            return f"This is a {'cold' if state == 'cool' else state} {thing}."
        return f"This {thing} is on." if thing in self.lit else f"There's nothing special about {thing}."
