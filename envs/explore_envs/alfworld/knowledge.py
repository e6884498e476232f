"""What a player knows of a room from its text alone: the memory digest, and the explorer's and teacher's map."""

import re
from collections.abc import Iterable, Mapping

from explore_envs.alfworld.game import REFUSAL
from explore_envs.memory import Refusals
from explore_envs.world import Exchange

_NAME = re.compile(r"[a-z]+ \d+")
_VIEW = re.compile(r"(?:On the|The) (\w+ \d+)(?:, you see|( is open)\. In it, you see| is closed)(.*)")
_DEED = re.compile(r"You (pick up|move|put|clean|heat|cool|sliced|turn on|close) the (\w+ \d+)(?: \S+ the (\w+ \d+))?")
_VERB_OF_DEED = {"pick up": "take", "put": "move", "sliced": "slice", "turn on": "use"}
_MAX_ERROR_CHARS = 60


def destination(turn: Exchange) -> str | None:
    """The receptacle that a turn went to. Old games answer with a location's name, so read the description."""
    view = _VIEW.search(turn.observation) if turn.observation.lstrip().startswith("You arrive at ") else None
    return view[1] if view else None


def read_contents(digest: str) -> dict[str, list[str]]:
    """What a digest says lies in each place that was looked into."""
    contents: dict[str, list[str]] = {}
    for title, _, names in (line.partition(": ") for line in digest.splitlines()):
        if place := _NAME.match(title):
            contents[place[0]] = _NAME.findall(names)
        elif title == "Empty":
            contents |= {empty: [] for empty in _NAME.findall(names)}
    return contents


class Knowledge:
    def __init__(self, opening: str) -> None:
        self.places: list[str] = _NAME.findall(opening)
        self.contents: dict[str, list[str]] = {}  # of the receptacles whose inside has been seen
        self.closed: set[str] = set()
        self.at: str | None = None
        self.held: str | None = None
        self.worked: dict[str, str] = {}  # verb -> the first action that succeeded with it
        self._first_contents: dict[str, list[str]] = {}
        self._doors: set[str] = set()
        self._handled: set[str] = set()
        self._refusals = Refusals()

    def observe(self, turn: Exchange) -> None:
        action = " ".join(turn.action.split())[:_MAX_ERROR_CHARS]
        self._refusals.note(action, turn.observation.strip() == REFUSAL)
        if view := _VIEW.search(turn.observation):
            self.at = destination(turn) or self.at
            self._see(view[1], is_door=view[2] is not None, listing=view[3])
        elif deed := _DEED.search(turn.observation):
            self._note(_VERB_OF_DEED.get(deed[1], deed[1]), deed[2], deed[3], action)

    def visited(self, place: str) -> bool:
        return place in self.contents or place in self.closed

    def text(self, after_reset: bool = False) -> str:
        contents = self._first_contents if after_reset else self.contents
        closed = self._doors if after_reset else self.closed

        def label(place: str) -> str:
            return f"{place} (closed)" if place in closed else place

        sections: Mapping[str, Iterable[str]] = {
            **{label(place): things for place, things in contents.items()},
            "Empty": [place for place, things in contents.items() if not things],
            "Closed, not looked in": [place for place in self.places if place in closed and place not in contents],
            "Not visited": [place for place in self.places if not self.visited(place) and place not in contents],
            "You are at": [self.at] if self.at and not after_reset else [],
            "Holding": [self.held] if self.held and not after_reset else [],
            "Worked": list(self.worked.values()),
        }
        lines = [f"{title}: {', '.join(items)}" for title, items in sections.items() if items]
        return "\n".join(lines + self._refusals.lines(", "))

    def _see(self, place: str, is_door: bool, listing: str) -> None:
        if place not in self.places:
            self.places.append(place)
        is_closed = listing.startswith(".")
        if is_door or is_closed:
            self._doors.add(place)
        if is_closed:
            self.closed.add(place)
            return
        self.closed.discard(place)
        self.contents[place] = _NAME.findall(listing)
        first = self._first_contents.setdefault(place, [])
        first += [thing for thing in self.contents[place] if thing not in self._handled and thing not in first]

    def _note(self, verb: str, thing: str, place: str, action: str) -> None:
        if verb == "close":
            self.closed.add(thing)
            self._doors.add(thing)
            return
        self.worked.setdefault(verb, action)
        if verb == "take":
            self.held = thing
            if thing in self.contents.get(place, ()):
                self.contents[place].remove(thing)
            if thing not in self._handled and thing not in self._first_contents.setdefault(place, []):
                self._first_contents[place].append(thing)
            self._handled.add(thing)
        elif verb == "move":
            self.held = None
            if place in self.contents and thing not in self.contents[place]:
                self.contents[place].append(thing)
