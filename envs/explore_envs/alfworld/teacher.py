"""The policy that a warm start imitates. Like a model, it has only the text: no valid actions, no hidden state."""

import re
from collections.abc import Generator, Mapping, Sequence
from random import Random

from explore_envs.alfworld.episode import AlfEpisode
from explore_envs.alfworld.game import APPLIANCES, KNIVES, LAMPS, REFUSAL, TASK_PREFIX, kind_of
from explore_envs.alfworld.household import BELONGS, KINDS_WITH_TRAIT, LAMP_STANDS
from explore_envs.alfworld.player import Player
from explore_envs.world import Script

_LOOK_TASK = re.compile(r"(?:look at|examine the) (\w+) (?:under|with) the (\w+)\.")
_PUT_TASK = re.compile(r"(\w+) (?:a|some|(two)) (?:(clean|hot|cool) )?(\w+) (?:and put \w+ )?[io]n (\w+)\.")


class Teacher(Player):
    def __init__(self, episode: AlfEpisode, rng: Random, noted: Mapping[str, Sequence[str]] | None = None) -> None:
        super().__init__(episode)
        self._noted = noted or {}
        self._task = episode.opening.partition(TASK_PREFIX)[2]
        self._put = episode.game.dialect.put  # the form that the instructions give
        self._rng = rng
        self._route = rng.sample(self.known.places, len(self.known.places))
        self._in_reach: set[str] = set()

    def play(self) -> Script:
        if task := _LOOK_TASK.match(self._task):
            return self._look_under_lamp(task[1], task[2])
        if task := _PUT_TASK.match(self._task):
            verb = "heat" if task[3] == "hot" else task[3] or task[1]
            return self._deliver(task[4], task[5], verb, count=2 if task[2] else 1)
        return self._explore()

    def _refused(self) -> bool:
        return self.turns[-1].observation == REFUSAL

    def _go(self, place: str) -> Script:
        if place not in self._in_reach:
            yield from self.do("go to " + place)
            # A refusal means that the place shares the location where the player already stands.
            self._in_reach = {place, *self._in_reach} if self._refused() else {place}

    def _reach_into(self, place: str) -> Script:
        yield from self._go(place)
        if not self.known.visited(place):
            yield from self.do("examine " + place)
        if place in self.known.closed:
            yield from self.do("open " + place)

    def _find(self, kind: str, ignore: str | None = None) -> Generator[str, None, tuple[str, str] | None]:
        """Search, noted and likely places first, until an object of this kind has been seen outside `ignore`."""

        def rank(place: str) -> tuple[bool, bool, bool]:
            return kind not in map(kind_of, self._noted.get(place, ())), place in self._noted, is_unlikely(place)

        def is_unlikely(place: str) -> bool:
            return kind_of(place) not in LAMP_STANDS if kind in LAMPS else kind not in BELONGS.get(kind_of(place), ())

        unsearched = (place for place in sorted(self._route, key=rank) if place not in self.known.contents)
        while not (seen := [sighting for sighting in self.sightings([kind]) if sighting[1] != ignore]):
            if (place := next(unsearched, None)) is None:
                return None
            yield from self._reach_into(place)
        return seen[0]

    def _take(self, thing: str, place: str) -> Script:
        yield from self._reach_into(place)
        yield from self.do(f"take {thing} from {place}")

    def _treat(self, verb: str, thing: str) -> Script:
        appliance = self._rng.choice(self.places_of_kind(APPLIANCES[verb]))
        yield from self._go(appliance)
        yield from self.do(f"{verb} {thing} with {appliance}")
        if self._refused():
            yield from self._reach_into(appliance)
            yield from self.do(f"{verb} {thing} with {appliance}")

    def _place(self, thing: str, place: str) -> Script:
        yield from self._reach_into(place)
        yield from self.do(self._put(thing, place))

    def _look_under_lamp(self, kind: str, lamp_kind: str) -> Script:
        if found := (yield from self._find(kind)):
            yield from self._take(*found)
        if lamp := (yield from self._find(lamp_kind)):
            yield from self._go(lamp[1])
            yield from self.do("use " + lamp[0])

    def _deliver(self, kind: str, target_kind: str, verb: str, count: int) -> Script:
        if not (targets := self.places_of_kind(target_kind)):
            return
        target = self._rng.choice(targets)
        delivered: set[str] = set()
        while len(delivered) < count and (found := (yield from self._find(kind, target if count > 1 else None))):
            thing, source = found
            if thing in delivered:  # an object can be listed in two receptacles
                self.known.contents[source].remove(thing)
                continue
            yield from self._take(thing, source)
            if verb in APPLIANCES:
                yield from self._treat(verb, thing)
            yield from self._place(thing, target)
            delivered.add(thing)

    def _explore(self) -> Script:
        for place in self._route:
            yield from self._reach_into(place)
            for lamp, stand in self.sightings(LAMPS):
                if stand == place and "use" not in self.known.worked:
                    yield from self.do("use " + lamp)
        for verb, appliance in APPLIANCES.items():
            if verb not in self.known.worked and self.places_of_kind(appliance):
                yield from self._handle(KINDS_WITH_TRAIT[verb + "able"])
        if self.sightings(KINDS_WITH_TRAIT["sliceable"]):
            yield from self._handle(KNIVES)
        if "move" not in self.known.worked:
            yield from self._handle([kind for kinds in BELONGS.values() for kind in kinds])

    def _handle(self, kinds: Sequence[str]) -> Script:
        """Take an object of one of these kinds, try every new verb that suits it, and put it back."""
        at_home = [pair for pair in self.sightings(kinds) if kind_of(pair[0]) in BELONGS.get(kind_of(pair[1]), ())]
        if not at_home or self.known.held:
            return
        thing, source = self._rng.choice(at_home)
        yield from self._take(thing, source)
        for verb, appliance in APPLIANCES.items():
            suits = kind_of(thing) in KINDS_WITH_TRAIT[verb + "able"]
            if suits and verb not in self.known.worked and self.places_of_kind(appliance):
                yield from self._treat(verb, thing)
        foods = self.sightings(KINDS_WITH_TRAIT["sliceable"])
        if foods and kind_of(thing) in KNIVES and "slice" not in self.known.worked:
            food, place = self._rng.choice(foods)
            yield from self._go(place)
            yield from self.do(f"slice {food} with {thing}")
        yield from self._place(thing, source)
