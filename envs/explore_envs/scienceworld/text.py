"""What ScienceWorld's messages mean: which refuse, which inform, which show the agent somewhere."""

import re

from explore_envs.world import Exchange, TurnKind

SWALLOWED = (
    "Unknown action.  Type 'help' for a list of actions, and 'objects' for a list of possible object referents. "
)
BROKEN = "That action broke the simulation, and the episode is over."
OVER = "The episode is over."
NO_TASK = "There is no task. Explore."
MENU = "Ambiguous request"

ARRIVAL = r"\AYou (?:move|move through the door|teleport) to the "
ROOM_VIEW = r"\AThis (?:room|outside location) is called the "
AGENT_LINE = r"\tthe agent\b"  # all that tells being in a room from looking at it through its door

_REFUSAL = re.compile(
    r"No known action|Unknown action|It'?s not clear|I'm not sure|You can't|You must|Something can't|Connections must"
    r"|That (?:can't|is already|object|thing doesn't|action broke)|The episode is over|ERROR|<ERROR"
    r"|(?:The |[a-z])[^.\n]*? (?:is not|isn't|is already|is locked|is empty, so|can't be|appears broken|aren't able"
    r"|does not contain|doesn't appear)"
)
_INFORMATION = re.compile(
    rf"{ROOM_VIEW}|Inside the |There is no|In your inventory|Possible |Task [dD]escription:|The \w+ reads:"
    rf"|The paper does|{MENU}|the thermometer measures"
)


def classify(turn: Exchange) -> TurnKind:
    if _REFUSAL.match(turn.observation):
        return "invalid"
    looked = turn.action.strip().lower().startswith(("look", "examine"))
    return "information" if looked or _INFORMATION.match(turn.observation) else "other"


def arrival(observation: str) -> str | None:
    found = re.match(rf"{ARRIVAL}([^.]+)", observation)
    return found[1] if found else None


def viewed_room(observation: str) -> str | None:
    """The room that this text describes, whether or not the agent is in it."""
    found = re.match(rf"{ROOM_VIEW}([^.]+)", observation)
    return found[1] if found else None


def doors(view: str) -> dict[str, bool]:
    """For each room next to the one described, whether the door to it is open."""
    return {room: state == "open" for room, state in re.findall(r"\tA door to the (.+) \(that is (\w+)\)", view)}
