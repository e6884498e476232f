"""A digest of a ScienceWorld trajectory, room by room."""

import re

from explore_envs.memory import Refusals
from explore_envs.scienceworld.text import MENU, arrival, classify, doors, viewed_room
from explore_envs.world import Exchange

FINDINGS_SHOWN = 40
FINDING_LENGTH = 200
_FILLER = re.compile(
    r"\.? (?:On|In) the [\w ]+ is: nothing\.| \(containing nothing\)|, which is (?:turned off|off|deactivated)"
    r"| titled [^,\n]+ by [^,)\n]+|a substance called |\b[Aa]n? "
)
_NOT_FINDINGS = (MENU, "Possible ", "Task ", "There is no task", "The door is now", "You decide to wait")


class RoomMemory:
    def __init__(self, opening: str) -> None:
        self._start = self._room = viewed_room(opening)
        self._first_views: dict[str, str] = {}
        self._latest_views: dict[str, str] = {}
        self._findings: dict[str, str] = {}
        self._refusals = Refusals()
        self._asked = ""  # the action that an ambiguity menu is about
        self.observe(Exchange("look around", opening))

    def observe(self, turn: Exchange) -> None:
        action = self._asked if self._asked and turn.action.strip().isdigit() else turn.action
        action = " ".join(action.split())[:FINDING_LENGTH]
        self._asked = action if turn.observation.startswith(MENU) else ""
        self._refusals.note(action, refused := classify(turn) == "invalid")
        if refused:
            return
        if room := arrival(turn.observation):
            self._room = room
        elif room := viewed_room(turn.observation):
            self._latest_views[room] = _summarise(turn.observation)
            self._first_views.setdefault(room, self._latest_views[room])
        elif not turn.observation.startswith(_NOT_FINDINGS):
            key = f"({self._room}) {action}"
            self._findings.pop(key, None)
            result = turn.observation.replace("\n\t", " ", 1).replace("\n\t", ", ")
            self._findings[key] = " ".join(result.split())[:FINDING_LENGTH]

    def text(self, after_reset: bool = False) -> str:
        views = self._first_views if after_reset else self._latest_views
        lines = [f"You start in: {self._start}" if after_reset else f"You are in: {self._room}"]
        lines += (f"{room}: {view}" for room, view in views.items())
        if self._findings:
            lines.append("Worked before the world was reset:" if after_reset else "Done so far:")
            lines += (f"{key}: {result}" for key, result in list(self._findings.items())[-FINDINGS_SHOWN:])
        return "\n".join(lines + self._refusals.lines())


def _summarise(view: str) -> str:
    listing = re.sub(r"\. The [\w ]+ door is (\w+)\.", r" (\1)", view.partition("You also see:")[0])
    things = (_FILLER.sub("", line).strip(". \t") for line in listing.splitlines()[1:])
    shown = "; ".join(thing for thing in things if thing not in ("the agent", "air"))
    return f"{shown}. Doors to: {', '.join(doors(view))}."
