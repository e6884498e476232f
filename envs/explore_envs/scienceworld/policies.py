"""ScienceWorld's reference policies."""

import re
from collections import deque
from collections.abc import Collection

from explore_envs.scienceworld.episode import ScienceWorldEpisode
from explore_envs.scienceworld.text import MENU, doors, viewed_room
from explore_envs.world import Episode, Script

# What each tool works on. Only the shovel has to be carried to its target.
TOOL_TARGETS = {"thermometer": "air", "lighter": "air", "shovel": "ground", "axe": "axe"}
BEE_WAITS = 20
NOT_WORTH_TRYING = re.compile("door|drain|seed|plant|organism|living thing")
JAR_ALIAS = re.compile(r"(?:ceramic )?cup(?: containing .+?(?= to |$))?")  # the oracle's, and never printed
# The words of the action language, as opposed to names of things. The last line holds its words for whole kinds.
GRAMMAR = (
    "activate and around at close connect containing deactivate disconnect drop dunk eat examine flush focus go in "
    "into inventory look mix move on open pick pour put read teleport terminal to up use wait wait1 "
    "component living organism plant thing"
)


class Explorer:
    """Sees every room first, as that pays most, then goes round again and tries what each room offers."""

    def __init__(self, episode: Episode) -> None:
        self._episode = episode
        self._room = viewed_room(episode.observation) or ""
        self._doors = {self._room: doors(episode.observation)}
        self._shown = {self._room: words(episode.observation)}
        self._opened_a_door = False
        self._saw_a_bee = False
        self._unused_tools = dict(TOOL_TARGETS)

    def script(self) -> Script:
        for action in self._plan():
            yield action
            self._saw_a_bee |= "adult bee" in self._episode.observation

    def _plan(self) -> Script:
        while unseen := {room for exits in self._doors.values() for room in exits} - self._doors.keys():
            yield from self._go_to_nearest(unseen)
            yield "look around"
            self._doors[self._room] = doors(self._episode.observation)
            self._shown[self._room] = words(self._episode.observation)
        if not self._opened_a_door:  # they all stood open
            neighbour = next(iter(self._doors[self._room]))
            yield from (f"close door to {neighbour}", f"open door to {neighbour}")
        untried = set(self._doors)
        while untried:
            yield from self._go_to_nearest(untried)
            untried.remove(self._room)
            yield from self._try_room()
        if "shovel" in self._unused_tools:
            yield from self._go_to_nearest({"outside"})
            yield "use shovel on ground"
        for _ in range(BEE_WAITS):  # once their hive is open, bees can all be out of sight inside flowers
            if not self._saw_a_bee:
                yield from self._go_to_nearest({"greenhouse"})
                yield from ("wait1", "look around")

    def _go_to_nearest(self, rooms: Collection[str]) -> Script:
        routes: dict[str, list[str]] = {self._room: []}
        queue = deque(routes)
        while (room := queue.popleft()) not in rooms:
            for neighbour in self._doors[room]:
                if neighbour not in routes:
                    routes[neighbour] = [*routes[room], neighbour]
                    queue.append(neighbour)
        for following in routes[room]:
            if not self._doors[self._room][following]:
                yield f"open door to {following}"
                self._opened_a_door = True
                self._doors[self._room][following] = True
                if following in self._doors:
                    self._doors[following][self._room] = True
            yield f"go to {following}"
            self._room = following

    def _try_room(self) -> Script:
        valid = dict.fromkeys(self._episode.actions())  # includes what closed containers hold

        def starting(*verbs: str) -> list[str]:
            return [action for action in valid if action.startswith(verbs) and not NOT_WORTH_TRYING.search(action)]

        closed, shown = starting("open "), self._shown[self._room]
        while closed:
            # What is in sight goes first, as a drawer inside a closed cupboard is out of reach.
            action = min(closed, key=lambda action: (bool(unshown(action, shown)), len(action)))
            closed.remove(action)
            yield from self._do(action)
            yield from self._do(action.replace("open", "look in", 1))
            shown |= words(self._episode.observation)
        inner_first = sorted(starting("close "), key=lambda action: "drawer" not in action)
        for action in starting("eat ") + starting("activate ", "deactivate ") + inner_first:
            yield from self._do(action)
        for tool, target in list(self._unused_tools.items()):
            if f"pick up {tool}" not in valid:
                continue
            if target == "ground" and self._room != "outside":
                yield f"pick up {tool}"
            else:
                del self._unused_tools[tool]
                yield from self._do(f"use {tool} on {target}")

    def _do(self, action: str) -> Script:
        yield action
        if self._episode.observation.startswith(MENU):
            yield "0"


def solver(episode: ScienceWorldEpisode) -> Script:
    """The gold path that the simulator's own oracle writes."""
    yield from episode.gold_path()


def teacher(episode: ScienceWorldEpisode) -> Script:
    """The gold path, with a look before any action that names something not yet shown. Looking takes no time."""
    shown = words(episode.observation)
    for action in episode.gold_path():
        if unshown(action, shown) & {"ceramic", "cup"} and "jar" in shown:
            action = JAR_ALIAS.sub("seed jar", action)
        wired = re.findall(r"(?:^connect|\bto) ((?:(?! to ).)+) (?:anode|cathode)", action)
        for look in ("look around", "inventory", *(f"look at {part}" for part in wired)):
            if unshown(action, shown) and not episode.observation.startswith(MENU):
                yield look
                shown |= words(episode.observation)
        yield action
        shown |= words(episode.observation)


def words(text: str) -> set[str]:
    return set(re.findall(r"[a-z]\w*", text.lower()))


def unshown(action: str, shown: set[str]) -> set[str]:
    return words(action) - words(GRAMMAR) - shown
