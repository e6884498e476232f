"""Everything the world says, how to read it back, and the checkpoints that match it.

Each fact has a line of its own, names are quoted as JSON strings, and the agent's words are never repeated. So
neither a name nor an action can pass for a fact.
"""

import json
import re
from collections.abc import Iterable

from explore_envs.coverage import Checkpoint, CheckpointKind
from explore_envs.gridworld.grid import MOVES, Cell, Grid, Needs, Node
from explore_envs.gridworld.walker import NodeState, Sight

RULES = (
    "You are on a grid that you discover by walking. The actions are up (y + 1), down (y - 1), left (x - 1) and "
    "right (x + 1). Some cells hold a node. Standing on one shows the nodes it needs and those it leads to, but not "
    "where they are. A node activates when you stand on it while the nodes it needs are active."
)
STRATEGIES = {
    "base": "",
    "explore": "Favour exploring: head for cells you have not visited.",
    "exploit": "Favour exploiting: when a node you have found can be activated, take the shortest way to it.",
    "balance": "Balance visiting new cells with going back to nodes you can activate, so as to take the fewest moves.",
}
REFUSAL = "You cannot do that."
WON = "You have reached the goal."
OUT_OF_TURNS = "You are out of turns."

_TASK = "Your task is to: activate"
_STATES: dict[NodeState, str] = {
    "locked": "You cannot activate {} yet.",
    "activated": "You activate {}.",
    "active": "You have already activated {}.",
}

_NAME = r'"(?:[^"\\\x00-\x1f]|\\["\\])*"'
_MOVE = f"(?:{'|'.join(MOVES)})"
_TASK_LINE = re.compile(rf"^{_TASK} ({_NAME})\.", re.MULTILINE)
_PLACE_LINE = re.compile(rf"^You are at \((\d\d?), (\d\d?)\)\. Moves: ({_MOVE}(?:, {_MOVE})*)\.", re.MULTILINE)
_NODE_LINES = re.compile(rf"^You find ({_NAME})\.\s+It needs (.*)\.\s+It leads to (.*)\.\s+(.*\.)", re.MULTILINE)
_OPTION = re.compile(rf"\({_NAME}(?: and {_NAME})*\)")


def quote(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)


def list_names(names: Iterable[str]) -> str:
    return ", ".join(map(quote, names)) or "nothing"


def describe_needs(needs: Needs) -> str:
    return " or ".join(f"({' and '.join(map(quote, option))})" for option in needs) or "nothing"


def describe_task(goal: str) -> str:
    return f"{_TASK} {quote(goal)}."


def describe_place(sight: Sight) -> str:
    return f"{_position(sight.cell)} Moves: {', '.join(sight.moves)}."


def describe(sight: Sight) -> str:
    lines = [describe_place(sight)]
    if node := sight.node:
        lines += [
            _finding(node.name),
            f"It needs {describe_needs(node.needs)}.",
            f"It leads to {list_names(sight.successors)}.",
            _state(node.name, sight.state),
        ]
    return "\n".join(lines)


def is_refusal(observation: str) -> bool:
    return observation.lstrip().startswith(REFUSAL)


def read_goal(opening: str) -> str | None:
    task = _TASK_LINE.search(opening)
    return json.loads(task[1]) if task else None


def read_sight(observation: str) -> Sight | None:
    """The inverse of `describe`. None if the text shows no arrival on a cell."""
    place = _PLACE_LINE.search(observation)
    if place is None or is_refusal(observation):
        return None
    cell, moves = (int(place[1]), int(place[2])), tuple(place[3].split(", "))
    found = _NODE_LINES.search(observation)
    if found is None:
        return Sight(cell, moves)
    node = Node(json.loads(found[1]), cell, tuple(map(_read_names, _OPTION.findall(found[2]))))
    state: NodeState = next((state for state in _STATES if found[4] == _state(node.name, state)), "locked")
    return Sight(cell, moves, node, _read_names(found[3]), state)


def checkpoints(grid: Grid) -> list[Checkpoint]:
    def line(kind: CheckpointKind, name: str, opening_words: str) -> Checkpoint:
        return Checkpoint(kind, name, (f"(?m)^{re.escape(opening_words)}",))

    return [
        *(line("location", str(cell), _position(cell)) for cell in sorted(grid.cells)),
        *(line("object", name, _finding(name)) for name in grid.nodes),
        *(line("affordance", f"activate {name}", _state(name, "activated")) for name in grid.nodes),
    ]


def _position(cell: Cell) -> str:
    return f"You are at {cell}."


def _finding(name: str) -> str:
    return f"You find {quote(name)}."


def _state(name: str, state: NodeState) -> str:
    return _STATES[state].format(quote(name))


def _read_names(text: str) -> tuple[str, ...]:
    return tuple(map(json.loads, re.findall(_NAME, text)))
